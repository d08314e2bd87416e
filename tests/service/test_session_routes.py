"""Creating, reading, listing, changing and deleting sessions, and the service's own routes."""

import time

import pytest

import kafcore
from tests.service.support import QKLMS, Session, Twin, assert_refused, metric, samples


def test_a_new_session_has_its_defaults_filled_in(session):
    began = time.time()
    created = session.request("PUT")
    assert created.status_code == 201
    twin, view = Twin({}), created.json()
    assert view == session.call("GET")
    assert began <= view.pop("updated_at") <= time.time()
    expected = {"config": twin.config.model_dump(), "metrics": twin.metrics}
    expected |= {"columns": ["y", "e", "ignored"], "binary_columns": ["y", "e"]}
    expected |= {"latest_t": None, "cycles": [], "relevance": None}
    assert view == expected | {"name": session.name, "step": 0, "size": 0}


def test_the_first_or_the_current_config_leaves_a_session_untouched(session):
    session.create().send(samples(10))
    view = session.call("PATCH", json={"params": {"step_size": 0.1}})
    for config in QKLMS, view["config"]:
        again = session.request("PUT", json=config)
        assert (again.status_code, again.json()) == (200, view)
    assert_refused(session.request("PUT", json=QKLMS | {"lags": 1}), 409, "config_conflict")
    assert session.call("GET") == view


@pytest.mark.parametrize("name", ["A", "0", "plant.7:pump_2-b", "a..", "x" * 128, "samples"])
def test_valid_names(session):
    assert session.create().post({"u": [1], "d": 2})["step"] == 1
    assert session.call("GET")["name"] == session.name


@pytest.mark.parametrize(
    "name", ["-a", ".a", "a%20b", "a%0A", "a%00", "a'--", "é", "%FF", "x" * 129]
)
def test_invalid_names(session):
    assert_refused(session.request("PUT"), 422, "invalid_name")
    assert_refused(session.request("POST", "/samples", {"u": [1]}), 422, "invalid_name")


def test_names_differ_by_letter_case(server, name):
    lower, upper = Session(server, name).create(), Session(server, name.upper()).create()
    lower.send(samples(3))
    assert (lower.step, upper.step) == (3, 0)


@pytest.mark.parametrize(
    ("method", "route"),
    [
        *(("GET", route) for route in ("", "/forecast", "/history", "/snapshot", "/snapshots")),
        *((method, "/snapshots/a") for method in ("GET", "PUT", "DELETE")),
        *(("POST", route) for route in ("/samples", "/predict", "/snapshots/a/restore")),
        ("PATCH", ""),
        ("DELETE", ""),
    ],
)
def test_a_deleted_session_is_gone(session, method, route):
    session.create().call("PUT", "/snapshots/a")
    assert session.request("DELETE").status_code == 204
    assert_refused(session.request(method, route, {}), 404, "session_not_found", session.name)


def test_a_session_created_again_starts_afresh(session):
    session.create().send(samples(10))
    session.call("PUT", "/snapshots/a")
    session.call("DELETE")
    session.create()
    assert session.history()["step"] == []
    assert session.call("GET", "/snapshots") == {"snapshots": []}
    assert session.send(samples(5, 3)) == Twin(QKLMS).reply(samples(5, 3))


def test_listing_pages_and_searches(server):
    names = [f"Listed_{number}" for number in range(7)]
    for name in [*reversed(names), "ListedX"]:
        Session(server, name).create()
    found, query = [], {"search": "listed_", "limit": 3, "after": ""}
    for size in 3, 3, 1:
        page = server.http.get("/v1/sessions", params=query).json()
        assert len(page["sessions"]) == size
        found += page["sessions"]
        query["after"] = page["next"]
    assert page["next"] is None
    assert found == [Session(server, name).call("GET") for name in names]
    everything = server.http.get("/v1/sessions?limit=10000").json()
    assert everything["total"] == len(everything["sessions"])
    assert server.http.get("/v1/sessions", params={"search": "%"}).json()["sessions"] == []


@pytest.mark.parametrize(
    "change", [{"learning": False}, {"durable": False}, {"params": {"step_size": 0.05}}]
)
def test_a_change_in_mid_stream(session, change):
    twin, rows = Twin(QKLMS), samples(40)
    assert session.create().send(rows[:20]) == twin.reply(rows[:20])
    twin.configure(change)
    view = session.call("PATCH", json=change)
    assert (view["step"], view["config"]) == (20, twin.config.model_dump())
    assert session.send(rows[20:]) == twin.reply(rows[20:])
    assert session.call("GET")["step"] == 40


def test_looking_changes_no_later_result(session):
    config, rows = {"lags": 3, "coverage": 0.9}, samples(300, 0)
    twin = Twin(config)
    session.create(config)
    for part in rows.reshape(10, 30, 1):
        reply = session.send(part)
        assert reply == twin.reply(part)
        forecast = session.call("GET", "/forecast?steps=4")["y"]
        assert forecast == Twin.restore(session.snapshot()).forecast(4).tolist()
        assert session.call("POST", "/predict", {})["y"] == forecast[0] == reply["next"][-1]
        session.call("PUT", "/snapshots/latest")
    assert session.snapshot() == twin.snapshot()


def test_predict_takes_a_row_or_rows(session):
    twin, u = Twin(QKLMS), samples(20_000)[:, :2]
    assert session.create().call("POST", "/predict", {"u": [1, 2, 3]}) == {"y": 0}
    assert session.send(samples(50)) == twin.reply(samples(50))
    assert session.call("POST", "/predict", {"u": [1, 2]}) == {"y": twin.predict([1, 2])}
    assert session.call("POST", "/predict", {"u": u.tolist()}) == {"y": twin.predict(u).tolist()}
    assert session.snapshot() == twin.snapshot()


def test_every_algorithm_is_described_and_can_be_created(server, name):
    entries = server.http.get("/v1/algorithms").json()["algorithms"]
    assert [entry["name"] for entry in entries] == list(kafcore.ALGORITHMS)
    for entry in entries:
        assert entry["citation"]
        config = {"algorithm": entry["name"], "inputs": 2}
        session = Session(server, f"{name}.{entry['name']}").create(config)
        assert session.snapshot() == Twin(config).snapshot()
        assert list(session.call("GET")["config"]["params"]) == list(entry["params"]["properties"])


@pytest.mark.parametrize("probe", ["live", "ready"])
def test_probes(server, probe):
    assert server.http.get(f"/health/{probe}").json() == {"status": "ok"}


def test_unknown_routes_and_methods_get_the_error_body(session):
    assert_refused(session.request("GET", "/nothing"), 404, "not_found", "/nothing")
    assert_refused(session.request("GET", "/samples"), 405, "method_not_allowed", "GET")


def test_prometheus_counts_without_naming_sessions(server, session):
    def counts():
        return [
            metric(server, "kafserve_samples_total"),
            metric(server, "kafserve_errors_total", code="step_conflict"),
            metric(server, "kafserve_reply_seconds_count", transport="http"),
            metric(server, "kafserve_reply_seconds_count", transport="websocket"),
        ]

    session.create()
    before = counts()
    session.send(samples(7), after=0)
    session.send(samples(7), after=0)
    session.send(samples(2), way=("socket", "columns"))
    session.send(samples(1), after=99)
    assert [now - then for now, then in zip(counts(), before, strict=True)] == [9, 1, 2, 1]
    assert metric(server, "kafserve_commit_seconds_count") >= 3
    assert session.name not in server.http.get("/metrics").text + server.log
