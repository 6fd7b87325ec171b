# SPDX-License-Identifier: MIT
"""What each tracer adds to an operation: instructions in a guest, nanoseconds elsewhere."""
import contextlib
import json
import os
import signal
import statistics
import subprocess
import sys
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from lib.daemon import Daemon  # noqa: E402
from lib.filesystems import mount_new  # noqa: E402
from lib.place import BIN, IN_GUEST  # noqa: E402
from lib.system import remove_scratch, run  # noqa: E402

PATH_COMPONENTS = 6


@contextlib.contextmanager
def peer(*command):
    """One of Debian's libbpf-tools. Each prints a line once it has attached."""
    with subprocess.Popen(["stdbuf", "-oL", *command], stdout=subprocess.PIPE,
                          stderr=subprocess.DEVNULL) as tool:
        if not tool.stdout.readline():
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
def iolens(fs, hooks, *flags):
    """With attribution and the split by cause, as by default. A lossy run is no measurement."""
    with Daemon(*flags, hooks=hooks) as daemon:
        daemon.wait_monitored(fs)
        yield
        daemon.settle()
        assert daemon.row("fs.latency", where=fs.where, window="total")["count"] > 0
        lost = [loss for loss in daemon.call("status")["lost"] if loss["collector"] != "slow"]
        assert not lost, lost
    # Its hooks are removed a moment after it has gone.
    while "iolens_" in run("bpftool", "prog", "show").stdout and IN_GUEST:
        time.sleep(0.2)


def workloads(fs):
    """{name: arguments of bench_loop}"""
    deep = Path(*"abcdef"[:PATH_COMPONENTS])
    (fs / deep).mkdir(parents=True)
    if IN_GUEST:
        run("modprobe", "null_blk", "nr_devices=1")
    disk = "/dev/nullb0" if IN_GUEST else fs.disk.device
    times = 2000 if IN_GUEST else 40000
    return {
        "read": ("read", fs, times),
        "read2": ("read", fs, times, 2),
        "getppid": ("getppid", fs, times),
        "pipe": ("pipe", fs, times // 2),
        "block": ("direct", disk, times // 4),
        "lookup": ("lookup", deep, times),
    }


def tracers(fs):
    """{name: (how to run it, the workloads that it is measured on)}"""
    everywhere = {
        "none": (contextlib.nullcontext, "read getppid pipe block lookup"),
        "iolens syscall": (lambda: iolens(fs, "syscall"), "read getppid pipe block"),
        "syscount": (lambda: peer("syscount", "-L"), "read getppid"),
        "empty syscall": (lambda: empty_hooks("syscall"), "getppid"),
        "runqlat": (lambda: peer("runqlat"), "pipe"),
        "biolatency": (lambda: peer("biolatency", "-D"), "block"),
    }
    if not IN_GUEST:
        return {name: (start, names + " read2" * ("read" in names))
                for name, (start, names) in everywhere.items()}
    return {
        **everywhere,
        "iolens fentry": (lambda: iolens(fs, "fentry"), "read getppid pipe block"),
        "iolens kprobe": (lambda: iolens(fs, "kprobe"), "read"),
        "iolens dcache": (lambda: iolens(fs, "fentry", "--enable", "dcache"), "read lookup"),
        "ext4dist": (lambda: peer("ext4dist"), "read"),
        "empty lookup": (lambda: empty_hooks("lookup"), "lookup"),
    }


def measure(only=()):
    """{tracer: {workload: ns an operation}}. Wall clock is noisy, so those runs take turns."""
    samples = {}
    with mount_new("ext4", size_mib=64) as fs:
        loops = workloads(fs)
        for _ in range(1 if IN_GUEST else 5):
            for tracer, (start, names) in tracers(fs).items():
                if only and tracer not in (*only, "none"):
                    continue
                with start():
                    for name in names.split():
                        took = run(BIN / "bench_loop", *loops[name], cwd=fs.path).stdout
                        samples.setdefault(tracer, {}).setdefault(name, []).append(float(took))
    return {tracer: {name: statistics.median(values) for name, values in own.items()}
            for tracer, own in samples.items()}


if __name__ == "__main__":
    os.environ["PATH"] += ":/usr/sbin"
    try:
        print(json.dumps(measure(sys.argv[1:])))
    finally:
        remove_scratch()
