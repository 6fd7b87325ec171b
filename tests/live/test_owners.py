# SPDX-License-Identifier: MIT
"""Who loads a disk: block.requests and block.bytes, against diskstats and io.stat."""
import mmap
import os
import sys
from pathlib import Path

import pytest

from lib.cgroups import ROOT
from lib.disks import DIRECT, MIB, FuseDisk, LoopDisk, diskstats, transfer, tune
from lib.filesystems import devnum
from lib.layers import Span, assert_short_only_by_hidden, increase, opened, sync, why_not
from lib.place import IN_GUEST
from lib.system import Resource, run, unique, wait_for
from lib.workload import Workload

UNKNOWN = "(unknown)"
OWNER = ["cgroup", "app", "origin"]


def inside(cgroup, *command):
    return ["sh", "-c", 'echo $$ > "$0" && exec "$@"', cgroup.folder / "cgroup.procs", *command]


def python_as(name, code):
    return [sys.executable, "-IS", "-c",
            f"import mmap, os; open('/proc/self/comm', 'w').write('{name}')\n{code}"]


def reads_at_once(name, disk, size, offsets):
    """A command that makes each direct read in a thread of its own."""
    return python_as(name, f"""
import threading
fd = os.open('{disk.device}', os.O_RDONLY | os.O_DIRECT)
for at in {offsets}:
    threading.Thread(target=os.preadv, args=(fd, [mmap.mmap(-1, {size})], at)).start()""")


def io_stat(cgroup, disk):
    lines = (line.split() for line in (cgroup.folder / "io.stat").read_text().splitlines())
    fields = next((line[1:] for line in lines if line[0] == devnum(disk.device)), [])
    counts = {name: int(value) for name, _, value in (field.partition("=") for field in fields)}
    return {op: counts[key] for op, key in
            [("read", "rbytes"), ("write", "wbytes"), ("discard", "dbytes")] if counts.get(key)}


def assert_owners(span, metric, by, expected, each=1):
    """Span.assert_requests, by several labels."""
    found = span.table(metric, "sum", by)
    assert found.keys() == expected.keys() and all(found[key] <= expected[key] for key in found)
    assert_short_only_by_hidden(sum(found.values()) / each, sum(expected.values()) / each,
                                span.query(metric))


@pytest.fixture
def controlled(cgroup):
    """A cgroup whose children have the io and memory controllers. Only guests have those."""
    for folder in ROOT, cgroup.folder:
        (folder / "cgroup.subtree_control").write_text("+io +memory")
    return cgroup


@pytest.mark.guest
def test_each_task_has_its_own_requests(daemon, new_fs, cgroup, cleanup):
    mount = new_fs("ext4", size_mib=64)
    # The files are adjacent, so one's last block could be merged with the other's first.
    tune(mount.disk, scheduler="mq-deadline", nomerges=2)
    groups = [cgroup.child(name) for name in "ab"]
    loads = [cleanup(Workload(mount.new_folder(), step, cgroup=group, direct=True))
             for step, group in zip(["pread:211:4096", "pread:101:8192"], groups)]
    sync(mount)
    span = Span(daemon, **mount.where, op="read", cgroup=cgroup.path + "/*")
    for load in loads:
        load.go()
    for load in loads:
        load.finish()
    daemon.settle()
    first, second = ((group.path, load.name, "task") for group, load in zip(groups, loads))
    assert_owners(span, "block.requests", OWNER, {first: 211, second: 101})
    assert_owners(span, "block.bytes", OWNER, {first: 211 * 4096, second: 101 * 8192}, each=8192)


def test_a_merged_request_is_shared_out_and_its_issuer_gets_nothing(daemon, cleanup):
    """Two programs read adjacent blocks while the disk's queue is full of a third's reads."""
    disk, loop, readers = cleanup(FuseDisk(64)), cleanup(Resource()), cleanup(Resource())
    loop.name = disk.name
    depth = int(Path(f"/sys/block/{disk.name}/mq/0/nr_tags").read_text())
    tune(loop, scheduler="mq-deadline", nr_requests=2 * depth, nomerges=0)
    span, names = Span(daemon, disk=disk.name, op="read"), [unique("read") for _ in range(3)]

    def read(name, size, offsets):
        return readers.spawn(*reads_at_once(name, disk, size, offsets))

    def is_in_preadv(process):
        return any("submit_bio_wait" in stack or "blkdev_direct_IO" in stack for stack in
                   (path.read_text() for path in Path(f"/proc/{process.pid}/task").glob("*/stack")))
    disk.hold()
    try:
        processes = [read(names[0], 4096, list(range(0, (depth + 2) * 65536, 65536)))]
        wait_for(lambda: daemon.row("block.inflight", where={"disk": disk.name},
                                    window=1)["value"] == depth, "a full queue")
        for name, size, offset in (names[1], 4096, 32 * MIB), (names[2], 8192, 32 * MIB + 4096):
            processes.append(read(name, size, [offset]))
            wait_for(lambda: is_in_preadv(processes[-1]), "the read to be queued")
    finally:
        disk.release()
    assert [process.wait() for process in processes] == [0, 0, 0]
    daemon.settle()
    assert_owners(span, "block.bytes", "app", dict(zip(names, [(depth + 2) * 4096, 4096, 8192])),
                  each=4096)
    assert_owners(span, "block.requests", "app", {names[0]: depth + 2, names[1]: 1})


