"""Samples a second through each interface, against River behind FastAPI, in alternation."""

import argparse
import contextlib
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from functools import partial

from benchmarks import load
from tests.servers import Server, free_port

CONFIGS = {
    "klms_rfn": {"algorithm": "klms_rfn", "params": {"features": 50}},
    "auto": {},
}
ROWS = load.samples(16_000)
SINGLES = [load.as_json(row) for row in ROWS[:4000]]
BATCHES = [ROWS[start : start + 1000] for start in range(0, len(ROWS), 1000)]
SINGLE_FRAMES = [load.frame(body) for body in SINGLES]
BINARY_FRAMES = [load.frame(load.as_binary(batch), binary=True) for batch in BATCHES]


def http_singles(port: int, prefix: str, seconds: float) -> load.Run:
    requests = [
        [load.request(f"/v1/sessions/{prefix}{i}/samples", body) for body in SINGLES[i::16]]
        for i in range(64)
    ]
    return load.post(port, requests, seconds)


def http_batches(port: int, prefix: str, seconds: float) -> load.Run:
    route, bodies = "batch" if prefix == "peer" else "samples", list(map(load.as_json, BATCHES))
    requests = [
        [load.request(f"/v1/sessions/{prefix}{i}/{route}", body) for body in bodies]
        for i in range(8)
    ]
    return load.post(port, requests, seconds)


def gateway(port: int, prefix: str, seconds: float) -> load.Run:
    def tick(bodies: list[bytes]) -> bytes:
        members = (b'"%b%d":%b' % (prefix.encode(), i, body) for i, body in enumerate(bodies))
        return load.request("/v1/samples", b"{%b}" % b",".join(members))

    return load.post(port, [[tick(SINGLES[i : i + 500]) for i in range(0, 3500, 35)]], seconds)


def socket_pipelined(port: int, prefix: str, seconds: float) -> load.Run:
    return load.stream(port, f"/v1/sessions/{prefix}0/stream", SINGLE_FRAMES, 1000, seconds)


def socket_batches(port: int, prefix: str, seconds: float) -> load.Run:
    frames = [load.frame(load.as_json(b)) for b in BATCHES] if prefix == "peer" else BINARY_FRAMES
    return load.stream(port, f"/v1/sessions/{prefix}0/stream", frames, 10, seconds)


def socket_in_turn(port: int, prefix: str, seconds: float, session: str = "0") -> load.Run:
    return load.stream(port, f"/v1/sessions/{prefix}{session}/stream", SINGLE_FRAMES, 1, seconds)


CASES: list[tuple[str, Callable[[int, str, float], load.Run], int]] = [
    ("HTTP, one sample a request, 64 connections and sessions", http_singles, 1),
    ("HTTP, JSON batches of 1,000, 8 connections", http_batches, 1000),
    ("HTTP, a gateway's 500 sessions in one request", gateway, 500),
    ("WebSocket, one sample a frame, 1,000 in flight", socket_pipelined, 1),
    ("WebSocket, binary frames of 1,000, 10 in flight (peer: JSON)", socket_batches, 1000),
    ('WebSocket, one at a time, `"durable": false`', partial(socket_in_turn, session="-lax"), 1),
    ("WebSocket, one at a time", socket_in_turn, 1),
]


@contextlib.contextmanager
def peer(app: str = "benchmarks.peer:app") -> Iterator[int]:
    port = free_port()
    command = ["-m", "uvicorn", app, "--no-access-log", "--log-level", "error"]
    with subprocess.Popen([sys.executable, *command, "--port", str(port)]) as process:
        try:
            while process.poll() is None:
                with contextlib.suppress(ConnectionError), load.connect(port):
                    break
                time.sleep(0.1)
            yield port
        finally:
            process.kill()


def create_sessions(server: Server, prefix: str, config: dict) -> None:
    for i in range(500):
        server.http.put(f"/v1/sessions/{prefix}{i}", json=config).raise_for_status()
    lax = config | {"durable": False}
    server.http.put(f"/v1/sessions/{prefix}-lax", json=lax).raise_for_status()


def median(runs: list[load.Run]) -> load.Run:
    return load.Run(*map(statistics.median, zip(*runs, strict=True)))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=float, default=1.5)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--filters", nargs="+", default=list(CONFIGS), choices=CONFIGS)
    parser.add_argument("--only", default="", help="a part of the names of the cases to run")
    options = parser.parse_args()
    print("| case | filter | samples/s | peer's | ratio | p50 / p99 ms | peer's |")
    print("|---|---|--:|--:|--:|--:|--:|")
    with tempfile.TemporaryDirectory() as folder, Server(folder) as server, peer() as peer_port:
        ports = {"peer": peer_port} | dict.fromkeys(options.filters, server.port)
        for prefix in options.filters:
            create_sessions(server, prefix, CONFIGS[prefix])
        for title, case, rows in CASES:
            if options.only not in title:
                continue
            runs: dict[str, list[load.Run]] = {prefix: [] for prefix in ports}
            for _ in range(options.rounds + 1):
                for prefix, port in ports.items():
                    runs[prefix].append(case(port, prefix, options.seconds))
            theirs = median(runs["peer"][1:])  # the first round only warms up
            for prefix in options.filters:
                ours = median(runs[prefix][1:])
                ratio = ours.per_second / theirs.per_second
                print(
                    f"| {title} | `{prefix}` | {ours.per_second * rows:,.0f} "
                    f"| {theirs.per_second * rows:,.0f} | {ratio:.1f}× "
                    f"| {ours.p50:.2f} / {ours.p99:.2f} | {theirs.p50:.2f} / {theirs.p99:.2f} |",
                    flush=True,
                )


if __name__ == "__main__":
    main()
