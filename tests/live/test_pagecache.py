# SPDX-License-Identifier: MIT
"""The pagecache collector: known files, cold and warm."""
import contextlib
import ctypes
import mmap
import os
import resource
from pathlib import Path

import pytest

from lib.daemon import Daemon
from lib.disks import MIB
from lib.layers import Span, enabled, opened, why_not
from lib.place import IN_GUEST, KERNEL
from lib.system import wait_for
from lib.workload import run_workload

LIBC = ctypes.CDLL(None)


@pytest.fixture(scope="module", params=["auto", "syscall"] if IN_GUEST else ["auto"])
def cache(request, daemon):
    if request.param == "auto":
        with enabled(daemon, "pagecache"):
            yield daemon
    else:
        with Daemon("--enable", "pagecache", "--disable", "fs,ext4,xfs,block,sched",
                    hooks="syscall") as without_function_hooks:
            yield without_function_hooks


def write_file(descriptor, mebibytes):
    for _ in range(mebibytes):
        # From untouched memory the copy would fall short, and its pages be filled again.
        os.write(descriptor, b"x" * MIB)
    os.fsync(descriptor)


def read_file(descriptor, mebibytes):
    for number in range(mebibytes):
        assert len(os.pread(descriptor, MIB, number * MIB)) == MIB


def forget(descriptor):
    os.posix_fadvise(descriptor, 0, 0, os.POSIX_FADV_DONTNEED)


def filled(span, **contexts):
    span.daemon.settle()
    span.assert_counts("pagecache.filled", "sum", "context", contexts)


def bytes_fetched():
    """What this thread has asked disks for, by the kernel's account."""
    return int(Path("/proc/thread-self/io").read_text().partition("read_bytes:")[2].split()[0])


def read_cold_and_keep(cache, mount, size, cleanup):
    """The span and the descriptor of a file that was written, dropped and read, or None.

    A host may reclaim clean pages at any time (DAMON does). Locked ones stay; if some went before
    that, the kernel's count of fetched bytes tells.
    """
    descriptor = cleanup(opened(mount, os.O_RDWR | os.O_TMPFILE))
    span = Span(cache, **mount.where)
    write_file(descriptor, size)
    forget(descriptor)
    mapped = cleanup(mmap.mmap(descriptor, 0))
    before = bytes_fetched()
    read_file(descriptor, size)
    address = ctypes.addressof(ctypes.c_char.from_buffer(mapped))
    assert LIBC.mlock(ctypes.c_void_p(address), ctypes.c_size_t(len(mapped))) == 0
    return (span, descriptor) if bytes_fetched() - before == size * MIB else None


# XFS uses large folios on every kernel that is tested, and ext4 does not in the guests.
@pytest.mark.guest
@pytest.mark.parametrize("kind, size", [("xfs", 64), ("ext4", 8 if IN_GUEST else 64)])
def test_a_cold_file_is_filled_once(cache, shared_fs, cleanup, kind, size):
    attempt = cleanup(contextlib.ExitStack())

    def undisturbed():
        attempt.close()
        return read_cold_and_keep(cache, shared_fs(kind), size, attempt.enter_context)

    span, descriptor = wait_for(undisturbed, "a read that the host leaves alone")
    filled(span, write=size * MIB, read=size * MIB)
    assert span.row("pagecache.miss_ratio")["value"] == 1
    # Reclaim may have taken other files' pages too.
    evicted = span.row("pagecache.evicted")["sum"]
    assert evicted == size * MIB if IN_GUEST else evicted >= size * MIB

    read_file(descriptor, size)
    filled(span, write=size * MIB, read=size * MIB)
    assert span.row("pagecache.reads")["sum"] == 2 * size
    assert span.row("pagecache.read_bytes")["sum"] == 2 * size * MIB
    assert span.row("pagecache.miss_ratio")["value"] == 0.5


@pytest.mark.guest
def test_a_filesystems_own_tables_are_not_file_data(cache, new_fs):
    """ext4 keeps its map of free blocks in the page cache, and loads it when first needed."""
    mount = new_fs("ext4", size_mib=32, options="no_prefetch_block_bitmaps")
    span = Span(cache, **mount.where)
    with opened(mount / "file") as descriptor:
        write_file(descriptor, 2)
        forget(descriptor)
    filled(span, write=2 * MIB)
    mount.unmount()
    cache.settle()
    span.assert_counts("pagecache.evicted", "sum", "fstype", {"ext4": 2 * MIB})


@pytest.mark.guest
@pytest.mark.every_kernel
def test_faults_and_advice_have_their_own_contexts(cache, shared_fs):
    mount = shared_fs("ext4")
    with opened(mount.new_folder() / "file") as descriptor:
        write_file(descriptor, 2)
        forget(descriptor)
        span = Span(cache, **mount.where)
        with mmap.mmap(descriptor, 0, prot=mmap.PROT_READ) as mapped:
            mapped.madvise(mmap.MADV_RANDOM)
            before = resource.getrusage(resource.RUSAGE_THREAD).ru_majflt
            for page in range(37):
                assert mapped[page * 2 * mmap.PAGESIZE] == ord("x")
            assert resource.getrusage(resource.RUSAGE_THREAD).ru_majflt - before >= 37
        os.posix_fadvise(descriptor, MIB, 65536, os.POSIX_FADV_WILLNEED)
        filled(span, fault=37 * mmap.PAGESIZE, other=65536)
    assert span.row("pagecache.miss_ratio")["value"] is None
    if KERNEL == "6.1" and cache.hooks == "syscall":
        assert "function hooks" in why_not(cache, "pagecache.faults", **mount.where)
    else:
        span.assert_counts("pagecache.faults", "sum", "mount", {str(mount): 37})


@pytest.mark.guest
def test_reads_belong_to_their_app_and_direct_ones_are_left_out(cache, shared_fs):
    mount = shared_fs("ext4")
    span = Span(cache, **mount.where)
    warm = run_workload(mount.new_folder(), "pread:23:4096")
    run_workload(mount.new_folder(), "pread:19:4096", direct=True)
    cache.settle()
    span.assert_counts("pagecache.reads", "sum", "app", {warm.name: 23})
    assert span.row("pagecache.miss_ratio", app=warm.name)["value"] == 0
    is_partial = bool(span.query("pagecache.reads")["unmeasured"])
    assert is_partial == (cache.collector("pagecache")["hooks"] != "fentry")


@pytest.mark.guest_only
def test_a_copy_inside_the_kernel_reads_and_writes(cache, shared_fs):
    mount = shared_fs("ext4")
    folder = mount.new_folder()
    with opened(folder / "source") as source, opened(folder / "copy") as copy:
        write_file(source, 1)
        forget(source)
        span = Span(cache, **mount.where)
        assert os.sendfile(copy, source, 0, MIB) == MIB
        cache.settle()
    found = span.table("pagecache.filled", "sum", "context")
    assert sum(found.values()) == 2 * MIB
    if cache.hooks != "syscall":
        assert found["read"] == span.row("pagecache.read_bytes")["sum"] == MIB


@pytest.mark.guest_only(boot="zfs")
def test_the_miss_ratio_does_not_apply_to_zfs(daemon, shared_fs):
    mount = shared_fs("zfs")
    daemon.wait_monitored(mount)
    with enabled(daemon, "pagecache"):
        assert "ARC" in why_not(daemon, "pagecache.miss_ratio", **mount.where)
