# SPDX-License-Identifier: MIT
"""A busy Kubernetes node, with every kind of client at once. Fails if a target is missed."""
import argparse
import contextlib
import json
import multiprocessing
import statistics
import sys
import time

from footprint import connect, cpu_ns
from growth import Pods, anonymous_bytes, scratch_removed
from lib.daemon import Daemon
from lib.dashboards import Web
from lib.disks import SlowDisk
from lib.filesystems import mount_new
from lib.mount_calls import mount_by_old_api, unmount
from lib.namespaces import bind_many, private_mounts
from lib.recorder import Recorder
from lib.rpc import request
from lib.system import new_folder
from lib.workload import Workload
from report import table, verdict

PODS, MOUNTS, JOBS_A_SECOND = 300, 2000, 100
INCIDENT_SECONDS, INCIDENT_DELAY_MS = 8, 100
MIB = 2**20
VICTIM = "kubepods-pod8d2f6c1a_47b3_4e0d_9a55_0c1f2e3d4b5a.slice"
# What the page's first view asks for at each refresh.
PAGE = [("status", {}), ("metrics", {}), ("mounts", {}), ("stuck", {}), ("why", {"window": 300}),
        *(("query", {"metric": metric, "by": by, "window": 300, **more}) for metric, by, more in [
            ("fs.latency", ["fsid"], {"step": 2}), ("fs.time", ["cause"], {"step": 2}),
            ("fs.other_latency", ["op"], {"step": 2}), ("block.latency", ["disk"], {}),
            ("fs.latency", ["app"], {"sort": "sum", "limit": 8}),
            ("fs.latency", ["cgroup"], {"sort": "sum", "limit": 8})])]


def memory_bound(status):
    """By the table in docs/limits.md."""
    tables = 12 * MIB + MOUNTS * 4096 + PODS * 2048
    # Nobody subscribes, and every client reads its replies.
    return tables + status["cost"]["history_budget"] + 5 * MIB + 144 * MIB


def scrape(daemon):
    text = daemon.iolens("prometheus", "--who").stdout
    assert "iolens_up 1" in text and "iolens_fs_latency_seconds_count" in text, text[:1000]
    return 15


def refresh_page(web):
    for method, params in PAGE:
        reply = web.get(f"/api/{method}", params=json.dumps(params))
        assert reply.status == 200, (method, reply.text[:1000])
    return 2


def be_greedy(daemon):
    """Whether it is answered or refused, it asks again at once."""
    heavy = request("query", 1, metric="fs.time", by=["cgroup", "app", "op", "cause"], window=600,
                    step=10)
    with connect(daemon.socket) as client, client.makefile("rb") as reader:
        client.sendall((json.dumps(heavy) + "\n").encode() * 4)
        assert all(reader.readline() for _ in range(4))
    return 0


def remount(point):
    unmount(point)
    mount_by_old_api("secret", point, "tmpfs")
    return 1


@contextlib.contextmanager
def repeating(action, subject):
    """In a process of its own, so that it cannot hold up the timing. It returns its pause."""
    def repeat():
        while not over.wait(action(subject)):
            pass

    over = multiprocessing.Event()
    process = multiprocessing.get_context("fork").Process(target=repeat)
    process.start()
    try:
        yield
    finally:
        over.set()
        process.join()
    assert process.exitcode == 0, f"{action.__name__} failed"


def watch(daemon, disk, seconds):
    """Plants the incident half way. Returns milliseconds of `status`, and each second's memory."""
    took, worked, memory, start, delay = [], [], [], time.monotonic(), 0
    with daemon.connect(check_schemas=False) as client:
        while (elapsed := time.monotonic() - start) < seconds:
            wanted = INCIDENT_DELAY_MS * (0 <= elapsed - seconds / 2 < INCIDENT_SECONDS)
            if wanted != delay:
                disk.set_delay(delay := wanted)
            before, cpu_before = time.perf_counter(), cpu_ns(daemon.pid)
            client.call("status")
            took.append((time.perf_counter() - before) * 1e3)
            worked.append((cpu_ns(daemon.pid) - cpu_before) / 1e6)
            if len(memory) <= elapsed:
                memory.append(anonymous_bytes(daemon.pid))
            time.sleep(0.05)
    return took, worked, memory


