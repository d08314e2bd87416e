"""`kafclient` and `kafserve stream`, against what a user of River would write, in alternation."""

import contextlib
import itertools
import json
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from unittest import mock

import httpx
import numpy as np
from websockets.sync.client import connect

import kafclient
from benchmarks import load
from benchmarks.service import CONFIGS, peer
from kafclient.exchange import Httpx
from service.cli.tables.log import Reading, read_whole
from tests.servers import Server

ROUNDS = 3
ROWS = load.samples(200_000)
U, D = ROWS[:, :-1].copy(), ROWS[:, -1].copy()
SAMPLES = [{"u": row[:-1], "d": row[-1]} for row in ROWS[:10_000].tolist()]
IN_FLIGHT = 1000
NAMES = (f"file-{number}" for number in itertools.count())

Way = Callable[[int], object]  # does so many samples


def our_ways(server: Server, client: kafclient.Client, tables: list[Path]) -> list[Way]:
    session = client.create("ours", **CONFIGS["klms_rfn"])

    def pipelined(count: int) -> None:
        with session.stream() as stream:
            for sample in SAMPLES[:count]:
                stream.send(**sample)
                if stream.pending > IN_FLIGHT:
                    stream.receive()

    def batch_on_socket(count: int) -> None:
        with session.stream() as stream:
            stream.run(U[:count], D[:count])

    def command(table: Path, config: dict) -> Way:
        options = [
            f"--{key}={value if type(value) is str else json.dumps(value)}"
            for key, value in config.items()
        ]
        options += ["--target", "d", "--url", server.url]
        # A new session each time, as one that has had these times would skip the rows.
        return lambda _: run_python(
            "-m", "service", "stream", str(table), "--session", next(NAMES), *options
        )

    return [
        lambda count: [session.update(**sample) for sample in SAMPLES[:count]],
        lambda count: session.run(U[:count], D[:count]),
        pipelined,
        batch_on_socket,
        command(tables[0], CONFIGS["klms_rfn"]),
        command(tables[1], CONFIGS["klms_rfn"]),
        command(tables[1], CONFIGS["auto"]),
    ]


def their_ways(port: int, http: httpx.Client, tables: list[Path]) -> list[Way]:
    path = f"127.0.0.1:{port}/v1/sessions/theirs"

    def batches(count: int) -> Iterator[dict]:
        for start in range(0, count, 1000):
            yield {"u": U[start : start + 1000].tolist(), "d": D[start : start + 1000].tolist()}

    def script(table: Path) -> Way:
        return lambda _: run_python("-m", "benchmarks.peer_script", str(table))

    def post(route: str, messages: Iterator[dict] | list[dict]) -> None:
        for message in messages:
            http.post(f"http://{path}/{route}", json=message).raise_for_status().json()

    def send(messages: list[dict], in_flight: int) -> None:
        with connect(f"ws://{path}/stream", compression=None, max_queue=None) as socket:
            for sent in range(len(messages) + in_flight):
                if sent < len(messages):
                    socket.send(json.dumps(messages[sent]))
                if sent >= in_flight:
                    json.loads(socket.recv())

    return [
        lambda count: post("samples", SAMPLES[:count]),
        lambda count: post("batch", batches(count)),
        lambda count: send(SAMPLES[:count], IN_FLIGHT),
        lambda count: send(list(batches(count)), 10),
        script(tables[0]),
        script(tables[1]),
        script(tables[1]),
    ]


def run_python(*arguments: str) -> None:
    # With -E, no variable can make either side's output unbuffered.
    subprocess.run([sys.executable, "-E", *arguments], check=True, capture_output=True)


CASES = {
    "`session.update`, one at a time": 500,
    "`session.run`, arrays": 50_000,
    "`stream.send`, one sample each": len(SAMPLES),
    "`stream.run`, arrays": 50_000,
    "`kafserve stream`, a CSV file": len(ROWS),
    "`kafserve stream`, a file with times": len(ROWS),
    "`kafserve stream`, a file with times, `auto`": len(ROWS),
}


def write_tables(folder: Path) -> list[Path]:
    plain, timed = folder / "plain.csv", folder / "timed.csv"
    np.savetxt(plain, ROWS, "%.6f", ",", header="a,b,c,f,g,d", comments="")
    times = ["time", *(np.datetime64("2026-01-01T00:00:00") + np.arange(len(ROWS))).astype(str)]
    timed.write_text("".join(map("{},{}\n".format, times, plain.read_text().splitlines())))
    return [plain, timed]


def rate(way: Way, count: int) -> float:
    started = time.perf_counter()
    way(count)
    return count / (time.perf_counter() - started)


def shortcuts(server: Server, ours: list[Way], table: Path) -> None:
    """Each of the client's and the reader's faster paths, on and off."""

    def read(_: int) -> None:
        with table.open("rb") as file:
            read_whole(file, Reading("d"))

    def update(count: int) -> None:
        with kafclient.Client(server.url) as client:
            session = client.session("ours")
            for sample in SAMPLES[:count]:
                session.update(**sample)

    def by_httpx(route: object) -> Httpx:
        return Httpx(route, is_async=False)

    def never(*_: object) -> None:
        return None

    tables = "service.cli.tables"
    print("\n| shortcut | a second | without it | gain |\n|---|--:|--:|--:|")
    for title, way, count, name, off in (
        ("requests on a bare socket", update, 500, "kafclient.blocking.Direct", by_httpx),
        ("samples share frames", ours[2], len(SAMPLES), "kafclient.pipeline._HOLD_SECONDS", 0),
        ("plain lines are split", read, len(ROWS), f"{tables}.table.Table._split", never),
        ("bare numbers go to msgspec", read, len(ROWS), f"{tables}.numbers.Numbers._bare", never),
    ):
        quick = rate(way, count)
        with mock.patch(name, off):
            plain = rate(way, count)
        print(f"| {title} | {quick:,.0f} | {plain:,.0f} | {quick / plain:.1f}× |", flush=True)


def main() -> None:
    print("| way in | samples | a second | peer's | ratio |\n|---|--:|--:|--:|--:|")
    with contextlib.ExitStack() as stack:
        server = stack.enter_context(Server(stack.enter_context(tempfile.TemporaryDirectory())))
        tables = write_tables(server.folder)
        ours = our_ways(server, stack.enter_context(kafclient.Client(server.url)), tables)
        theirs = their_ways(
            stack.enter_context(peer()), stack.enter_context(httpx.Client()), tables
        )
        for (title, count), *ways in zip(CASES.items(), ours, theirs, strict=True):
            rounds = [[rate(way, count) for way in ways] for _ in range(ROUNDS + 1)]
            us, them = np.median(rounds[1:], axis=0)  # the first round only warms up
            print(
                f"| {title} | {count:,} | {us:,.0f} | {them:,.0f} | {us / them:.1f}× |", flush=True
            )
        shortcuts(server, ours, tables[0])


if __name__ == "__main__":
    main()
