# SPDX-License-Identifier: MIT
"""fs.async: requests through libaio and io_uring, against fio's and the tests' own counts."""
import json
import os
import subprocess
import time

import pytest

from lib.disks import MIB, SlowDisk
from lib.layers import Span, why_not
from lib.place import BIN, KERNEL
from lib.system import Resource, run, unique, wait_for
from lib.workload import run_workload

MS = 1_000_000


def sees_libaio(daemon):
    """Its direct reads and writes, at least."""
    return daemon.hooks != "syscall" or KERNEL != "6.1"


def new_file(mount, size=MIB):
    """On the disk, and not in the cache."""
    path = mount.new_folder() / "file"
    run("dd", "if=/dev/zero", f"of={path}", f"bs={size}", "count=1", "oflag=direct", "conv=fsync")
    return path


def requests(name, scene, path, count):
    return [BIN / "requests", name, scene, path, str(count)]


def play(daemon, scene, path, count):
    """Runs one of the scenes of tests/tools/requests.c, and returns the span of its app."""
    span = Span(daemon, app=unique("req"))
    run(*requests(span.where["app"], scene, path, count))
    daemon.settle()
    return span


def counts(span):
    return span.table("fs.async", "count", ["op", "io"])


@pytest.mark.guest
@pytest.mark.parametrize("kind", ["ext4", "xfs"])
def test_direct_requests_are_counted_exactly(hooked, shared_fs, cgroup, kind):
    mount = shared_fs(kind)
    hooked.wait_monitored(mount)
    span = Span(hooked, **mount.where, cgroup=cgroup.path)
    ring = run_workload(mount.new_folder(), "uring_write:13:8192", "uring_read:37:4096",
                        "pread:5:4096", direct=True, threads=2, cgroup=cgroup)
    aio = run_workload(mount.new_folder(), "aio_write:11:8192", "aio_read:31:4096", direct=True,
                       threads=2, cgroup=cgroup)
    hooked.settle()
    expected = {(ring.name, "write"): 26, (ring.name, "read"): 74}
    if sees_libaio(hooked):
        expected |= {(aio.name, "write"): 22, (aio.name, "read"): 62}
    assert span.table("fs.async", "count", ["app", "op"], io="direct") == expected
    assert span.table("fs.async_bytes", "sum", ["app", "op"]) == {
        key: count * (8192 if key[1] == "write" else 4096) for key, count in expected.items()}
    gaps = span.query("fs.async")["unmeasured"]
    assert bool(gaps) == (hooked.hooks == "syscall")
    assert all(gap["partial"] and "libaio" in gap["reason"] for gap in gaps)


@pytest.mark.guest
def test_buffered_libaio_and_its_fsync_take_function_hooks(hooked, shared_fs):
    span = play(hooked, "aio", new_file(shared_fs()), 7)
    assert counts(span) == ({} if hooked.hooks == "syscall" else {
        ("read", "uncached"): 7, ("read", "cached"): 7, ("write", "buffered"): 7,
        ("write", "sync"): 7, ("fsync", ""): 7})
    # Had the refused requests been kept, each next one at their address would have been a loss.
    assert hooked.hooks == "syscall" or span.query("fs.async")["lost"] == 0


@pytest.mark.guest
@pytest.mark.every_kernel
def test_a_ring_counts_each_kind_of_request_once(daemon, shared_fs):
    """Uncached reads and buffered writes are tried more than once."""
    span = play(daemon, "ring", new_file(shared_fs()), 7)
    assert counts(span) == {("read", "uncached"): 7, ("read", "cached"): 14,
                            ("write", "buffered"): 7, ("write", "sync"): 7, ("fsync", ""): 7}
    assert span.table("fs.async_bytes", "sum", "op") == {"read": 21 * 4096, "write": 14 * 4096}


@pytest.mark.guest
def test_failed_requests_are_counted_and_are_a_finding(hooked, new_fs):
    mount = new_fs("ext4", size_mib=16)
    path = mount / "empty"
    path.touch()
    with open(mount / "filler", "wb", buffering=0) as filler:
        for size in (MIB, 1024):
            with pytest.raises(OSError, match="No space"):
                while True:
                    os.posix_fallocate(filler.fileno(), os.fstat(filler.fileno()).st_size, size)
    hooked.wait_monitored(mount)
    span = play(hooked, "no_room", path, 7)
    failed = 14 if sees_libaio(hooked) else 7
    assert span.table("fs.async_errors", "sum", ["op", "error"]) == {("write", "ENOSPC"): failed}
    [finding] = hooked.call("why", where={**mount.where, **span.where})["findings"]
    errors = finding["errors"]
    assert {(one["error"], one["app"]) for one in errors} == {("ENOSPC", span.where["app"])}
    assert [one["count"] for one in errors if one["metric"] == "fs.async_errors"] == [failed]