def p99(values):
    return statistics.quantiles(values, n=100, method="inclusive")[98]


def names_victim(daemon, fs, victim, seconds):
    findings = daemon.call("why", window=seconds)["findings"]
    return any(finding["mount"] == str(fs) and finding["waiters"]
               and finding["waiters"][0]["cgroup"] == victim.path for finding in findings)


def measure(stack, seconds):
    enter = stack.enter_context
    enter(private_mounts())
    shared = enter(mount_new("ext4"))
    volume = enter(mount_new("ext4", disk=enter(SlowDisk())))
    secrets = [new_folder() for _ in range(MOUNTS // 2)]
    for point in secrets:
        mount_by_old_api("secret", point, "tmpfs")
    for point in bind_many(shared, MOUNTS // 2):
        stack.callback(unmount, point)
    daemon = enter(Daemon())
    daemon.wait_monitored(volume)
    recorder = enter(Recorder(new_folder(), daemon.socket, sync=None))
    web = enter(Web(daemon.socket))
    # A forked process would keep a load's input open, so these start first and end first.
    with contextlib.ExitStack() as clients:
        for action, subject in ((scrape, daemon), (refresh_page, web), (be_greedy, daemon),
                                (remount, secrets[0])):
            clients.enter_context(repeating(action, subject))
        pods = enter(Pods(shared, PODS, JOBS_A_SECOND))
        victim = pods.cgroup.child(VICTIM)
        reader = enter(Workload(volume, "pread:0", direct=True, pause=5000, cgroup=victim)).go()
        recorder_before = cpu_ns(recorder.process.pid)
        took, worked, memory = watch(daemon, volume.disk, seconds)
        recorder_percent = (cpu_ns(recorder.process.pid) - recorder_before) / 1e7 / seconds
    made, read = pods.finish(), reader.finish().count
    daemon.settle()

    def counted(fs, op, window):
        return daemon.row("fs.latency", where={**fs.where, "op": op}, window=window)["count"]

    missed = sum(abs(counted(fs, op, window) - count) for window in ("total", 2 * seconds + 60)
                 for fs, op, count in ((shared, "write", made["writes"]), (volume, "read", read)))
    status = daemon.call("status")
    third, last = (statistics.median(memory[len(memory) * part // 4:len(memory) * (part + 1) // 4])
                   for part in (2, 3))
    # Each is a name, a figure, and the most that it may be.
    return [
        ("jobs a second", made["jobs"] / seconds, None),
        ("calls missing from the totals", missed, 0),
        ("late ticks", status["cost"]["late_ticks"], 0),
        ("`status`, p99 ms", p99(took), 50),
        ("the daemon's CPU time meanwhile, p99 ms", p99(worked), None),
        ("the same at its longest", max(worked), None),
        ("memory at its highest, MiB", max(memory) / MIB, round(memory_bound(status) / MIB)),
        # History takes some minutes to fill its budget.
        ("memory in the last quarter over the third", last / third,
         1.1 if seconds >= 600 else None),
        ("recorder, % of a core", recorder_percent, None),
        ("incidents that `why` did not name",
         int(not names_victim(daemon, volume, victim, seconds + 10)), 0),
    ]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=int, default=600, help="how long it runs (default 600)")
    seconds = parser.parse_args().seconds
    if seconds < 3 * INCIDENT_SECONDS:
        parser.error(f"the incident needs --seconds of {3 * INCIDENT_SECONDS} or more")
    with scratch_removed(), contextlib.ExitStack() as stack:
        figures = measure(stack, seconds)
    table([f"a busy node, for {seconds} s", "", "target"],
          *([name, f"{figure:.4g}", verdict(figure, most)] for name, figure, most in figures))
    return any(most is not None and figure > most for _, figure, most in figures)


if __name__ == "__main__":
    sys.exit(main())
