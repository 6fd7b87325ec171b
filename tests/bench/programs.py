# SPDX-License-Identifier: MIT
"""How much longer whole programs take under each tracer, by the clock, in paired runs."""
import contextlib
import json
import os
import re
import sys
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from guest import cache  # noqa: E402
from hooks import make_tree, peer  # noqa: E402
from lib.daemon import Daemon  # noqa: E402
from lib.filesystems import mount_new  # noqa: E402
from lib.place import BIN, REPO  # noqa: E402
from lib.system import remove_scratch, run  # noqa: E402

PAIRS = 13
TREES = 5
AS_NOBODY = ["setpriv", "--reuid=65534", "--regid=65534", "--clear-groups"]
TRACERS = {"iolens": Daemon, "iolens light": lambda: Daemon("--disable", "fs"),
           "syscount": lambda: peer("syscount", "-L")}


def timed(*command, times=1, **options):
    def seconds():
        started = time.monotonic()
        for _ in range(times):
            run(*command, **options)
        return time.monotonic() - started
    return seconds


@contextlib.contextmanager
def pgbench(folder):
    """Debian's PostgreSQL, only unpacked, on a Unix socket. Gives seconds for each transaction."""
    root = cache.cached("postgresql", lambda root: cache.fetch(
        {*cache.missing_on_host(["postgresql"]), *packages_of_postgresql()}, root))
    [tools] = root.glob("usr/lib/postgresql/*/bin")
    options = {"cwd": folder, "env": {**os.environ, "PGHOST": str(folder), "PGDATABASE": "postgres",
                                      "LD_LIBRARY_PATH": str(next(root.glob("usr/lib/*-gnu")))}}

    def tool(name, *arguments):
        return run(*AS_NOBODY, tools / name, *arguments, **options).stdout

    os.chown(folder, 65534, 65534)
    tool("initdb", "--no-locale", "data")
    # Buffers far smaller than the table, so that it reads as a large database would.
    tool("pg_ctl", "start", "-D", "data", "-l", "log", "-o",
         f"-c listen_addresses= -k {folder} -c shared_buffers=16MB")
    try:
        tool("pgbench", "--initialize", "--scale=10")
        yield lambda: 1 / float(re.search(r"tps = ([\d.]+)", tool(
            "pgbench", "--select-only", "--transactions=10000"))[1])
    finally:
        tool("pg_ctl", "stop", "-D", "data", "--mode=immediate")


def packages_of_postgresql():
    server = re.search(r"Depends: (postgresql-\d+)",
                       cache.output("apt-cache", "depends", "postgresql"))[1]
    return [server, server.replace("-", "-client-"), "libpq5"]


def programs(fs, stack):
    for number in range(TREES):
        make_tree(fs / "tree" / str(number))
    git = ["git", "-C", fs / "tree", "-c", "user.name=a", "-c", "user.email=a@example.org"]
    for command in (["init"], ["add", "."], ["commit", "-m", "All"]):
        run(*git, *command)
    fio = ["fio", "--name=job", f"--directory={fs}", "--size=64m", "--ioengine=io_uring",
           "--direct=1", "--rw=randread", "--iodepth=16", "--loops=4"]
    return {
        "`tar` of a cached tree": timed("busybox", "tar", "cf", os.devnull, fs / "tree", times=4),
        "append and `fsync`": timed(BIN / "bench_loop", "commit", fs / "log", 400),
        "`git status`": timed(*git, "status", times=15),
        "a compile": timed("cc", "-O2", "-D_GNU_SOURCE", f"-I{REPO}", "-c",
                           REPO / "tests/tools/requests.c", "-o", fs / "object", times=2),
        "fio with io_uring": timed(*fio),
        "`pgbench -S`": stack.enter_context(pgbench(fs.new_folder())),
    }


def measure():
    """{program: {tracer: ratios}}. Each traced run is held against the untraced ones around it."""
    with mount_new("ext4", size_mib=1024) as fs, contextlib.ExitStack() as stack:
        all_programs = programs(fs, stack)
        ratios = {name: {tracer: [] for tracer in TRACERS} for name in all_programs}
        for name, seconds in all_programs.items():
            seconds()
            after = seconds()
            for tracer in list(TRACERS) * PAIRS:
                with TRACERS[tracer]():
                    traced = seconds()
                # The kernel tidies up for a moment after a tracer has gone.
                time.sleep(0.3)
                before, after = after, seconds()
                ratios[name][tracer].append(2 * traced / (before + after))
    return ratios


if __name__ == "__main__":
    os.environ["PATH"] += ":/usr/sbin"
    try:
        print(json.dumps(measure()))
    finally:
        remove_scratch()
