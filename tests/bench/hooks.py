# SPDX-License-Identifier: MIT
"""What each tracer adds to an operation: instructions in a guest, nanoseconds elsewhere."""
import contextlib
import json
import math
import os
import shutil
import signal
import subprocess
import sys
import time
import types
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from lib.cgroups import Cgroup  # noqa: E402
from lib.daemon import Daemon  # noqa: E402
from lib.disks import LoopDisk  # noqa: E402
from lib.filesystems import mount_new  # noqa: E402
from lib.layers import enabled  # noqa: E402
from lib.place import BIN, IN_GUEST  # noqa: E402
from lib.system import remove_scratch, run, wait_for  # noqa: E402
from lib.workload import Spinner  # noqa: E402

PATH_COMPONENTS = 6
ROUNDS = 9
CLOCK_TURNS = 17
BLOCK_TURNS, BLOCK_REQUESTS = 301, 512
WITH_TRACEFS = ["unshare", "--mount", "sh", "-c",
                'mount -t tracefs none /sys/kernel/tracing; exec "$@"', "sh"]
COUNTED_BY = {"read": ("fs.latency", "count"), "pipe": ("runq.latency", "count"),
              "block": ("block.latency", "count"), "lookup": ("dcache.lookups", "sum"),
              "stat": ("fs.latency", "count"), "commit": ("ext4.commit", "count")}
PROGRAMS = ("tar", "commit")
TREE_FILES, TREE_FILE_BYTES = 2000, 12_000


@contextlib.contextmanager
def peer(*command):
    """One of Debian's libbpf-tools. Most print a line once they have attached."""
    with subprocess.Popen([*WITH_TRACEFS, "stdbuf", "-oL", *command],
                          stdout=subprocess.PIPE) as tool:
        if command[0] == "filetop":
            wait_for(lambda: run("bpftool", "link", "show").stdout.count("perf_event") >= 2,
                     "its two hooks")
        elif not tool.stdout.readline():
            raise RuntimeError(f"{command[0]} did not start")
        try:
            yield
        finally:
            tool.send_signal(signal.SIGINT)
            tool.communicate()


@contextlib.contextmanager
def empty_hooks(kind):
    with subprocess.Popen([BIN / "bench_empty", kind], stdin=subprocess.PIPE,
                          stdout=subprocess.PIPE) as tool:
        if not tool.stdout.readline():
            raise RuntimeError(f"the empty {kind} hooks did not attach")
        yield


@contextlib.contextmanager
def iolens(fs, hooks, *flags, config=""):
    """With attribution and the split by cause, as by default."""
    with Daemon(*flags, hooks=hooks, config=config) as daemon:
        if "--disable" not in flags:
            daemon.wait_monitored(fs)
        yield daemon
        daemon.settle()
        # A host's kernel may run no hook for a few switches.
        excused = None if IN_GUEST else ("sched", "no_entry")
        lost = [loss for loss in daemon.call("status")["lost"]
                if loss["collector"] != "slow" and (loss["collector"], loss["reason"]) != excused]
        assert not lost, lost
    # Its hooks are removed a moment after it has gone.
    while IN_GUEST and run("bpftool", "link", "show").stdout:
        time.sleep(0.2)


def assert_counted(daemon, name, times):
    """A tracer that misses the work is cheap for the wrong reason."""
    if daemon and name in COUNTED_BY:
        metric, field = COUNTED_BY[name]
        daemon.settle()
        where = {"phase": "commit"} if name == "commit" else {}
        assert daemon.row(metric, where=where, window="total")[field] >= times * ROUNDS, name


def make_tree(top):
    for number in range(TREE_FILES):
        folder = top / f"d{number // 100}"
        folder.mkdir(parents=True, exist_ok=True)
        (folder / f"f{number}").write_bytes(b"x" * TREE_FILE_BYTES)


def new_filesystem():
    """In a guest it is in memory, and commits at once: a wait for a timer would move the clock."""
    if not IN_GUEST:
        return mount_new("ext4", size_mib=64)
    run("modprobe", "brd", "rd_nr=1", "rd_size=65536")
    return mount_new("ext4", disk=types.SimpleNamespace(device="/dev/ram0"),
                     options="max_batch_time=0")


