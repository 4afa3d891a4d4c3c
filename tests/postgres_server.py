"""A throw-away PostgreSQL cluster, which listens only on a socket in its own folder."""

import itertools
import os
import shutil
import signal
import subprocess
import tempfile
import time
from contextlib import contextmanager, suppress
from pathlib import Path
from urllib.parse import quote

import psycopg

from support import require

PASSWORD = "tulip/Zq81@x"


def _programs():
    """Debian keeps the server's programs off the PATH."""
    found = shutil.which("initdb") or max(Path("/usr/lib/postgresql").glob("*/bin/initdb"), default=None)
    require(found, "needs PostgreSQL's server: apt-get install postgresql")
    return Path(found).resolve().parent


class PostgresServer:
    def __init__(self):
        self._programs = _programs()
        # Not pytest's folder: that is closed to other users, and too long a path for a socket.
        self._folder = Path(tempfile.mkdtemp(prefix="pg-"))
        self._as_owner = {"cwd": self._folder}
        self._numbers = itertools.count()
        (self._folder / "password").write_text(PASSWORD)
        if os.geteuid() == 0:  # PostgreSQL refuses to run as root.
            shutil.chown(self._folder, "nobody")
            shutil.chown(self._folder / "password", "nobody")
            self._as_owner["user"] = "nobody"

    def __enter__(self):
        options = ["-Utester", "--pwfile=password", "--auth=password", "-EUTF8", "--no-locale", "--no-sync"]
        subprocess.run(
            [self._programs / "initdb", *options, "data"], capture_output=True, check=True, **self._as_owner
        )
        self.start()
        return self

    def __exit__(self, *_):
        self.stop()
        shutil.rmtree(self._folder)

    def start(self):
        command = [self._programs / "postgres", "-Ddata", "-p5432", "-k", self._folder, "-h", ""]
        self._process = subprocess.Popen(command, stderr=subprocess.DEVNULL, **self._as_owner)
        deadline = time.monotonic() + 60
        while True:
            try:
                return self.run(self.url("postgres"), "SELECT 1")
            except psycopg.OperationalError:
                if self._process.poll() is not None or time.monotonic() > deadline:
                    raise
                time.sleep(0.05)

    def stop(self):
        """At once and with no checkpoint, as in a crash."""
        self._process.send_signal(signal.SIGQUIT)
        self._process.wait()

    @contextmanager
    def frozen(self):
        """It holds its lines open and answers nothing, as on a machine that has been paused."""
        backends = self.run(
            self.url("postgres"), "SELECT pid FROM pg_stat_activity WHERE pid <> pg_backend_pid()"
        )
        try:
            self._signal(backends, signal.SIGSTOP)
            yield
        finally:
            self._signal(backends, signal.SIGCONT)

    def _signal(self, backends, number):
        for (pid,) in [(self._process.pid,), *backends]:
            with suppress(ProcessLookupError):
                os.kill(pid, number)

    def url(self, database, user="tester", password=PASSWORD):
        host = quote(str(self._folder), safe="")
        return f"postgresql://{user}:{quote(password, safe='')}@{host}:5432/{database}"

    def new_database(self):
        name = f"test{next(self._numbers)}"
        self.run(self.url("postgres"), f"CREATE DATABASE {name}")
        return self.url(name)

    @staticmethod
    def run(url, sql):
        with psycopg.connect(url, autocommit=True) as connection:
            cursor = connection.execute(sql)
            return cursor.fetchall() if cursor.description else None
