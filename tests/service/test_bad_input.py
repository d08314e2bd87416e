"""Bad input gets the error body with its cause, and changes nothing."""

import json
import struct

import numpy as np
import pytest

from tests.service.support import (
    BINARY,
    LINES,
    QKLMS,
    Session,
    Twin,
    assert_error,
    assert_refused,
    encode,
    samples,
)

GOOD = '{"u": [1, 2], "d": 3}'
UNREADABLE, INVALID = (400, "unreadable"), (422, "invalid_request")
MISMATCH, BAD_SAMPLE = (422, "dimension_mismatch"), (422, "invalid_sample")
DEEP = "[" * 1020 + "]" * 1020
MANY_ROWS = "[1.5, 2.5], " * 30_000

MESSAGES = [
    ("", *UNREADABLE, "JSON"),
    *(
        (json.dumps({"u": [[1.5, 2.5]] * 500 + [[1, bad]], "d": [1] * 501}), *kind, "row 500")
        for bad, kind in (("two", BAD_SAMPLE), ([2], INVALID))
    ),
    (json.dumps({"u": [[1.5, 2.5]] * 501, "d": [1] * 500 + ["one"]}), *BAD_SAMPLE, "row 500"),
    (json.dumps({"u": [[1.5, 2.5]] * 500, "d": [1] * 500, "after": 1.0}), *INVALID, "after"),
    ('{"u": [1, 2], "d": 3', *UNREADABLE, "JSON"),
    ('{"u": [1, NaN], "d": 3}', *UNREADABLE, "NaN"),
    ('{"u": [1, 2], "d": -Infinity}', *UNREADABLE, "Infinity"),
    ('{"u": {"\\ud800": 1}}', *UNREADABLE, "JSON"),
    ("[" * 100_000, *UNREADABLE, "nested"),
    ('{"u": [1, 1e999], "d": 3}', *INVALID, "out of range"),
    ('{"u": [[1, 2], [1, 1e999]], "d": [3, 4]}', *INVALID, "row 1"),
    (f'{{"u": [{MANY_ROWS}[1, "two"]]}}', *BAD_SAMPLE, "row 30000"),
    (f'{{"u": [{MANY_ROWS}[1]]}}', *MISMATCH, "row 30000"),
    ('{"u": [[1, 2], [1, 1e200]], "d": [3, 4]}', *BAD_SAMPLE, "row 1"),
    ('{"u": [1, "two"], "d": 3}', *BAD_SAMPLE, "input 'temp'"),
    ('{"u": [1, 2], "d": "high"}', *BAD_SAMPLE, "d"),
    ('{"u": [1, [2]], "d": 3}', *BAD_SAMPLE, "input 'temp'"),
    (f'{{"u": {DEEP}}}', *INVALID, "u"),
    ('{"u": [1, 2], "afer": 3}', *INVALID, "did you mean 'after'"),
    ('{"u": [1, 2], "after": -1}', *INVALID, "after"),
    ('{"u": [1, 2], "after": 1.5}', *INVALID, "after"),
    (f'{{"u": [1, 2], "after": {10**30}}}', *INVALID, "after"),
    ('{"u": [1, 2], "t": "noon"}', *BAD_SAMPLE, "RFC 3339"),
    ('{"u": [[1, 2], [1, 2]], "t": [1, "noon"]}', *BAD_SAMPLE, "row 1"),
    (struct.pack("<qq8d", -1, 4, 1, 1, 2, 3, np.inf, 1, 2, 3), *BAD_SAMPLE, "row 1"),
    ('{"u": [1, 2], "t": [1]}', *INVALID, "t"),
    ("3", *INVALID, "object"),
    ("null", *INVALID, "object"),
    ('{"u": [1, 2, 3], "d": 3}', *MISMATCH, "u has 3 values"),
    ('{"d": 3}', *MISMATCH, "u is missing"),
    ("{}", *MISMATCH, "u is missing"),
    ('{"u": [[1, 2], [3]], "d": [3, 4]}', *MISMATCH, "row 1"),
    ('{"u": [[1, 2], [3, 4]], "d": [3]}', *MISMATCH, "d has 1"),
    ('{"u": [[1, 2]], "d": 3}', *MISMATCH, "d must"),
    ('{"u": [1, 2], "d": [3, 4]}', *MISMATCH, "flat u"),
    ('{"u": [[1, 2]], "t": [1, 2]}', *MISMATCH, "2"),
    ('{"u": [[1, 2]], "id": "a"}', *INVALID, "id must be a list"),
    ('{"u": {"rpm": 1, "tmp": 2}}', *BAD_SAMPLE, "did you mean 'temp'"),
    ('{"u": {"rpm": [1], "temp": [1, 2]}}', *MISMATCH, "one length"),
    ('{"u": [1, 2], "id": ""}', *BAD_SAMPLE, "id"),
    ('{"id": "never", "d": 3}', 422, "unknown_id", "never"),
    ('{"id": "waiting", "u": [1, 2]}', 409, "id_in_use", "waiting"),
    ('[{"id": "waiting", "d": 1}, {"id": "waiting", "d": 1}]', 422, "unknown_id", "row 1"),
    (f'[{GOOD}, {{"u": [1], "d": 3}}]', *MISMATCH, "row 1"),
    (f'[{GOOD}, {{"d": 3}}]', *MISMATCH, "row 1"),
    (f'[{GOOD}, {{"x": 3}}]', *INVALID, "row 1"),
    (f"[{GOOD}, 7]", *INVALID, "row 1"),
    (f'[{GOOD}, {{"u": [[1, 2]]}}]', *INVALID, "row 1"),
    (f'[{GOOD}, {{"u": [1, 2], "after": 3}}]', *INVALID, "row 1"),
    (f'[{GOOD}, {{"u": {{"rpm": [1]}}}}]', *BAD_SAMPLE, "row 1"),
    (f'{GOOD}\n{{"u": [1, 2], "d": }}\n', *UNREADABLE, "row 1"),
    (f'{GOOD}\n{{"u": [1], "d": 3}}\n', *MISMATCH, "row 1"),
    (b"short", *UNREADABLE, "header"),
    (struct.pack("<qq", -1, 0), *UNREADABLE, "0 columns"),
    (struct.pack("<qq", -1, 2**62), *UNREADABLE, "columns"),
    (struct.pack("<qq4d", -1, 3, 1, 2, 3, 4), *UNREADABLE, "whole rows"),
    (struct.pack("<qq3d", -2, 3, 1, 2, 3), *INVALID, "after"),
    (struct.pack("<qq2d", -1, 2, 1, 2), *MISMATCH, "u has 1"),
    (struct.pack("<qq6d", -1, 3, 1, 2, 3, 1, 2, np.inf), *BAD_SAMPLE, "row 1"),
]