def call_from_many_stacks(device, call, threads, times):
    """Such a call's bio is on its stack, and the kernel starts each at a random depth."""
    run(*python_as("crowd", f"""
import threading
fd, together = os.open('{device}', os.O_RDWR | os.O_DIRECT), threading.Barrier({threads})
page = mmap.mmap(-1, 4096)
def work():
    together.wait()
    for _ in range({times}):
        {call}
for _ in range({threads}):
    threading.Thread(target=work).start()"""))


@pytest.mark.parametrize("source", [
    pytest.param("flushes", marks=pytest.mark.alone),
    pytest.param("ram_disk", marks=[pytest.mark.guest_only, pytest.mark.long])])
def test_bios_that_became_no_request_push_out_no_owner(start_daemon, cleanup, source):
    daemon, disk, reads = start_daemon(), cleanup(FuseDisk(64)), 250
    tune(disk, scheduler="mq-deadline", nr_requests=512, nomerges=2)
    if source == "flushes":
        call_from_many_stacks(cleanup(LoopDisk(1)).device, "os.fsync(fd)", 1000, 40)
    else:
        run("modprobe", "brd", "rd_nr=1", "rd_size=1024")
        cleanup(Resource()).callback(run, "rmmod", "brd")
        call_from_many_stacks("/dev/ram0", "os.preadv(fd, [page], 0)", 1000, 40)
    span, name = Span(daemon, disk=disk.name, op="read"), unique("read")
    disk.hold()
    try:
        reader = cleanup(Resource()).spawn(
            *reads_at_once(name, disk, 4096, range(0, reads * 65536, 65536)))
        wait_for(lambda: len(os.listdir(f"/proc/{reader.pid}/task")) > reads, "all the readers")
    finally:
        disk.release()
    assert reader.wait() == 0
    daemon.settle()
    assert_owners(span, "block.requests", "app", {name: reads})


@pytest.mark.guest
@pytest.mark.parametrize("kind", ["ext4", "xfs"])
@pytest.mark.every_kernel
def test_write_back_and_the_journal_are_given_to_no_app(daemon, new_fs, kind):
    mount = new_fs(kind)
    with mount.frozen():
        span, (_, before) = Span(daemon, **mount.where), diskstats(mount.disk)
    (mount / "file").write_bytes(bytes(3 * MIB))
    with mount.frozen():
        daemon.settle()
        span.assert_requests("block.bytes", "sum", "op", increase(before, diskstats(mount.disk)[1]),
                             each=4 * MIB)
    written = span.table("block.bytes", "sum", ["origin", "app"], op="write")
    assert written["writeback", UNKNOWN] >= 3 * MIB
    assert written["journal", UNKNOWN] > 0
    assert {app for _, app in written} <= {UNKNOWN, "fsfreeze"}
    assert set(span.table("block.requests", "sum", OWNER, op="flush")) == {
        (UNKNOWN, UNKNOWN, "other")}


@pytest.mark.guest_only
def test_bytes_by_cgroup_equal_io_stat(daemon, new_fs, controlled):
    mount = new_fs("ext4", size_mib=64)
    dirtier, syncer, limited = (controlled.child(name) for name in ("dirty", "sync", "limit"))
    (limited.folder / "io.max").write_text(f"{devnum(mount.disk.device)} riops=50")
    span = Span(daemon, disk=mount.disk.name)
    for name, size in ("left", "3M"), ("synced", "2M"):
        run(*inside(dirtier, "dd", "if=/dev/zero", f"of={mount / name}", f"bs={size}", "count=1"))
    run(*inside(syncer, "sync", mount / "synced"))
    sync(mount)
    run(*inside(limited, "dd", f"if={mount / 'left'}", "of=/dev/null", "iflag=direct", "bs=4k",
                "count=37"))
    daemon.settle()
    for group in dirtier, syncer, limited:
        assert span.table("block.bytes", "sum", "op", cgroup=group.path) == io_stat(group,
                                                                                    mount.disk)
    assert span.table("block.bytes", "sum", OWNER, cgroup=dirtier.path, op="write") == {
        (dirtier.path, UNKNOWN, "writeback"): 5 * MIB}
    held_back = span.table("block.requests", "sum", ["origin", "app"], cgroup=limited.path)
    assert ("task", UNKNOWN) in held_back
    assert set(held_back) <= {("task", "dd"), ("task", UNKNOWN)}


