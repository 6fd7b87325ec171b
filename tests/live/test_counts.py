# SPDX-License-Identifier: MIT
"""Known numbers of filesystem calls come back exactly, whatever the hook method."""
import collections
import concurrent.futures
import contextlib
import errno
import os
import platform
import threading

import pytest

from lib.filesystems import Mount
from lib.system import new_folder, unique, wait_for
from lib.workload import Workload, run_workload

ON_X86 = platform.machine() == "x86_64"
THREADS = 4
CALLS = {
    "read": ["read", "pread", "readv", "preadv", "preadv2"],
    "write": ["write", "pwrite", "writev", "pwritev", "pwritev2"],
    "open": ["openat", "openat2"] + ["open", "creat"] * ON_X86,
    "fsync": ["fsync", "fdatasync"],
    "getattr": ["fstat", "fstatat_fd", "statx_fd"],
}
CALLS_BY_PATH = {
    "getattr": ["fstatat", "statx"] + ["stat", "lstat"] * ON_X86,
    "unlink": ["unlinkat"] + ["unlink"] * ON_X86,
    "rename": ["renameat", "renameat2"] + ["rename"] * ON_X86,
}
# What the syscall method must place by a filesystem's own tracepoints.
TRACEPOINT_OPS = {"ext4": {"unlink"}, "xfs": {"getattr", "unlink", "rename"}}

LOCAL_KINDS = [pytest.param(kind, marks=pytest.mark.guest) for kind in ("ext4", "xfs", "btrfs")]
ZFS = pytest.param("zfs", marks=pytest.mark.guest_only(boot="zfs"))
ALL_KINDS = [*(pytest.param(kind, marks=[pytest.mark.guest, pytest.mark.every_kernel])
               for kind in ("ext4", "xfs")),
             LOCAL_KINDS[2], pytest.param("fuse", marks=pytest.mark.guest), ZFS,
             *(pytest.param(kind, marks=pytest.mark.guest(kernel="6.1"))
               for kind in ("ext2", "ext3")),
             # The SMB server in 6.1 crashes under this load.
             pytest.param("cifs", marks=[pytest.mark.guest_only(kernel="6.12"), pytest.mark.long]),
             *(pytest.param(kind, marks=pytest.mark.guest_only)
               for kind in ("f2fs", "nfs3", "nfs4"))]


def steps_for(calls):
    """An op's calls are made 1, 2, 4... times, so that a wrong total names the call."""
    return [f"{call}:{1 << index}:{1009 + 2 * index}"
            for names in calls.values() for index, call in enumerate(names)]


def made(workload, calls, field):
    totals = collections.Counter()
    for op, names in calls.items():
        totals[op] = sum(getattr(step, field) for step in workload.steps if step.call in names)
    return dict(+totals)


@contextlib.contextmanager
def client_polling(daemon):
    done = threading.Event()

    def poll():
        with daemon.connect(check_schemas=False) as client:
            while not done.wait(0.05):
                client.call("query", metric="fs.latency", by=["mount", "op"], window=5)

    with concurrent.futures.ThreadPoolExecutor() as pool:
        poller = pool.submit(poll)
        try:
            yield
        finally:
            done.set()
        poller.result()


def mark_once_attached(daemon, fs):
    """A module's tracepoints are attached a moment after its first mount."""
    def mark_if_attached():
        daemon.settle()
        latest = daemon.query("fs.latency", where=fs.where, window=1)
        attaching = any("attached" in gap["reason"] for gap in latest["unmeasured"])
        return None if attaching else latest["cursor"]
    daemon.wait_monitored(fs)
    return wait_for(mark_if_attached, "every hook to be attached")


def check_calls_by_path(daemon, fs, workload, cursor):
    """Each op is exact, or the answer says that it is left out: never a silent zero."""
    where = {**fs.where, "app": workload.name}
    gaps = {gap["labels"].get("op"): gap
            for gap in daemon.query("fs.latency", where=where, after=cursor)["unmeasured"]}
    assert daemon.hooks == "syscall" or not gaps
    assert not TRACEPOINT_OPS.get(fs.fstype, set()) & gaps.keys()
    assert daemon.calls(**where) == {
        op: count for op, count in made(workload, CALLS_BY_PATH, "count").items() if op not in gaps}
    for op, gap in gaps.items():
        if not gap["partial"]:
            refusal = daemon.refusal("query", metric="fs.latency", where={**where, "op": op})
            assert refusal.kind == "not_measured"


