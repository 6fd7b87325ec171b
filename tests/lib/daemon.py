# SPDX-License-Identifier: MIT
"""A private iolensd, and the `iolens` client."""
import contextlib
import ctypes
import os
import signal
import subprocess
from pathlib import Path

from lib.place import BIN, PATIENCE
from lib.rpc import Client, RpcError
from lib.system import Resource, new_folder, run, wait_for

SANITIZER_REPORTS = ("Sanitizer", "runtime error:")
PR_SET_DUMPABLE = 4


def assert_no_sanitizer_report(text):
    assert not any(mark in text for mark in SANITIZER_REPORTS), text


def run_program(name, *arguments, check=True, env=None, **options):
    """Runs one of the build's programs to its end. `env` adds to the environment."""
    done = run(BIN / name, *arguments, check=check, env={**os.environ, **(env or {})}, **options)
    assert_no_sanitizer_report(done.stderr)
    return done


class Daemon(Resource):
    """Answers once constructed. On close it must exit cleanly, unless `kill` ended it.

    `config` is the text of its config file; `wrapper` is a command that execs it, such as
    `["prlimit", "--nofile=64"]`.
    """

    def __init__(self, *flags, config="", hooks=None, socket=None, wrapper=(), env=None,
                 program=BIN / "iolensd"):
        super().__init__()
        self.hooks = hooks
        self.folder = new_folder(prefix="daemon")
        self.socket = Path(socket or self.folder / "iolens.sock")
        self.config = self.folder / "iolens.conf"
        self.config.write_bytes(config if isinstance(config, bytes) else config.encode())
        self._killed = False
        command = [*wrapper, program, "--socket", self.socket, "--config", self.config,
                   *(["--hooks", hooks] if hooks else []), *flags]
        with self.building(), open(self.folder / "log", "wb") as log:
            self.process = self.spawn(*command, stdin=subprocess.DEVNULL, stdout=log, stderr=log,
                                      env={**os.environ, **(env or {})})
            self.pid = self.process.pid
            self.client = self.enter_context(wait_for(self._try_to_connect, "the daemon's socket"))
            self.call("status")
            self.callback(self.stop)

    def _try_to_connect(self):
        assert self.process.poll() is None, f"iolensd exited at its start:\n{self.log()}"
        try:
            return self.connect()
        except (FileNotFoundError, ConnectionRefusedError):
            return None

    def log(self):
        return (self.folder / "log").read_text(errors="replace")

    def stop(self):
        if self._killed:
            return
        # In this order: a SIGCONT would cancel the stop that LeakSanitizer waits for at exit.
        self.process.send_signal(signal.SIGCONT)
        self.process.send_signal(signal.SIGTERM)
        code = self.process.wait(PATIENCE)
        assert code == 0, f"iolensd exited {code}:\n{self.log()}"
        assert_no_sanitizer_report(self.log())

    def reload(self, text, logged="reloaded the settings"):
        """Rewrites the config file, and waits for the log to say that it was read."""
        times = self.log().count(logged)
        self.config.write_text(text)
        self.process.send_signal(signal.SIGHUP)
        wait_for(lambda: self.log().count(logged) > times, logged)

    def kill(self):
        self._killed = True
        self.process.kill()
        self.process.wait(PATIENCE)

    def connect(self, **options):
        """Another connection, for raw bytes, a subscription or another thread."""
        return Client(self.socket, **options)

    def call(self, method, params=None, /, **more):
        try:
            return self.client.call(method, params, **more)
        except (OSError, AssertionError) as error:
            raise AssertionError(f"{method} failed; the daemon's log:\n{self.log()}") from error

    def refusal(self, method, params=None, /, **more):
        """The RpcError that this request must get."""
        try:
            result = self.call(method, params, **more)
        except RpcError as error:
            return error
        raise AssertionError(f"{method} should have been refused, and answered {result}")

    def iolens(self, *arguments, env=None, **options):
        """Runs the client against this daemon. With check=False it may fail."""
        return run_program("iolens", *arguments, **options,
                           env={"IOLENS_SOCKET": str(self.socket), **(env or {})})

    def query(self, metric, **params):
        return self.call("query", metric=metric, **params)

    def row(self, metric, **params):
        """The one row of a query without `by`."""
        [row] = self.query(metric, **params)["rows"]
        return row

    def table(self, metric, field, by, **params):
        """{label value, or a tuple of them for a list: field}, without the rows that have 0."""
        rows = self.query(metric, by=[by] if isinstance(by, str) else by, **params)["rows"]
        return {row["labels"][by] if isinstance(by, str)
                else tuple(row["labels"][label] for label in by): row[field]
                for row in rows if row[field]}

    def collector(self, name):
        return next(entry for entry in self.call("status")["collectors"] if entry["name"] == name)

    def memory_besides_history(self):
        """Bytes of heap and stack, by the kernel's account."""
        status = Path(f"/proc/{self.pid}/status").read_text()
        anonymous = int(status.partition("RssAnon:")[2].split()[0]) * 1024
        return anonymous - self.call("status")["cost"]["history"]

    def ticks(self):
        return self.call("status")["cost"]["ticks"]

    def settle(self):
        """Waits until everything that has happened so far is in the store."""
        before = self.ticks()
        wait_for(lambda: self.ticks() > before, "a tick")

    def mark(self):
        """A cursor for `after`, which leaves out everything that has happened so far."""
        self.settle()
        return self.query("self.cpu", window=1)["cursor"]

    def filesystem(self, mount):
        """The entry in `mounts` of what is mounted there now, or None."""
        listed = self.call("mounts")["filesystems"]
        return next((entry for entry in reversed(listed)
                     if entry["mounted"] and os.fspath(mount) in entry["mount_points"]), None)

    def wait_monitored(self, mount):
        """Function hooks attach a moment after a type's first mount. Returns the entry."""
        return wait_for(lambda: (entry := self.filesystem(mount)) and entry["monitored"] and entry,
                        f"{os.fspath(mount)} to be monitored")

    def calls(self, by="op", **where):
        """How many filesystem calls these labels select in the last ten minutes."""
        return self.table("fs.latency", "count", by, where=where, window=590)

    @contextlib.contextmanager
    def stopped(self):
        self.process.send_signal(signal.SIGSTOP)
        try:
            yield
        finally:
            self.process.send_signal(signal.SIGCONT)


@contextlib.contextmanager
def connected_as(daemon, uid):
    """A user who is in the socket's group."""
    os.setegid(daemon.socket.stat().st_gid)
    os.seteuid(uid)
    try:
        client = daemon.connect()
    finally:
        os.seteuid(0)
        os.setegid(0)
    with client:
        yield client


def become(uid, gid=None):
    """Makes this process one that the user could have started, and so may inspect."""
    os.setgid(uid if gid is None else gid)
    os.setuid(uid)
    set_dumpable(True)


def set_dumpable(dumpable):
    assert ctypes.CDLL(None).prctl(PR_SET_DUMPABLE, int(dumpable), 0, 0, 0) == 0