def short(value):
    return ascii(value)[:40]


@pytest.fixture
def trained(session):
    """A session that the test must leave as it is."""
    session.create(QKLMS | {"inputs": ["rpm", "temp"]}).send(samples(20))
    session.post({"id": "waiting", "u": [1, 2]})
    before = session.call("GET"), session.snapshot(), session.history()
    yield session
    assert (session.call("GET"), session.snapshot(), session.history()) == before


@pytest.mark.parametrize(("body", "status", "code", "cause"), MESSAGES, ids=short)
def test_bad_messages(trained, body, status, code, cause):
    headers = BINARY if isinstance(body, bytes) else LINES if "\n" in body else None
    response = trained.request("POST", "/samples", content=body, headers=headers)
    assert_refused(response, status, code, cause)
    if cause.startswith("row "):
        assert response.json()["error"]["row"] == int(cause[4:])
    with trained.socket() as socket:
        for _ in range(2):  # the socket stays open
            socket.send(body)
            assert json.loads(socket.recv(60)) == response.json()


@pytest.mark.parametrize(
    ("body", "status", "code", "cause"),
    [
        ('{"u": [1]}', *MISMATCH, "u has 1"),
        ('{"u": [1, 2], "d": 3}', *INVALID, "/samples"),
        ('{"u": [1, 1e200]}', *BAD_SAMPLE, "finite"),
        ('{"u": [1, NaN]}', *UNREADABLE, "NaN"),
        (b'{"u": {"\xff": 1}}', *UNREADABLE, "JSON"),
    ],
    ids=short,
)
def test_bad_predictions(trained, body, status, code, cause):
    assert_refused(trained.request("POST", "/predict", content=body), status, code, cause)


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        ("[]", "object"),
        ('{"lag": 3}', "did you mean 'lags'"),
        ('{"algorithm": "qklm"}', "did you mean 'qklms'"),
        ('{"algorithm": "qklms", "params": {"stepsize": 1}}', "did you mean 'step_size'"),
        ('{"algorithm": "qklms", "params": {"sigma": 0}}', "params.sigma"),
        ('{"algorithm": "qklms", "params": {"kernel": "cubic"}}', "params.kernel"),
        ('{"params": 1}', "params"),
        ('{"coverage": 90}', "coverage"),
        ('{"lags": [1, 0]}', "lags"),
        ('{"inputs": ["a", "a"]}', "repeated"),
        ('{"algorithm": "qklms", "inputs": 0}', "lags"),
        ('{"durable": "no"}', "durable"),
    ],
)
def test_bad_configs(session, body, cause):
    assert_refused(session.request("PUT", content=body), 422, "invalid_config", cause)
    assert session.request("GET").status_code == 404


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"algorithm": "klms"}, "algorithm cannot change"),
        ({"learning": False, "lags": 2}, "lags cannot change"),
        ({"params": {"sigma": 2}}, "params.sigma cannot change"),
        ({"params": {"step_size": -1}}, "params.step_size"),
        ({"lerning": False}, "did you mean 'learning'"),
        ([], "object"),
    ],
)
def test_bad_changes(trained, change, cause):
    assert_refused(trained.request("PATCH", json=change), 422, "invalid_config", cause)


