# SPDX-License-Identifier: MIT
"""The books balance: iolens has all the time that a task was blocked, and has it once."""
import contextlib
import mmap
import os
import socket
import tarfile

import pytest

from lib.blocked import SleepTrace, Task, blocked_by_cause, libc, program
from lib.filesystems import Mount
from lib.place import IN_GUEST
from lib.system import run

KIB, MIB = 1 << 10, 1 << 20
# Under emulation, the hooks of four daemons make each switch take milliseconds.
DELAY_MS = 100 if IN_GUEST else 30
# The hooks of the daemons that attached later run inside a sleep, as an earlier one times it. That
# shows in the hundreds of brief sleeps that load a program from a guest's root.
HOOK_NS = 100_000 if IN_GUEST else 0


def write_cold(path, size):
    with open(path, "wb") as file:
        file.write(b"x" * size)
        file.flush()
        os.fsync(file.fileno())
        os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)
    return path


def make_tree(top, folders=24):
    for number in range(folders):
        (top / f"d{number}").mkdir(parents=True)
        (top / f"d{number}" / "file").write_text(f"{number}\n" * 500)
    return top


def mapped_reads(fs, folder, stack):
    path = write_cold(folder / "index", 4 * MIB)

    def work():
        mapping = mmap.mmap(os.open(path, os.O_RDONLY), 0, prot=mmap.PROT_READ)
        mapping.madvise(mmap.MADV_RANDOM)
        return [mapping[offset] for offset in range(0, len(mapping), 128 * KIB)]
    return work


def cold_sendfile(fs, folder, stack):
    path = write_cold(folder / "segment", 4 * MIB)

    def work():
        source, (near, far) = os.open(path, os.O_RDONLY), socket.socketpair()
        os.posix_fadvise(source, 0, 0, os.POSIX_FADV_RANDOM)
        for offset in range(0, 4 * MIB, 128 * KIB):
            far.recv(os.sendfile(near.fileno(), source, offset, 4 * KIB))
    return work


def syncfs(fs, folder, stack):
    def work():
        make_tree(folder)
        assert libc.syncfs(os.open(folder, os.O_RDONLY)) == 0
    return work


def copy_up(fs, folder, stack):
    for layer in ("lower", "upper", "work"):
        (folder / layer).mkdir()
    write_cold(folder / "lower/db", 32 * KIB)
    layers = f"lowerdir={folder}/lower,upperdir={folder}/upper,workdir={folder}/work"
    top = stack.enter_context(Mount("overlay", "overlay", options=layers).mount())
    return lambda: os.open(top / "db", os.O_RDWR)


def missing_names(fs, folder, stack):
    """Opens that fail, and `stat`: without function hooks no timed call has these."""
    make_tree(folder)
    fs.remount()

    def work():
        for number in range(0, 24, 2):
            os.stat(folder / f"d{number}" / "file")
            with pytest.raises(FileNotFoundError):
                os.open(folder / f"d{number + 1}" / "absent", os.O_RDONLY)
    return work


def du(fs, folder, stack):
    make_tree(folder)
    fs.remount()
    return program("du", "-s", ".", folder=folder)


def remove_tree(fs, folder, stack):
    make_tree(folder / "tree")
    fs.remount()
    return program("rm", "-r", "tree", folder=folder)


def untar(fs, folder, stack):
    with tarfile.open(folder / "tree.tar", "w") as archive:
        archive.add(make_tree(folder / "tree"), "copy")
    fs.remount()
    return program("tar", "xf", "tree.tar", folder=folder)


def git_clone(fs, folder, stack):
    make_tree(folder / "origin", 8)
    git = ["git", "-C", folder / "origin", "-c", "user.name=a", "-c", "user.email=a@example.org"]
    for command in (["init"], ["add", "."], ["commit", "-m", "All"]):
        run(*git, *command)
    fs.remount()
    return program("git", "clone", "--quiet", "--no-local", "origin", "copy", folder=folder)


def sqlite_load(fs, folder, stack):
    rows = "insert into t values (randomblob(9000));" * 3
    return program("sqlite3", "db", f"create table t (b); {rows}", folder=folder)


def fio(engine, direct):
    def prepare(fs, folder, stack):
        return program("fio", "--name=job", "--size=128k", "--thread", f"--ioengine={engine}",
                       f"--direct={direct}", "--rw=randrw", "--number_ios=24", "--end_fsync=1",
                       folder=folder)
    prepare.__name__ = f"fio_{engine}_{'direct' if direct else 'buffered'}"
    return prepare


QUICK = [mapped_reads, cold_sendfile, copy_up, missing_names]
PROGRAMS = [syncfs, remove_tree, du, untar, git_clone, sqlite_load, fio("psync", 1), fio("mmap", 0),
            *(fio(engine, direct) for engine in ("libaio", "io_uring") for direct in (0, 1))]
# Emulation is slow to run whole programs.
CASES = [*(pytest.param(case, marks=pytest.mark.guest) for case in QUICK),
         *(pytest.param(case, marks=pytest.mark.guest(long=True)) for case in PROGRAMS)]


@pytest.mark.parametrize("prepare", CASES)
def test_the_books_balance(everyone, slow_fs, cgroup, trace, cleanup, prepare):
    with contextlib.ExitStack() as stack:
        work = prepare(slow_fs, slow_fs.new_folder(), stack)
        task = stack.enter_context(Task(work, cgroup))
        workers = IN_GUEST and "io_uring" in prepare.__name__ and cleanup(SleepTrace())
        if workers:
            workers.follow_ring_workers()
        everyone.begin(slow_fs)
        slow_fs.disk.set_delay(DELAY_MS)
        trace.follow(task).go().finish()
        slow_fs.disk.set_delay(0)
    assert sum(trace.sleeps()) > 30e6
    is_program = work.__qualname__ == program(folder=None).__qualname__
    everyone.settle()
    for daemon in everyone:
        # Function hooks also time the fsync that an io_uring worker makes for the task.
        has_workers = workers and daemon.hooks in ("fentry", "kprobe")
        sleeps = trace.sleeps() + (workers.sleeps() if has_workers else [])
        blocked = sum(sleeps)
        causes = blocked_by_cause(daemon, task.family)
        placed = blocked_by_cause(daemon, {**task.family, **slow_fs.where})
        print(daemon.hooks, f"{causes.total() / blocked:.3f} of {blocked / 1e6:.0f} ms;",
              f"{placed.total() / blocked:.3f} on the mount;", dict(causes))
        others_hooks = (len(everyone) - 1 - everyone.index(daemon)) * HOOK_NS * len(sleeps)
        assert 0.9 * blocked <= causes.total() <= 1.1 * blocked + others_hooks
        assert placed["other"] < 0.05 * blocked
        # A program is also read from the machine's own filesystem, on which it may wait for long.
        if not is_program:
            assert placed.total() > 0.9 * blocked and causes["other"] < 0.05 * blocked
