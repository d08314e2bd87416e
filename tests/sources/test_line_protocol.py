"""InfluxDB's line protocol, by hand and from its official client."""

import httpx
import pytest
from influxdb_client import InfluxDBClient, Point
from influxdb_client.client.write_api import SYNCHRONOUS
from influxdb_client.rest import ApiException

from tests.sources.support import QUICK, START, history, sessions


@pytest.fixture
def write(server, name):
    """Writes lines, in which M stands for a new source."""
    server.http.put(f"/v1/sources/{name}", json={"config": QUICK})
    return lambda lines, path="/api/v2/write?precision=s": server.http.post(
        path, content=lines.replace("M", name)
    )


def test_escapes_kinds_of_field_and_the_order_of_tags(server, name, write):
    lines = (
        "# a comment\r\n\r\n"
        f'M,site=north\\,1,host=web.example.com load=1.5,up=true,n=-3i,u=4u,q="5" {START}\r\n'
        f'M,host=web.example.com,site=north\\,1 note="two\nlines \\" a=1",load=2e0 {START + 1}\n'
        "M free\\ space=7"
    )
    assert write(lines).status_code == 204
    device = "web.example.com.north_1"
    values = {key: history(server.http, f"{name}.{key}") for key in sessions(server.http, name)}
    assert values == {
        f"{device}.load": [1.5, 2],
        f"{device}.up": [1],
        f"{device}.n": [-3],
        f"{device}.u": [4],
        f"{device}.q": [5],
        "free_space": [7],
    }


@pytest.mark.parametrize(
    ("path", "stamp", "t"),
    [
        ("/api/v2/write?org=o&bucket=b", START * 10**9 + 250_000_000, START + 0.25),
        ("/api/v2/write?precision=us", START * 10**6, START),
        ("/api/v2/write?precision=ms", 1500, 1.5),
        ("/write?db=d&rp=&consistency=all&precision=n", START * 10**9, START),
        ("/write?precision=h", 400_000, 400_000 * 3600),
    ],
)
def test_precision(server, name, write, path, stamp, t):
    assert write(f"M v=1 {stamp}", path).status_code == 204
    assert history(server.http, f"{name}.v", "t") == [t]


def test_a_batch_is_learnt_in_order_of_time_and_once(server, name, write):
    for seconds in [3, 1, 2, 2], [3, 1, 2, 2], [2, 3, 5, 4]:
        assert write("\n".join(f"M v={s} {START + s}" for s in seconds)).status_code == 204
    assert history(server.http, f"{name}.v") == [1, 2, 3, 4, 5]


def test_the_fields_of_one_point_may_come_on_separate_lines(server, name):
    source = {"targets": ["d"], "inputs": ["u"], "config": QUICK}
    server.http.put(f"/v1/sources/{name}", json=source)
    for lines in [("u=1", 0), ("d=2", 0)], [("u=3", 1)], [("d=4", 1)], [("d=4", 1)]:
        body = "\n".join(f"{name} {fields} {START + t}" for fields, t in lines)
        assert server.http.post("/write?precision=s", content=body).status_code == 204
    assert history(server.http, f"{name}.d") == [2, None, 4]


def test_a_bad_line_is_named_and_costs_no_other(server, name, write):
    reply = write(f"M v=1 {START}\nM v= {START + 1}\nM v=3 {START}000\nM v=4 {START + 3}")
    assert (reply.status_code, history(server.http, f"{name}.v")) == (400, [1, 4])
    assert "2 refused, the rest stored; line 2" in reply.json()["message"]
    described = server.http.get(f"/v1/sources/{name}").json()
    assert (described["messages"], described["rejected"]) == (4, 2)
    assert "out of range for the precision s" in described["last_error"]["message"]
    assert write("M v=1", "/write?precision=sec").status_code == 422


def test_the_official_client_with_a_key_and_gzip(start_server):
    server = start_server(api_key="the-key")
    server.http.put("/v1/sources/room", json={"config": QUICK})
    points = [
        Point(measurement).tag("name", "hall").field("temp", 20 + i).time(START + i, "s")
        for i in range(3)
        for measurement in ("room", "disk")
    ]
    with InfluxDBClient(server.url, "the-key", org="o", enable_gzip=True) as client:
        assert client.ping()
        assert client.version()
        client.write_api(SYNCHRONOUS).write("b", record=points)
        with pytest.raises(ApiException, match="partial write") as refused:
            client.write_api(SYNCHRONOUS).write("b", record="room temp=")
        assert refused.value.status == 400
    with InfluxDBClient(server.url, "wrong", org="o") as client, pytest.raises(ApiException):
        client.write_api(SYNCHRONOUS).write("b", record=points)
    assert sessions(server.http, "room") == {"hall.temp": 3}
    assert "kafserve_unmatched_lines_total 3.0" in server.http.get("/metrics").text


def test_writers_for_influxdb_1_send_the_key_as_their_password(start_server):
    server = start_server(api_key="the-key", read_key="reader")
    with httpx.Client(base_url=server.url) as http:
        assert (http.get("/health").json()["status"], http.head("/ping").status_code) == (
            "pass",
            204,
        )
        created = http.post("/query", data={"q": 'CREATE DATABASE "t"'}, auth=("u", "the-key"))
        assert created.json() == {"results": [{"statement_id": 0}]}
        statuses = [
            http.post(f"/write?u=me&p={key}", content="m v=1").status_code
            for key in ("the-key", "reader", "")
        ]
    assert statuses == [204, 403, 401]