@pytest.mark.parametrize("kind", ALL_KINDS)
def test_every_system_call_is_counted_exactly(hooked, shared_fs, new_fs, cgroup, kind):
    # A type that stays mounted costs every later daemon its hooks.
    fs = shared_fs(kind) if kind in ("ext4", "xfs", "btrfs") else new_fs(kind)
    cursor = mark_once_attached(hooked, fs)
    with client_polling(hooked):
        work = run_workload(fs.new_folder(), *steps_for(CALLS), threads=THREADS, cgroup=cgroup)
        by_path = run_workload(fs.new_folder(), *steps_for(CALLS_BY_PATH), threads=2)
        hooked.settle()

    # No filter on the mount, so that a call under any other one shows.
    labels = ["mount", "cgroup", "app", "op"]
    mine = (str(fs), cgroup.path, work.name)
    assert hooked.calls(labels, cgroup=cgroup.path) == {
        (*mine, op): count for op, count in made(work, CALLS, "count").items()}
    assert hooked.table("fs.bytes", "sum", labels, where={"app": work.name}) == {
        (*mine, op): size for op, size in made(work, CALLS, "bytes").items()}
    assert hooked.row("fs.errors", where={"app": work.name})["sum"] == 0
    check_calls_by_path(hooked, fs, by_path, cursor)


@pytest.mark.parametrize("kind", [LOCAL_KINDS[0], ZFS])
def test_concurrent_apps_cgroups_and_filesystems_are_kept_apart(hooked, shared_fs, new_fs, cleanup,
                                                                cgroup, kind):
    filesystems = [shared_fs(kind), new_fs(kind)]
    for fs in filesystems:
        hooked.wait_monitored(fs)
    groups, apps = [cgroup.child("a"), cgroup.child("b")], [unique("one"), unique("two")]
    plan = {(filesystems[0], groups[0], apps[0]): 2003, (filesystems[1], groups[0], apps[0]): 2011,
            (filesystems[0], groups[1], apps[0]): 2017, (filesystems[0], groups[0], apps[1]): 2027}
    loads = [cleanup(Workload(fs.new_folder(), f"pread:{count}", threads=2, cgroup=group, name=app))
             for (fs, group, app), count in plan.items()]
    for load in [load.go() for load in loads]:
        load.finish()
    hooked.settle()
    assert hooked.calls(["mount", "cgroup", "app"], app=apps) == {
        (str(fs), group.path, app): 2 * count for (fs, group, app), count in plan.items()}


@pytest.mark.parametrize("kind", LOCAL_KINDS)
def test_io_tells_cached_direct_and_synchronous_apart(hooked, shared_fs, kind):
    fs, app = shared_fs(kind), unique("io")
    hooked.wait_monitored(fs)
    run_workload(fs.new_folder(), "pread:3:65536", "pwrite:5", "pwritev2_dsync:7", name=app,
                 cold=True)
    run_workload(fs.new_folder(), "pread:11", "pwrite:13", name=app, direct=True)
    run_workload(fs.new_folder(), "pwrite:17", name=app, sync=True)
    hooked.settle()
    # The fsync inside a synchronous write is part of that write.
    assert hooked.calls(["op", "io"], app=app) == {
        ("read", "uncached"): 1, ("read", "cached"): 2, ("read", "direct"): 11,
        ("write", "buffered"): 5, ("write", "direct"): 13, ("write", "sync"): 7 + 17}
    where = {"app": app}
    assert hooked.table("fs.time", "sum", "op", where=where) == \
        hooked.table("fs.latency", "sum", "op", where=where)


@pytest.mark.guest
def test_write_to_a_full_filesystem_is_enospc(hooked, new_fs):
    fs = new_fs("ext4", size_mib=16)
    hooked.wait_monitored(fs)
    work = run_workload(fs, "pwrite:29:1048576", file_size=0, allow_errors=True)
    hooked.settle()
    [writes], where = work.steps, {"app": work.name}
    assert 0 < writes.errors < 29
    assert hooked.table("fs.errors", "sum", ["mount", "op", "error"], where=where) == {
        (str(fs), "write", errno.errorcode[errno.ENOSPC]): writes.errors}
    assert hooked.calls(**where) == {"write": 29}
    assert hooked.row("fs.bytes", where=where)["sum"] == writes.bytes


@pytest.mark.guest
def test_bytes_are_those_moved_not_those_asked_for(hooked, shared_fs):
    fs = shared_fs()
    hooked.wait_monitored(fs)
    work = run_workload(fs.new_folder(), "pread:7:8192", file_size=1009)
    hooked.settle()
    assert hooked.row("fs.bytes", where={"app": work.name})["sum"] == 7 * 1009