@pytest.mark.guest
def test_the_discards_of_fstrim_are_its_own(daemon, new_fs):
    mount = new_fs("ext4", size_mib=64, mkfs=["-E", "nodiscard"])
    if IN_GUEST:
        # So that they are split. A loop device keeps this setting, and refuses its old value.
        Path(f"/sys/block/{mount.disk.name}/queue/discard_max_bytes").write_text(str(256 << 10))
    span, before = Span(daemon, **mount.where, op="discard"), diskstats(mount.disk)
    run("fstrim", mount)
    daemon.settle()
    for metric, old, new in zip(["block.requests", "block.bytes"], before, diskstats(mount.disk)):
        assert span.table(metric, "sum", ["app", "origin"]) == {
            ("fstrim", "task"): new["discard"] - old["discard"]}


@pytest.mark.guest
def test_the_directory_reads_of_du_are_its_own(daemon, new_fs, cleanup):
    mount = new_fs("ext4", size_mib=64)
    for number in range(300):
        (mount / f"{number % 3}/{number}").mkdir(parents=True)
    mount.remount()
    span, (counts, sizes) = Span(daemon, disk=mount.disk.name, op="read"), diskstats(mount.disk)
    scans = cleanup(Resource())
    for scan in [scans.spawn("du", "--summarize", mount / str(tree)) for tree in range(3)]:
        assert scan.wait() == 0
    daemon.settle()
    counts_after, sizes_after = diskstats(mount.disk)
    assert counts_after["read"] - counts["read"] >= 300
    assert span.table("block.bytes", "sum", "app")["du"] == pytest.approx(
        sizes_after["read"] - sizes["read"], rel=0.1)
    assert span.table("block.requests", "sum", "app")["du"] == pytest.approx(
        counts_after["read"] - counts["read"], rel=0.1)


@pytest.mark.guest_only
def test_a_thrashing_cgroup_owns_what_it_reads_again(daemon, new_fs, controlled):
    mount, group, name = new_fs("ext4", size_mib=64), controlled.child("tight"), unique("hog")
    run("dd", "if=/dev/zero", f"of={mount / 'text'}", "bs=1M", "count=24", "oflag=direct")
    (group.folder / "memory.max").write_text(str(16 * MIB))
    span = Span(daemon, disk=mount.disk.name, op="read")
    run(*inside(group, *python_as(name, f"""
text = mmap.mmap(os.open('{mount / "text"}', os.O_RDONLY), 0, prot=mmap.PROT_READ)
for at in 2 * list(range(0, len(text), 4096)):
    text[at]""")))
    daemon.settle()
    read = io_stat(group, mount.disk)["read"]
    assert read > 24 * MIB
    assert span.table("block.bytes", "sum", OWNER, cgroup=group.path) == {
        (group.path, name, "task"): read}
    assert span.row("block.bytes")["sum"] == pytest.approx(read, rel=0.1)


@pytest.mark.guest_only
def test_swap_is_charged_to_the_cgroup_whose_pages_move(daemon, cleanup, controlled):
    disk, group, name = cleanup(LoopDisk(32)), controlled.child("swap"), unique("swap")
    run("mkswap", disk.device)
    run("swapon", disk.device)
    cleanup(Resource()).callback(run, "swapoff", disk.device)
    span = Span(daemon, disk=disk.name, cgroup=group.path)
    run(*inside(group, *python_as(name, f"""
PAGE_OUT = 21
pages = mmap.mmap(-1, {2 * MIB}, flags=mmap.MAP_PRIVATE)
pages.write(b'x' * len(pages))
for turn in range(50):
    pages.madvise(PAGE_OUT)
    pages[::4096] if turn % 10 == 9 else __import__('time').sleep(0.02)""")))
    daemon.settle()
    moved = io_stat(group, disk)
    assert span.table("block.bytes", "sum", ["op", "origin", "app"]) == {
        ("write", "swap", UNKNOWN): moved["write"], ("read", "swap", name): moved["read"]}


def test_without_attribution_the_totals_stay_and_owners_are_refused(start_daemon, cleanup):
    daemon = start_daemon("--disable", "all", "--enable", "block",
                          config="[block]\nattribution = off\n")
    disk = cleanup(LoopDisk(16))
    span = Span(daemon, disk=disk.name, op="write")
    with opened(disk.device, DIRECT) as descriptor:
        transfer(os.pwritev, descriptor, mmap.PAGESIZE, 37)
    daemon.settle()
    assert_owners(span, "block.requests", OWNER, {("", "", ""): 37})
    for where in {"app": "dd"}, {"origin": "journal"}:
        assert "attribution is off" in why_not(daemon, "block.bytes", **where)
