# SPDX-License-Identifier: MIT
"""The operations beside the common ones are counted exactly, or said not to be."""
import contextlib
import ctypes
import mmap
import os
import platform
import socket
from pathlib import Path

import pytest

from lib.actor import act, libc

PAGE = mmap.PAGESIZE
KINDS = [pytest.param("ext4", marks=[pytest.mark.guest, pytest.mark.every_kernel]),
         *(pytest.param(kind, marks=pytest.mark.guest) for kind in ("xfs", "btrfs", "fuse")),
         pytest.param("nfs3", marks=pytest.mark.guest_only(kernel="6.1")),
         pytest.param("nfs4", marks=pytest.mark.guest_only(kernel="6.12")),
         pytest.param("f2fs", marks=[pytest.mark.guest_only, pytest.mark.long])]
WITH_SERVER = ("fuse", "nfs3", "nfs4")
# What the syscall method must see of calls that take a path.
BY_TRACEPOINT = {"ext4": {"mkdir"}, "xfs": {"mkdir", "rmdir"}, "nfs3": {"mkdir", "rmdir"},
                 "nfs4": {"mkdir", "rmdir"}}
SYNC_FILE_RANGE_WRITE = 2
GETDENTS64 = {"x86_64": 217, "aarch64": 61}[platform.machine()]


def cold_file(path, pages):
    """Opens a new file, of which no page is cached."""
    descriptor = os.open(path, os.O_RDWR | os.O_CREAT)
    os.write(descriptor, b"x" * PAGE * pages)
    os.fsync(descriptor)
    os.posix_fadvise(descriptor, 0, 0, os.POSIX_FADV_DONTNEED)
    return descriptor


def cold_mapping(path, pages):
    mapping = mmap.mmap(cold_file(path, pages), 0)
    mapping.madvise(mmap.MADV_RANDOM)
    return mapping


def work_by_descriptor(folder):
    def action(directory, file):
        entries = ctypes.create_string_buffer(PAGE)
        for _ in range(3):
            assert libc.syscall(GETDENTS64, directory, entries, PAGE) >= 0
        for mode in range(5):
            os.fchmod(file, 0o600 + mode)
        for size in range(7):
            os.ftruncate(file, size)
        for size in range(11):
            # NFS v3 cannot, and that answer is no error.
            libc.fallocate(file, 0, ctypes.c_long(0), ctypes.c_long(PAGE + size))
        for _ in range(2):
            assert not libc.syncfs(file)
            assert not libc.sync_file_range(file, ctypes.c_long(0), ctypes.c_long(0),
                                            SYNC_FILE_RANGE_WRITE)

    return act(action, lambda: (os.open(folder, os.O_RDONLY), cold_file(folder / "file", 1)))


def work_by_path(folder):
    def action():
        for index in range(5):
            os.mkdir(folder / f"folder{index}")
        with contextlib.suppress(FileExistsError):
            os.mkdir(folder / "folder0")
        for index in range(3):
            os.rmdir(folder / f"folder{index}")
        os.mknod(folder / "plain")
        os.mkfifo(folder / "pipe")
        os.symlink("plain", folder / "soft")
        os.link(folder / "plain", folder / "hard")
        for mode in range(7):
            os.chmod(folder / "plain", 0o600 + mode)
        for size in range(2):
            os.truncate(folder / "plain", size)

    return act(action)


def work_on_missing_names(folder):
    def action():
        for index in range(7):
            assert not os.access(folder / f"missing{index}", os.F_OK)
        for index in range(6):
            with pytest.raises(FileNotFoundError):
                os.open(folder / f"absent{index}", os.O_RDONLY)

    # Relative to the folder, so that no name on the way to it can have expired.
    home, folder = folder, type(folder)(".")
    return act(action, lambda: os.chdir(home) or ())


def work_on_a_mapping(folder):
    def action(mapping):
        for page in range(0, 17 * 32, 32):
            assert mapping[page * PAGE] == ord("x")
        for page in range(0, 2 * 32, 32):
            mapping[page * PAGE] = 0

    return act(action, lambda: [cold_mapping(folder / "mapped", 17 * 32)])


def work_at_closing(folder, with_deleted):
    def setup():
        files = [os.open(folder / f"closed{index}", os.O_RDWR | os.O_CREAT) for index in range(8)]
        for index in range(3 if with_deleted else 0):
            os.unlink(folder / f"closed{index}")
        return files

    return act(lambda *files: [os.close(file) for file in files], setup)


def allow_dirty_pages(fs):
    """FUSE may be allowed none. A page is then written out at once, and its store faults again."""
    device = os.stat(fs.path).st_dev
    Path(f"/sys/class/bdi/{os.major(device)}:{os.minor(device)}/min_ratio").write_text("1")


def counts(daemon, fs, actor, by="op"):
    return daemon.table("fs.other_latency", "count", by, where={**fs.where, "app": actor.name})


@pytest.mark.guest_only
def test_a_major_fault_is_uncached_even_if_it_did_not_sleep(daemon, shared_fs):
    fs = shared_fs("ext4")
    daemon.wait_monitored(fs)
    hole = fs.new_folder() / "hole"

    def map_a_hole():
        file = os.open(hole, os.O_RDWR | os.O_CREAT)
        os.ftruncate(file, 17 * 32 * PAGE)
        mapping = mmap.mmap(file, 0)
        mapping.madvise(mmap.MADV_RANDOM)
        return [mapping]

    actor = act(lambda mapping: mapping[::32 * PAGE], map_a_hole)
    daemon.settle()
    assert counts(daemon, fs, actor, ["op", "io"]) == {("fault", "uncached"): 17}


