# SPDX-License-Identifier: MIT
"""What the daemon itself costs: CPU, memory, queries, the client and the start."""
import contextlib
import json
import os
import socket
import statistics
import subprocess
import sys
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from lib.daemon import Daemon  # noqa: E402
from lib.filesystems import mount_new  # noqa: E402
from lib.place import BIN  # noqa: E402
from lib.recorder import Recorder  # noqa: E402
from lib.system import new_folder, remove_scratch  # noqa: E402

WINDOW = 60
QUERIES = 500
RECORDED_SECONDS = 250
# As a subreaper, since the client need not wait for its helper. The memory is the larger one's.
MEASURE_CHILDREN = """
import contextlib, ctypes, os, resource, subprocess, sys
ctypes.CDLL(None).prctl(36, 1, 0, 0, 0)
subprocess.run(sys.argv[1:])
with contextlib.suppress(ChildProcessError):
    while os.wait():
        pass
used = resource.getrusage(resource.RUSAGE_CHILDREN)
print(used.ru_utime + used.ru_stime, used.ru_maxrss, sep=os.linesep)
"""


def connect(path):
    client = socket.socket(socket.AF_UNIX)
    try:
        client.connect(str(path))
    except OSError:
        client.close()
        raise
    return client


def ask(client, reader, method, **params):
    client.sendall(json.dumps({"jsonrpc": "2.0", "id": 1, "method": method,
                               "params": params}).encode() + b"\n")
    reply = reader.readline()
    assert b'"result"' in reply[:60], reply


def query_p99_ms(daemon, by):
    """From the request's first byte to the reply's last."""
    took = []
    with connect(daemon.socket) as client, client.makefile("rb") as reader:
        for _ in range(QUERIES):
            start = time.perf_counter()
            ask(client, reader, "query", metric="fs.latency", by=by, window=WINDOW)
            took.append(time.perf_counter() - start)
    return statistics.quantiles(took, n=100)[98] * 1e3


def get_over_true(daemon):
    commands = (["/bin/true"],
                [str(BIN / "iolens"), "--socket", str(daemon.socket), "get", "fs.latency", "p99",
                 "op=read"])
    quiet = [(os.POSIX_SPAWN_OPEN, fd, "/dev/null", os.O_WRONLY, 0) for fd in (1, 2)]
    took = ([], [])
    for _ in range(300):
        for command, times in zip(commands, took):
            start = time.perf_counter()
            _, status = os.waitpid(os.posix_spawn(command[0], command, {}, file_actions=quiet), 0)
            times.append(time.perf_counter() - start)
            assert status == 0, command
    return statistics.median(took[1]) / statistics.median(took[0])


def cpu_ns(pid):
    return int(Path(f"/proc/{pid}/schedstat").read_text().split()[0])


@contextlib.contextmanager
def crowd(series, mounts):
    with contextlib.ExitStack() as stack:
        folders = [stack.enter_context(mount_new("ext4", size_mib=16))
                   for _ in range(mounts)]
        daemon = stack.enter_context(Daemon())
        stack.enter_context(subprocess.Popen([BIN / "bench_crowd", str(series), *folders],
                                             stdin=subprocess.PIPE))
        time.sleep(5)
        yield daemon


def under_load(series, mounts):
    with crowd(series, mounts) as daemon:
        before = cpu_ns(daemon.pid)
        time.sleep(WINDOW)
        spent = cpu_ns(daemon.pid) - before
        cost = daemon.call("status")["cost"]
        active = daemon.query("fs.latency", by=["fsid", "op", "io", "app"],
                              where={"app": "crowd*"}, window=5)["rows"]
        assert len(active) == series, len(active)
        return {
            "cpu_percent": spent / 1e9 / WINDOW * 100,
            "memory_mib": (cost["memory"] - cost["history"]) / 2**20,
            "maps_mib": cost["map_memory"] / 2**20,
            "by_mount_ms": query_p99_ms(daemon, ["mount", "op"]),
            "by_cgroup_ms": query_p99_ms(daemon, ["cgroup"]),
            "get_ratio": get_over_true(daemon),
        }


def recorder_percent(series, mounts):
    """Of a core, over five rounds and two coarse steps."""
    with (crowd(series, mounts) as daemon,
          Recorder(new_folder(), daemon.socket, sync=None) as recorder):
        time.sleep(5)
        before = cpu_ns(recorder.process.pid)
        time.sleep(RECORDED_SECONDS)
        return (cpu_ns(recorder.process.pid) - before) / 1e9 / RECORDED_SECONDS * 100


def why_from(archive, start):
    """CPU seconds and MiB of the client and its helper, for ten minutes from then."""
    done = subprocess.run(
        [sys.executable, "-c", MEASURE_CHILDREN, BIN / "iolens", "--from", archive, "why", "--json",
         f"--start=@{start}", f"--end=@{start + 600}"], stdout=subprocess.PIPE, check=True)
    answer, seconds, kib = done.stdout.splitlines()
    assert json.loads(answer)["covered"] >= 600, answer
    return float(seconds), int(kib) / 1024


def archive(series, busy_hours):
    folder = new_folder()
    figures = json.loads(subprocess.run([BIN / "bench_archive", folder, str(series),
                                         str(busy_hours)], stdout=subprocess.PIPE,
                                        check=True).stdout)
    # Each place in a file, since what comes before a span is read too.
    costs = [why_from(folder, figures["busy_from"] + (busy_hours - 2) * 3600 + minute * 60)
             for minute in range(0, 60, 8)]
    seconds, mib = map(max, zip(*costs))
    return {**figures, "why_seconds": seconds, "why_mib": mib}


def start_seconds():
    path = new_folder() / "socket"
    start = time.perf_counter()
    with subprocess.Popen([BIN / "iolensd", "--socket", path, "--config", "/dev/null"],
                          stderr=subprocess.DEVNULL) as daemon:
        client = None
        while not client and daemon.poll() is None:
            with contextlib.suppress(FileNotFoundError, ConnectionRefusedError):
                client = connect(path)
            time.sleep(0.002)
        with client, client.makefile("rb") as reader:
            ask(client, reader, "query", metric="fs.latency")
        took = time.perf_counter() - start
        daemon.terminate()
    return took


def maps_mib():
    with mount_new("ext4", size_mib=64) as fs, Daemon("--enable", "all") as daemon:
        daemon.wait_monitored(fs)
        return daemon.call("status")["cost"]["map_memory"] / 2**20


PARTS = {
    "small": lambda: under_load(200, 10),
    "large": lambda: under_load(2000, 500),
    "start": lambda: statistics.median(start_seconds() for _ in range(5)),
    "maps": maps_mib,
    "archive_small": lambda: archive(200, 24),
    "archive_large": lambda: archive(2000, 6),
    "recorded": lambda: recorder_percent(200, 10),
}

if __name__ == "__main__":
    os.environ["PATH"] += ":/usr/sbin"
    try:
        print(json.dumps({name: PARTS[name]() for name in sys.argv[1:]}))
    finally:
        remove_scratch()
