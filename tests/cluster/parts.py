"""Private instances of PostgreSQL and nginx on loopback, for tests and benchmarks."""

import contextlib
import itertools
import os
import pwd
import secrets
import shutil
import signal
import socket
import subprocess
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import psycopg

from tests.servers import ROOT, Server, free_port

_POSTGRES_FOLDERS = sorted(map(str, Path("/usr/lib/postgresql").glob("*/bin")), reverse=True)
_PATH = os.pathsep.join([*_POSTGRES_FOLDERS, os.environ["PATH"], "/usr/sbin"])
INITDB, NGINX = shutil.which("initdb", path=_PATH), shutil.which("nginx", path=_PATH)
KEY = "the-shared-key"


def unprivileged():
    """Keywords for subprocess that leave root behind."""
    if os.geteuid():
        return {}
    nobody = pwd.getpwnam("nobody")
    return {"user": nobody.pw_uid, "group": nobody.pw_gid, "extra_groups": []}


class Daemon:
    """A program with a folder and a port of its own."""

    stop_signal = signal.SIGTERM

    def __init__(self):
        # pytest's folders are closed to other users.
        self.folder, self.port = Path(tempfile.mkdtemp(prefix="kafserve-")), free_port()
        self.options = unprivileged() | {"cwd": self.folder}
        os.chown(self.folder, self.options.get("user", -1), -1)
        self.process = None

    @property
    def log(self):
        return (self.folder / "log").read_text()

    def launch(self, command, knock):
        with (self.folder / "log").open("a") as log:
            self.process = subprocess.Popen(command, stderr=log, **self.options)
        deadline = time.monotonic() + 60
        while self.process.poll() is None and time.monotonic() < deadline:
            with contextlib.suppress(OSError, psycopg.OperationalError), knock():
                return self
            time.sleep(0.02)
        raise RuntimeError(f"{command[0]} did not start:\n{self.log}")

    def stop(self, how=None):
        if self.process:
            self.process.send_signal(how or self.stop_signal)
            self.process.wait(60)

    def __enter__(self):
        try:
            return self.start()
        except BaseException:
            self.__exit__()
            raise

    def __exit__(self, *_):
        self.stop()
        shutil.rmtree(self.folder)


class Postgres(Daemon):
    stop_signal = signal.SIGQUIT  # no shutdown checkpoint: the next start recovers as from a crash

    def __init__(self):
        super().__init__()
        self.password, self._numbers = secrets.token_hex(8), itertools.count()
        (self.folder / "password").write_text(self.password)
        (self.folder / "password").chmod(0o644)
        options = "-D data -U admin -A scram-sha-256 --pwfile password -E UTF8 --locale C --no-sync"
        subprocess.run([INITDB, *options.split()], check=True, capture_output=True, **self.options)

    def start(self):
        program = Path(INITDB).resolve().with_name("postgres")
        command = [program, "-D", "data", "-h", "127.0.0.1", "-p", str(self.port), "-k", ""]
        return self.launch(command, lambda: psycopg.connect(self.url("postgres")))

    def url(self, database):
        return f"postgresql://admin:{self.password}@127.0.0.1:{self.port}/{database}"

    def new_database(self, options=""):
        name = f"test{next(self._numbers)}"
        query(self.url("postgres"), f"CREATE DATABASE {name} TEMPLATE template0 {options}")
        return self.url(name)


def query(url, sql):
    with psycopg.connect(url, autocommit=True) as db:
        cursor = db.execute(sql)
        return cursor.fetchall() if cursor.description else None


class Nginx(Daemon):
    """deploy/nginx.conf as it is, before the given ports."""

    def __init__(self, ports, listen="listen 127.0.0.1:{port};"):
        super().__init__()
        self.url = f"http://127.0.0.1:{self.port}"
        shutil.copyfile(ROOT / "deploy/nginx.conf", self.folder / "nginx.conf")
        (self.folder / "listen.conf").write_text(listen.format(port=self.port))
        self._list(ports)

    def _list(self, ports):
        lines = [f"server 127.0.0.1:{port} fail_timeout=5s;\n" for port in ports]
        (self.folder / "replicas.conf").write_text("".join(lines))

    def start(self):
        command = [
            NGINX,
            "-p",
            self.folder,
            "-c",
            "nginx.conf",
            "-e",
            "stderr",
            "-g",
            "daemon off;",
        ]
        return self.launch(command, lambda: socket.create_connection(("127.0.0.1", self.port)))

    def reload(self, ports):
        self._list(ports)
        self.process.send_signal(signal.SIGHUP)


class Cluster(contextlib.ExitStack):
    """Replicas with one key on one database."""

    def __init__(self, folder, database):
        super().__init__()
        self.folder, self.database, self.replicas = Path(folder), database, []

    def add(self, count=1):
        """Start replicas all at once."""
        new = []
        for index in range(len(self.replicas), len(self.replicas) + count):
            new.append(Server(self.folder / f"replica{index}", database=self.database, api_key=KEY))
        for replica in new:
            self.callback(replica.kill)
        with ThreadPoolExecutor(count) as pool:
            self.replicas += pool.map(Server.start, new)
        return new

    @property
    def ports(self):
        return [replica.port for replica in self.replicas]