@pytest.mark.parametrize("kind", KINDS)
def test_each_operation_is_counted_exactly(hooked, shared_fs, new_fs, kind):
    fs = shared_fs(kind) if kind in ("ext4", "xfs", "btrfs") else new_fs(kind)
    if kind == "fuse":
        allow_dirty_pages(fs)
    hooked.wait_monitored(fs)
    has_server, mark = kind in WITH_SERVER, hooked.mark()
    actors = [work(fs.new_folder()) for work in (work_by_descriptor, work_by_path,
                                                 work_on_missing_names, work_on_a_mapping)]
    actors.append(work_at_closing(fs.new_folder(), with_deleted=not has_server))
    hooked.settle()
    by_descriptor, by_path, missing, mapped, closing = (counts(hooked, fs, one) for one in actors)
    answer = hooked.query("fs.other_latency", where=fs.where, after=mark)
    gaps = {gap["labels"].get("op"): gap["partial"] for gap in answer["unmeasured"]}
    made_by_path = {"mkdir": 5, "rmdir": 3, "create": 4, "setattr": 7, "truncate": 2}

    assert by_descriptor == {"readdir": 3, "setattr": 5, "truncate": 7, "fallocate": 11, "sync": 4}
    assert closing == ({} if gaps.get("close") is False else {"close": 8 if has_server else 3})
    if hooked.hooks == "syscall":
        seen = BY_TRACEPOINT.get(kind, set())
        assert by_path == {op: made_by_path[op] for op in seen}
        assert (missing, mapped) == ({}, {})
        assert gaps.keys() == {*made_by_path, "lookup", "fault", "sync", "close"} - seen
    else:
        assert not gaps
        # How often a new name is looked up is the filesystem's own affair.
        assert {**by_path, "lookup": 0} == {**made_by_path, "lookup": 0}
        assert missing == {"lookup": 13}
        assert counts(hooked, fs, actors[3], ["op", "io"]) == {
            ("fault", "uncached"): 17, ("fault", "cached"): 2}
    where = {**fs.where, "app": [one.name for one in actors]}
    assert hooked.row("fs.other_errors", where=where)["sum"] == 0
    assert hooked.calls(**where) == {}
    assert hooked.table("fs.other_time", "sum", "op", where=where) == \
        hooked.table("fs.other_latency", "sum", "op", where=where)


@pytest.mark.guest
def test_a_failure_is_an_error_of_its_own_metric(hooked, new_fs):
    fs = new_fs("ext4", size_mib=16)
    hooked.wait_monitored(fs)
    actor = act(lambda file: libc.fallocate(file, 0, ctypes.c_long(0), ctypes.c_long(1 << 30)),
                lambda: [cold_file(fs / "file", 1)])
    hooked.settle()
    where = {"app": actor.name}
    assert hooked.table("fs.other_errors", "sum", ["op", "error"], where=where) == {
        ("fallocate", "ENOSPC"): 1}
    assert hooked.row("fs.errors", where=where)["sum"] == 0


@pytest.mark.guest
def test_a_call_inside_another_belongs_to_the_outer_one(hooked, shared_fs):
    fs = shared_fs()
    hooked.wait_monitored(fs)
    folder = fs.new_folder()

    def setup():
        os.close(cold_file(folder / "doomed", 1))
        return cold_file(folder / "copy", 1), cold_mapping(folder / "mapped", 1)

    def action(copy, mapping):
        os.write(copy, mapping)
        os.unlink(folder / "doomed")
        os.open(folder / "new", os.O_CREAT | os.O_WRONLY)

    actor = act(action, setup)
    hooked.settle()
    assert hooked.calls(**fs.where, app=actor.name) == {"write": 1, "unlink": 1, "open": 1}
    # With function hooks an open starts once its file exists.
    assert counts(hooked, fs, actor) == (
        {} if hooked.hooks == "syscall" else {"lookup": 1, "create": 1})


@pytest.mark.guest
def test_data_that_is_spliced_is_read(hooked, shared_fs):
    fs = shared_fs()
    hooked.wait_monitored(fs)
    folder = fs.new_folder()

    def send(file, near, far, pipe):
        for page in range(5):
            assert os.sendfile(near.fileno(), file, page * PAGE, 1009) == 1009
        for page in range(3):
            assert os.splice(file, pipe, 2003, offset_src=page * PAGE) == 2003

    sender = act(send, lambda: (cold_file(folder / "sent", 8), *socket.socketpair(), os.pipe()[1]))
    copier = act(lambda source, copy: os.copy_file_range(source, copy, 3001, 1, 0),
                 lambda: (cold_file(folder / "source", 1), cold_file(folder / "copy", 1)))
    hooked.settle()
    assert hooked.calls(**fs.where, app=sender.name) == {"read": 8}
    assert hooked.row("fs.bytes", where={**fs.where, "app": sender.name})["sum"] == \
        5 * 1009 + 3 * 2003
    assert hooked.table("fs.bytes", "sum", "op", where={**fs.where, "app": copier.name}) == (
        {} if hooked.hooks == "syscall" else {"read": 3001, "write": 3001})