@pytest.mark.guest
def test_pipes_sockets_timeouts_and_an_idle_ring_add_nothing(daemon, shared_fs, cleanup):
    path, span = new_file(shared_fs()), Span(daemon, app=unique("req"))
    idler = cleanup(Resource()).spawn(*requests(span.where["app"], "idle", path, 7),
                                      stdin=subprocess.PIPE, stdout=subprocess.PIPE)
    assert idler.stdout.readline() == b"ready\n"
    for _ in range(3):
        daemon.settle()
    assert daemon.call("stuck", where=span.where)["calls"] == []
    idler.communicate()
    daemon.settle()
    assert idler.returncode == 0 and counts(span) == {}


@pytest.mark.guest
@pytest.mark.parametrize("scene, seen", [("silent", 0), ("overflow", 8)])
def test_completions_that_miss_the_tracepoint_are_lost_and_never_stuck(daemon, shared_fs, cleanup,
                                                                       scene, seen):
    path, span = new_file(shared_fs()), Span(daemon, app=unique("req"))
    player = cleanup(Resource()).spawn(*requests(span.where["app"], scene, path, 19),
                                       stdin=subprocess.PIPE, stdout=subprocess.PIPE)
    assert player.stdout.readline() == b"ready\n"
    wait_for(lambda: span.query("fs.async")["lost"] >= 19 - seen, "the requests to expire")
    assert span.row("fs.async")["count"] == seen
    assert daemon.call("stuck", where=span.where, window=60)["calls"] == []
    player.communicate()


@pytest.mark.guest
def test_a_request_that_does_not_complete_is_stuck(hooked, new_fs, cleanup):
    disk = cleanup(SlowDisk(32))
    mount = new_fs("ext4", disk=disk)
    path, players = new_file(mount), cleanup(Resource())
    calls = {"ring_direct": "io_uring_enter"} | (
        {"aio_direct": "io_submit"} if sees_libaio(hooked) else {})
    span = Span(hooked, **mount.where, app=unique("req"))

    def stuck():
        return [call for call in hooked.call("stuck", where=span.where)["calls"]
                if call["kind"] == "async"]
    disk.hold()
    try:
        started = time.monotonic_ns()
        pids = {players.spawn(*requests(span.where["app"], scene, path, 3)).pid: call
                for scene, call in calls.items()}
        wait_for(lambda: len(stuck()) == 3 * len(calls), "the requests to be stuck")
        for call in stuck():
            assert (call["op"], call["io"], call["path"], call["call"]) == (
                "read", "direct", str(path), pids[call["pid"]])
    finally:
        disk.release()
    wait_for(lambda: span.row("fs.async")["count"] == 3 * len(calls), "the requests to complete")
    assert 1000 * MS <= span.row("fs.async")["mean"] <= time.monotonic_ns() - started
    hooked.settle()
    assert stuck() == []


@pytest.mark.guest
def test_latency_is_what_fio_finds(hooked, new_fs, cleanup):
    disk = cleanup(SlowDisk(32))
    mount = new_fs("ext4", disk=disk)
    path, span = new_file(mount), Span(hooked, **mount.where, op="read")
    disk.set_delay(200)
    for engine in ["io_uring"] + ["libaio"] * sees_libaio(hooked):
        output = run("fio", "--name=reads", f"--filename={path}", f"--ioengine={engine}",
                     "--direct=1", "--rw=randread", "--bs=4k", "--io_size=32k", "--iodepth=2",
                     "--thread", "--output-format=json").stdout
        read = json.loads(output[output.index("{"):])["jobs"][0]["read"]
        cursor = hooked.mark()
        row = span.row("fs.async")
        assert row["count"] == read["total_ios"] == 8
        assert row["mean"] == pytest.approx(read["clat_ns"]["mean"], rel=0.1), engine
        span.cursor = cursor


def test_it_needs_no_fs_collector_and_honours_the_settings(start_daemon, shared_fs):
    daemon = start_daemon("--disable", "all", "--enable", "async",
                          config="[async]\nattribution = off\n[filesystems]\nxfs = off\n")
    wanted, unwanted = shared_fs("ext4"), shared_fs("xfs")
    paths, span = [new_file(wanted), new_file(unwanted)], Span(daemon)
    for path in paths:
        run(*requests("any", "ring_direct", path, 7))
    daemon.settle()
    found = span.table("fs.async", "count", ["mount", "app"])
    assert found[str(wanted), ""] == 7 and (str(unwanted), "") not in found
    assert "[filesystems]" in why_not(daemon, "fs.async", **unwanted.where)