@pytest.mark.parametrize("value", ["NaN", "1e999", '"\\ud800"', "[" * 100_000, DEEP], ids=short)
@pytest.mark.parametrize(
    ("method", "route", "key"),
    [("PUT", "", "algorithm"), ("PUT", "/snapshot?replace=true", "format")],
)
def test_unreadable_documents(trained, method, route, key, value):
    response = trained.request(method, route, content=f'{{"{key}": {value}}}')
    assert_refused(response, *UNREADABLE)


@pytest.mark.parametrize(
    ("route", "code", "cause"),
    [
        ("/history?limit=0", "invalid_request", "limit"),
        ("/history?after=x", "invalid_request", "after"),
        (f"/history?after={10**30}", "invalid_request", "after"),
        ("/forecast?steps=0", "invalid_request", "steps"),
        ("/forecast?steps=NaN", "invalid_request", "steps"),
        ("/forecast?step=3", "invalid_request", "did you mean 'steps'"),
        ("?limit=3", "invalid_request", "unknown query parameter"),
        ("/forecast", "invalid_config", "lags"),
    ],
)
def test_bad_queries(trained, route, code, cause):
    assert_refused(trained.request("GET", route), 422, code, cause)


@pytest.mark.parametrize(
    ("body", "status", "code"),
    [("[]", *INVALID), ("{", *UNREADABLE), ('{"a": {"d": 1}, "\\u0061": {"d": 2}}', *INVALID)],
)
def test_bad_gateway_bodies(server, body, status, code):
    assert_refused(server.http.post("/v1/samples", content=body), status, code)


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        ({"format": 3}, "format 3"),
        ({"config": {"algorithm": "nothing"}}, "config"),
        ({"step": -1}, "step"),
        ({"size": 1}, "shape"),
        ({"state": {"dictionary": [["a"]]}}, "state."),
        ({"metrics": None}, "metrics"),
        ({"pending": {"ids": [1], "rows": []}}, "pending.ids"),
    ],
)
def test_bad_snapshots(trained, damage, cause):
    snapshot, other = trained.snapshot() | damage, Session(trained.server, trained.name + ".new")
    for target in trained, other:
        response = target.request("PUT", "/snapshot?replace=true", snapshot)
        assert_refused(response, 422, "invalid_snapshot", cause)
    assert other.request("GET").status_code == 404
    assert trained.call("GET", "/snapshots") == {"snapshots": []}


def test_a_refused_first_message_does_not_fix_the_inputs(session):
    rows = samples(5, 3)
    rows[4, 0] = np.inf
    assert_error(session.create().send(rows), "invalid_sample", "row 4")
    assert session.send(samples(5)) == Twin(QKLMS).reply(samples(5))


def test_a_ragged_row_beside_an_absent_one_is_refused_as_a_first_message(session):
    response = session.create().request("POST", "/samples", [{"u": [1, [2]]}, {"d": 1}])
    assert_refused(response, *MISMATCH, "row 1")


def test_a_diverging_batch_is_taken_back_alone(session):
    config = {"algorithm": "qklms", "params": {"sigma": 1, "step_size": 100}, "inputs": 2}
    twin, calm, wild = Twin(config), samples(1), np.ones((500, 3))
    with session.create(config).socket() as socket:
        for rows in calm, wild, calm:
            socket.send(encode("columns", rows))
        assert json.loads(socket.recv(60)) == twin.reply(calm)
        assert_error(json.loads(socket.recv(60)), "diverged", "row ")
        assert json.loads(socket.recv(60)) == twin.reply(calm)
    assert session.snapshot() == twin.snapshot()
