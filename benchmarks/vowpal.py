"""Pipelined samples a second, against Vowpal Wabbit's daemon.

The daemon listens on every interface, so the comparison runs in a network namespace of its own.
"""

import contextlib
import os
import signal
import socket
import statistics
import subprocess
import sys
import tempfile
import time

from benchmarks import load
from benchmarks.service import CONFIGS, ROWS, socket_batches, socket_pipelined
from tests.servers import Server

PORT = 26542
SECONDS = 1.5
DAEMON = """
import sys, vowpalwabbit
vowpalwabbit.Workspace(arg_list=sys.argv[1:]).run_parser()
"""


def daemon_rate() -> float:
    """Send lines 1,000 at a time, with up to 10,000 unanswered."""
    lines = [f"{row[-1]} | " + " ".join(f"{j}:{x}" for j, x in enumerate(row[:-1])) for row in ROWS]
    batch = "".join(line + "\n" for line in lines[:1000]).encode()
    sent = answered = 0
    with load.connect(PORT) as link:
        started = time.perf_counter()
        while (is_running := time.perf_counter() - started < SECONDS) or answered < sent:
            if is_running and sent - answered <= 9000:
                link.sendall(batch)
                sent += 1000
            else:
                answered += link.recv(2**16).count(b"\n")
                time.sleep(0.001)  # it answers line by line, and waking us for each slows it
        return answered / (time.perf_counter() - started)


def compare(server: Server) -> None:
    server.http.put("/v1/sessions/ours0", json=CONFIGS["klms_rfn"]).raise_for_status()
    cases = {
        "Vowpal Wabbit's daemon, text lines": daemon_rate,
        "kafserve, one sample a frame": lambda: socket_pipelined(server.port, "ours", SECONDS)[0],
        "kafserve, binary frames": lambda: 1000 * socket_batches(server.port, "ours", SECONDS)[0],
    }
    rounds = [[case() for case in cases.values()] for _ in range(4)][1:]
    rates = [statistics.median(column) for column in zip(*rounds, strict=True)]
    print("| pipelined | samples/s | ratio |\n|---|--:|--:|")
    for title, rate in zip(cases, rates, strict=True):
        print(f"| {title} | {rate:,.0f} | {rate / rates[0]:.1f}× |")


def main() -> None:
    if sys.argv[1:] != ["--isolated"]:
        inside = [sys.executable, "-m", "benchmarks.vowpal", "--isolated"]
        os.execvp("unshare", ["unshare", "--net", "--map-root-user", *inside])
    if [name for _, name in socket.if_nameindex()] != ["lo"]:
        sys.exit("the network namespace has more than loopback in it")
    subprocess.run(["ip", "link", "set", "lo", "up"], check=True)
    options = f"--daemon --foreground --num_children 1 --quiet --port {PORT}".split()
    with (
        subprocess.Popen([sys.executable, "-c", DAEMON, *options], process_group=0) as daemon,
        tempfile.TemporaryDirectory() as folder,
    ):
        try:
            with Server(folder) as server:
                compare(server)
        finally:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(daemon.pid, signal.SIGKILL)


if __name__ == "__main__":
    main()
