"""One replica on PostgreSQL against SQLite, in alternation; the database's cost; and a failover."""

import argparse
import contextlib
import os
import re
import statistics
import tempfile
import time
from pathlib import Path

import httpx
import numpy as np

from benchmarks import load, service
from tests.cluster.parts import Nginx, Postgres, query
from tests.servers import Server

CONFIG = service.CONFIGS["klms_rfn"]
PREFIX = "s"
MOVED_SESSIONS, TICKS = 300, 240  # which leaves nearly the longest journal to replay


def gateway_batches(port: int, prefix: str, seconds: float) -> load.Run:
    members = (
        b'"%b%d":%b' % (prefix.encode(), i, load.as_json(service.ROWS[10 * i : 10 * i + 10]))
        for i in range(500)
    )
    return load.post(port, [[load.request("/v1/samples", b"{%b}" % b",".join(members))]], seconds)


CASES = [
    ("HTTP, one sample a request, 64 sessions", service.http_singles, 1),
    ("Gateway, 500 sessions of one sample", service.gateway, 500),
    ("Gateway, 500 sessions of ten samples", gateway_batches, 5000),
    ("WebSocket, one sample a frame, pipelined", service.socket_pipelined, 1),
    ("WebSocket, binary frames of 1,000", service.socket_batches, 1000),
]


def cpu_seconds(pid: int) -> float:
    """Of a process and its children, past and present."""
    ticks = 0
    for child in [pid, *Path(f"/proc/{pid}/task/{pid}/children").read_text().split()]:
        with contextlib.suppress(FileNotFoundError, ProcessLookupError):
            fields = Path(f"/proc/{child}/stat").read_text().rpartition(")")[2].split()
            ticks += sum(map(int, fields[11:15]))
    return ticks / os.sysconf("SC_CLK_TCK")


def samples_stored(server: Server) -> float:
    return float(re.search(r"\nkafserve_samples_total (.*)", server.http.get("/metrics").text)[1])


def counters(replica: Server, postgres: Postgres) -> np.ndarray:
    """Samples, the replica's CPU seconds, the database's, and bytes of WAL."""
    ((wal,),) = query(postgres.url("postgres"), "SELECT pg_current_wal_lsn() - '0/0'")
    cpu = cpu_seconds(replica.process.pid), cpu_seconds(postgres.process.pid)
    return np.array([samples_stored(replica), *cpu, float(wal)])


def compare(embedded: Server, replica: Server, postgres: Postgres, rounds: int, seconds: float):
    print("| case | SQLite, samples/s | PostgreSQL | share ", end="")
    print("| replica µs/sample | database µs/sample | WAL bytes/sample |")
    print("|---|--:|--:|--:|--:|--:|--:|")
    for title, case, rows in CASES:
        rates = {embedded: [], replica: []}
        for server in rates:
            case(server.port, PREFIX, seconds / 4)
        before = counters(replica, postgres)
        for _ in range(rounds):
            for server, own in rates.items():
                own.append(rows * case(server.port, PREFIX, seconds).per_second)
        samples, *spent = counters(replica, postgres) - before
        replica_cpu, database_cpu, wal = np.array(spent) / samples
        sqlite, shared = map(statistics.median, rates.values())
        print(
            f"| {title} | {sqlite:,.0f} | {shared:,.0f} | {shared / sqlite:.0%} "
            f"| {replica_cpu * 1e6:.1f} | {database_cpu * 1e6:.1f} | {wal:,.0f} |",
            flush=True,
        )


def fail_over(replicas: list[Server]) -> float:
    """Seconds from killing a gateway's replica until all its sessions answer through nginx."""
    names = [f"{PREFIX}{i}" for i in range(100, 100 + MOVED_SESSIONS)]
    tick = b"{%b}" % b",".join(b'"%b":%b' % (name.encode(), service.SINGLES[0]) for name in names)
    for one in replicas:  # each loads the compiled filter
        one.http.post("/v1/samples", content=tick).raise_for_status()
    with Nginx([one.port for one in replicas]) as proxy, httpx.Client(timeout=60) as http:
        url = f"{proxy.url}/v1/samples"
        before = {one: samples_stored(one) for one in replicas}
        for _ in range(TICKS):
            step = http.post(url, content=tick).json()[names[0]]["step"]
        (owner,) = [one for one in replicas if samples_stored(one) > before[one]]
        started = time.perf_counter()
        owner.kill()
        while (reply := http.post(url, content=tick)).status_code == 503:
            pass
        assert [member["step"] for member in reply.json().values()] == [step + 1] * len(names)
        return time.perf_counter() - started


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=float, default=1.0)
    parser.add_argument("--rounds", type=int, default=3)
    options = parser.parse_args()
    with contextlib.ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        postgres = stack.enter_context(Postgres())
        database = postgres.new_database()
        embedded = stack.enter_context(Server(folder / "embedded"))
        replicas = [
            stack.enter_context(Server(folder / n, database=database, allow_forwarded=True))
            for n in "ab"
        ]
        for server in embedded, replicas[0]:
            service.create_sessions(server, PREFIX, CONFIG)
        compare(embedded, replicas[0], postgres, options.rounds, options.seconds)
        seconds = fail_over(replicas)
        print(f"\nA killed replica's {MOVED_SESSIONS} sessions all answered after {seconds:.2f} s.")


if __name__ == "__main__":
    main()