def workloads(fs):
    """{name: arguments of bench_loop}"""
    deep = Path(*"abcdef"[:PATH_COMPONENTS])
    (fs / deep).mkdir(parents=True)
    if IN_GUEST:
        run("modprobe", "null_blk", "nr_devices=1")
        make_tree(fs / "tree")
        shutil.copy("/run/busybox", fs.path)
        os.sync()
    times = 2000 if IN_GUEST else 40000
    return {
        "read": ("read", fs, times),
        "read2": ("read", fs, times, 2),
        "getppid": ("getppid", fs, times),
        "pipe": ("pipe", fs, times // 2),
        "block": ("direct", "/dev/nullb0", times // 4),
        "lookup": ("lookup", deep, times),
        "stat": ("stat", fs, times),
        "commit": ("commit", "log", times // 20),
        "tar": ("tar", "tree", 1),
    }


def tracers(fs):
    """{name: (how to run it, the workloads that it is measured on)}"""
    everywhere = {
        "none": (contextlib.nullcontext,
                 "read getppid pipe" + " block lookup stat commit tar" * IN_GUEST),
        "iolens syscall": (lambda: iolens(fs, "syscall"), "read getppid"),
        "syscount": (lambda: peer("syscount", "-L"), "read getppid"),
        "empty syscall": (lambda: empty_hooks("syscall"), "getppid"),
        "runqlat": (lambda: peer("runqlat"), "pipe"),
    }
    if not IN_GUEST:
        # Here `fs` would add its hooks to the workload's own system calls.
        everywhere["iolens without fs"] = (lambda: iolens(fs, "syscall", "--disable", "fs"), "pipe")
        return {name: (start, names + " read2" * ("read" in names))
                for name, (start, names) in everywhere.items()}
    return {
        **everywhere,
        "iolens fentry": (lambda: iolens(fs, "fentry"), "read getppid pipe block stat commit tar"),
        "iolens light": (lambda: iolens(fs, "fentry", "--disable", "fs"), "commit tar"),
        "iolens no owners": (lambda: iolens(fs, "fentry", config="[block]\nattribution = off\n"),
                             "block"),
        "iolens kprobe": (lambda: iolens(fs, "kprobe"), "read"),
        "iolens dcache": (lambda: iolens(fs, "fentry", "--enable", "dcache"), "read lookup"),
        **{f"iolens {names}": (lambda names=names: iolens(fs, "fentry", "--enable", names),
                               "read pipe commit tar")
           for names in ("files", "processes", "files,processes")},
        "filetop": (lambda: peer("filetop", "--noclear", "60"), "read commit tar"),
        "biolatency": (lambda: peer("biolatency", "-D"), "block"),
        "ext4dist": (lambda: peer("ext4dist"), "read stat commit tar"),
        "empty lookup": (lambda: empty_hooks("lookup"), "lookup"),
    }


def time_loop(fs, arguments, tries):
    """The best try. A whole program runs for long enough to meet the kernel's background work."""
    best = math.inf
    for _ in range(tries):
        time.sleep(2 * (tries > 1))
        best = min(best, float(run(BIN / "bench_loop", *arguments, cwd=fs.path).stdout))
    return best


def measure(only=()):
    """{tracer: {workload: ns an operation, in each turn}}. Only wall clock needs several."""
    samples = {}
    with new_filesystem() as fs:
        loops = workloads(fs)
        for _ in range(1 if IN_GUEST else CLOCK_TURNS):
            for tracer, (start, names) in tracers(fs).items():
                if only and tracer not in (*only, "none"):
                    continue
                with start() as daemon:
                    for name in names.split():
                        took = time_loop(fs, loops[name], 5 if name in PROGRAMS else 1)
                        samples.setdefault(tracer, {}).setdefault(name, []).append(took)
                        assert_counted(daemon, name, loops[name][2])
                print(tracer, samples[tracer], flush=True)
    return samples


def block_by_clock():
    """{tracer: what it adds to a request in each turn}.

    A loop device's speed drifts by more than a tracer adds, so each turn is short, and is held
    against the untraced turns on both sides of it. The other CPUs are kept busy, or the device's
    worker would run there, beside the loop, and part of the cost would not show.
    """
    added = {"iolens": [], "biolatency": []}
    with LoopDisk(16) as disk, Daemon("--disable", "all") as daemon, Cgroup() as crowd:
        for cpu in range(1, len(os.sched_getaffinity(0))):
            crowd.enter_context(Spinner(crowd, cpu)).go()

        def request_ns():
            # The kernel tidies up for a moment after a tracer has come or gone.
            time.sleep(0.05)
            return float(run(BIN / "bench_loop", "batch", disk.device, BLOCK_REQUESTS).stdout)

        starts = {"iolens": lambda: enabled(daemon, "block"),
                  "biolatency": lambda: peer("biolatency", "-D")}
        after = request_ns()
        for tracer in list(added) * BLOCK_TURNS:
            with starts[tracer]():
                traced = request_ns()
            before, after = after, request_ns()
            added[tracer].append(traced - (before + after) / 2)
        daemon.settle()
        answer = daemon.query("block.latency", where={"disk": disk.name}, window="total")
        made = BLOCK_TURNS * ROUNDS * BLOCK_REQUESTS
        assert 0.9999 * made <= answer["rows"][0]["count"] <= made, answer
    return added


if __name__ == "__main__":
    os.environ["PATH"] += ":/usr/sbin"
    try:
        print(json.dumps(block_by_clock() if sys.argv[1:] == ["block"] else measure(sys.argv[1:])))
    finally:
        remove_scratch()
