"""`kafserve start --demo` is alive at once, and keeps apart from what is stored."""

import json

import pytest
from playwright.sync_api import expect

from service.demo.sensors import SENSORS
from tests.dashboard.pages import button, legend, listed
from tests.dashboard.sessions import create, describe, send


def wait_for_steps(server, name, count=1):
    """Returns the latest step, once the demo has sent so many more messages."""
    with server.socket(name, "watch") as socket:
        return [json.loads(socket.recv(60))["step"][-1] for _ in range(count)][-1]


def listing(server, **query):
    page = server.http.get("/v1/sessions", params=query).json()
    return [session["name"] for session in page["sessions"]], page["next"], page["total"]


def restart(server, demo):
    assert server.stop() == 0
    assert "Traceback" not in server.log
    server.env["KAFSERVE_DEMO"] = str(demo)
    server.start()


def test_the_first_visit_shows_what_the_streams_are_said_to_show(start_server, visit):
    server = start_server(demo=True)
    page = visit(server.url)
    expect(listed(page)).to_have_text(list(SENSORS))
    expect(page.locator("#demo-streams span")).to_have_text([s.about for s in SENSORS.values()])

    page.locator("#demo-streams").get_by_text("demo-temperature").click()
    expect(legend(page, "Forecast")).to_have_text("1 d, 90% band")
    expect(page.locator("#traits")).to_contain_text("cycles: 1 d")
    expect(legend(page, "Ignored")).to_have_text("4 in view")
    expect(page.locator(".shade.alarmed")).to_have_text(["unusual"] * 2)
    button(page, "Keep snapshot").click()
    expect(page.locator("#toast")).to_contain_text("only until the demo stops")

    page.get_by_role("link", name="Alarms").click()
    expect(page.locator("#active-alarms")).to_contain_text("demo-pump")
    [alarm] = server.http.get("/v1/alarms?session=demo-pump").json()["alarms"]
    pump = SENSORS["demo-pump"]
    assert 20 <= (alarm["began"]["step"] - pump.head_start) * pump.period < 60
    assert describe(server, "demo-pump")["relevance"]["humidity"] < 0.05
    for name in SENSORS:
        metrics = describe(server, name)["metrics"]
        # The temperature's upsets weigh on its skill, by how much depending on the time of day.
        assert metrics["skill"] > (0 if name == "demo-temperature" else 0.25)
        assert 1 <= metrics["outliers"] <= metrics["targets"] / 50
        assert metrics["coverage"] == pytest.approx(SENSORS[name].config["coverage"], abs=0.03)


def test_only_the_users_sessions_are_stored(start_server):
    server = start_server(demo=True)
    create(server, "boiler", 10)
    create(server, "demo-of-mine", 20)
    tick = {"boiler": {"d": 1}, "demo-flow": {"d": 60}}
    assert server.http.post("/v1/samples", json=tick).json()["boiler"]["step"] == 11
    server.http.put("/v1/sessions/demo-flow/snapshots/kept").raise_for_status()
    wait_for_steps(server, "demo-flow", 2)

    assert listing(server, limit=3) == (["boiler", "demo-flow", "demo-of-mine"], "demo-of-mine", 5)
    assert listing(server, after="demo-of-mine") == (["demo-pump", "demo-temperature"], None, 5)
    assert listing(server, search="PUMP") == (["demo-pump"], None, 5)
    server.kill()
    written = b"".join(path.read_bytes() for path in server.data.iterdir())
    assert b"demo-of-mine" in written
    assert not any(name.encode() in written for name in SENSORS)

    server.env["KAFSERVE_DEMO"] = "false"
    assert listing(server.start()) == (["boiler", "demo-of-mine"], None, 2)
    assert describe(server, "boiler")["step"] == 11


def test_a_users_session_with_a_demo_name_is_neither_hidden_nor_fed(start_server):
    server = start_server()
    create(server, "demo-flow", 10)
    before = describe(server, "demo-flow")
    restart(server, demo=True)
    wait_for_steps(server, "demo-pump")
    server.http.delete("/v1/sessions/demo-temperature").raise_for_status()
    create(server, "demo-temperature", 5)
    wait_for_steps(server, "demo-pump", 5)
    assert describe(server, "demo-flow") == before
    assert list(server.http.get("/v1/demo").json()["streams"]) == ["demo-pump"]
    assert send(server, "demo-temperature", [1])["step"] == 6
    assert listing(server) == (list(SENSORS), None, 3)

    restart(server, demo=False)
    assert listing(server) == (["demo-flow", "demo-temperature"], None, 2)
    assert describe(server, "demo-flow") == before
    assert describe(server, "demo-temperature")["step"] == 6


def test_the_demo_goes_on_after_a_rollback(start_server):
    server = start_server(demo=True)
    wait_for_steps(server, "demo-pump")
    kept = server.http.put("/v1/sessions/demo-pump/snapshots/early").json()
    wait_for_steps(server, "demo-pump", 2)
    server.http.post("/v1/sessions/demo-pump/snapshots/early/restore").raise_for_status()
    wait_for_steps(server, "demo-pump")
    history = server.http.get("/v1/sessions/demo-pump/history").json()
    assert history["step"][0] == kept["step"] + 1


def test_the_demo_gives_way_to_the_services_limits(start_server):
    server = start_server(demo=True, max_name_length=10)
    assert listing(server) == (["demo-flow", "demo-pump"], None, 2)
    assert "the demo leaves out 'demo-temperature'" in server.log


def test_a_session_that_another_replica_stores_takes_the_name(start_server, database):
    demo, other = start_server(database=database, demo=True), start_server(database=database)
    wait_for_steps(demo, "demo-flow")
    assert listing(other) == ([], None, 0)

    create(other, "demo-flow", 7)
    wait_for_steps(demo, "demo-pump", 5)
    assert send(demo, "demo-flow", [1])["step"] == 8
    assert describe(demo, "demo-flow") == describe(other, "demo-flow")
    assert listing(demo) == (list(SENSORS), None, 3)
    assert listing(other) == (["demo-flow"], None, 1)