if ON_X86:
    @pytest.mark.guest
    def test_32_bit_calls_are_read_by_their_own_numbers(hooked, shared_fs):
        fs = shared_fs()
        hooked.wait_monitored(fs)
        work = run_workload(fs.new_folder(), "read32:3:100", "write32:5:200", "fsync32:7",
                            "lseek32:11", "getpid32:13")
        hooked.settle()
        assert hooked.calls(app=work.name) == {"read": 3, "write": 5, "fsync": 7}
        assert hooked.table("fs.bytes", "sum", "op", where={"app": work.name}) == {
            "read": 300, "write": 1000}


@pytest.mark.guest
def test_calls_through_an_overlay_count_once_where_the_file_is(hooked, shared_fs, cleanup):
    lower, upper = shared_fs("xfs"), shared_fs("ext4")
    for fs in (lower, upper):
        hooked.wait_monitored(fs)
    image = lower.new_folder()
    (image / "library").write_bytes(b"x" * 1009)
    layers = f"lowerdir={image},upperdir={upper.new_folder()},workdir={upper.new_folder()}"
    overlay = cleanup(Mount("overlay", "overlay", options=layers)).mount()

    work = run_workload(overlay, "pread:31", "pwrite:37", "fsync:3")
    mark = hooked.mark()
    with open(overlay / "library", "rb", buffering=0) as library:
        for _ in range(41):
            os.pread(library.fileno(), 4096, 0)
    hooked.settle()
    assert hooked.calls(["mount", "op"], app=work.name) == {
        (str(upper), "read"): 31, (str(upper), "write"): 37, (str(upper), "fsync"): 3}
    assert hooked.row("fs.bytes", where={**lower.where, "op": "read"},
                      after=mark)["sum"] == 41 * 1009


def test_poller_that_follows_the_cursor_sees_each_call_once(daemon, shared_fs, cleanup):
    fs = shared_fs()
    work = cleanup(Workload(fs.new_folder(), "pread:0", threads=THREADS, pause=200))
    cursor, seen = daemon.mark(), []

    def poll():
        nonlocal cursor
        answer = daemon.query("fs.latency", where={"app": work.name}, after=cursor)
        assert (answer["gap"], answer["restarted"]) == (0, False)
        cursor = answer["cursor"]
        seen.extend(filter(None, [answer["rows"][0]["count"]]))
        return len(seen) >= 3

    work.go()
    wait_for(poll, "three ticks with calls")
    work.finish()
    daemon.settle()
    poll()
    assert sum(seen) == work.count


@pytest.mark.guest(long=True)
def test_full_row_table_folds_who_and_keeps_totals(start_daemon, shared_fs, new_fs, cleanup):
    daemon = start_daemon(config="[daemon]\nrows = 16\n")
    filesystems = [shared_fs(), new_fs(size_mib=32)]
    for fs in filesystems:
        daemon.wait_monitored(fs)
    loads = [cleanup(Workload(fs.new_folder(), "pread:101:100", "pwrite:53:200", "fstat:7"))
             for fs in filesystems for _ in range(12)]
    mark = daemon.mark()
    # All within one tick, however slow the machine is.
    with daemon.stopped():
        for load in [load.go() for load in loads]:
            load.finish()
    daemon.settle()

    for fs in filesystems:
        span = {"where": fs.where, "after": mark}
        assert daemon.table("fs.latency", "count", "op", **span) == {
            "read": 12 * 101, "write": 12 * 53, "getattr": 12 * 7}
        assert daemon.table("fs.bytes", "sum", "op", **span) == {
            "read": 12 * 101 * 100, "write": 12 * 53 * 200}
        answer = daemon.query("fs.latency", **span)
        folded = daemon.table("fs.latency", "count", "app", **span)["(other)"]
        assert (answer["unattributed"], answer["lost"]) == (folded, 0)


def test_calls_on_other_kinds_of_file_are_not_counted(daemon, shared_fs, new_fs):
    fs = shared_fs()
    pipe = new_folder(fs) / "pipe"
    os.mkfifo(pipe)
    descriptor = os.open(pipe, os.O_RDWR)
    mark = daemon.mark()
    os.write(descriptor, b"x")
    os.read(descriptor, 1)
    os.close(descriptor)
    in_memory = run_workload(new_fs("tmpfs"), "pread:5", "pwrite:5")
    daemon.settle()
    assert daemon.calls(app=in_memory.name) == {}
    assert daemon.table("fs.latency", "count", "op", where=fs.where, after=mark) == {}
