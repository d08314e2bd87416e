"""Real kafserve processes for tests, soak runs and benchmarks."""

import os
import re
import signal
import socket
import subprocess
import sys
import time
from pathlib import Path
from typing import ClassVar

import httpx
from websockets.sync.client import connect

ROOT = Path(__file__).parents[1]


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


class Server:
    """`kafserve start` on a free loopback port, which it keeps across restarts.

    Keywords are settings. `prefix` goes before the command, as for strace.
    """

    defaults: ClassVar[dict] = {}

    def __init__(self, folder, *, prefix=(), env=None, **settings):
        self.folder, self.prefix, self.port = Path(folder), list(prefix), 0
        self.folder.mkdir(parents=True, exist_ok=True)
        self.data = Path(settings.setdefault("data", self.folder / "data"))
        settings = self.defaults | settings
        self.key = settings.get("api_key")
        self.env = {name: value for name, value in os.environ.items() if "KAFSERVE_" not in name}
        self.env |= {f"KAFSERVE_{name.upper()}": str(value) for name, value in settings.items()}
        self.env |= {"PYTHONPATH": str(ROOT), "PYTHONDONTWRITEBYTECODE": ""} | (env or {})
        self.process = self.http = None

    @property
    def url(self):
        return f"http://127.0.0.1:{self.port}"

    @property
    def log(self):
        return (self.folder / "log").read_text()

    @property
    def headers(self):
        return {"Authorization": f"Bearer {self.key}"} if self.key else {}

    def start(self, wait_until_ready=True):
        command = [*self.prefix, sys.executable, "-m", "service", "start", "--port", str(self.port)]
        with (self.folder / "log").open("w") as log:
            self.process = subprocess.Popen(command, env=self.env, stderr=log, process_group=0)
        self.port = int(self.wait_for_log(r"listening on \S+:(\d+)")[1])
        self.http = httpx.Client(base_url=self.url, headers=self.headers, timeout=120, verify=False)
        if wait_until_ready:
            self.wait_for_log("INFO ready")
        return self

    def wait_for_log(self, pattern, seconds=240):
        deadline = time.monotonic() + seconds
        while not (found := re.search(pattern, self.log)):
            if self.process.poll() is not None or time.monotonic() > deadline:
                self.kill()
                raise RuntimeError(f"the server never logged {pattern!r}:\n{self.log}")
            time.sleep(0.02)
        return found

    def stop(self):
        """Send SIGTERM, and return the exit code."""
        self.process.terminate()
        try:
            return self.process.wait(30)
        finally:
            self.kill()

    def kill(self):
        if self.process.poll() is None:
            os.killpg(self.process.pid, signal.SIGKILL)
            self.process.wait()
        if self.http:
            self.http.close()

    def socket(self, name, route="stream", **options):
        url = f"ws://127.0.0.1:{self.port}/v1/sessions/{name}/{route}"
        return connect(url, **{"additional_headers": self.headers, "max_size": None} | options)

    def __enter__(self):
        return self.start()

    def __exit__(self, *_):
        self.kill()
