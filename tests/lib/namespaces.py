# SPDX-License-Identifier: MIT
"""Mount namespaces that hide a test's mounts from the machine, and hold none of another run."""
import contextlib
import ctypes
import fcntl
import os

from lib.mount_calls import BIND, mount_by_old_api
from lib.system import new_folder, scratch

_CLONE_NEWNS, _RECURSIVE, _PRIVATE, _DETACH = 0x20000, 0x4000, 0x40000, 2
_libc = ctypes.CDLL(None, use_errno=True)


@contextlib.contextmanager
def _lock_of_all_runs(kind):
    descriptor = os.open(scratch().parent, os.O_RDONLY)
    try:
        fcntl.flock(descriptor, kind)
        yield
    finally:
        fcntl.flock(descriptor, fcntl.LOCK_UN)
        os.close(descriptor)


def no_copies_elsewhere():
    """Within it, an unmount is not outlasted by a namespace that another run has just made."""
    return _lock_of_all_runs(fcntl.LOCK_SH)


def _let_go_of_other_runs():
    """The namespace's copies would keep their filesystems alive after they unmount them."""
    for folder in set(scratch().parent.glob("iolens-test-*")) - {scratch()}:
        _libc.umount2(os.fsencode(folder), _DETACH)


@contextlib.contextmanager
def private_mounts():
    """This thread and what it starts get a mount namespace. Its mounts end with their last user."""
    folder = os.getcwd()
    scratch()
    with open("/proc/thread-self/ns/mnt") as before:
        try:
            with _lock_of_all_runs(fcntl.LOCK_EX):
                assert _libc.unshare(_CLONE_NEWNS) == 0, os.strerror(ctypes.get_errno())
                mount_by_old_api("none", "/", flags=_RECURSIVE | _PRIVATE)
                _let_go_of_other_runs()
            yield
        finally:
            assert _libc.setns(before.fileno(), _CLONE_NEWNS) == 0, os.strerror(ctypes.get_errno())
            os.chdir(folder)


@contextlib.contextmanager
def replaced(path, stand_in):
    """What is started within it finds `stand_in` at `path`."""
    with private_mounts():
        mount_by_old_api(stand_in, path, flags=BIND)
        yield


def bind_many(source, count):
    """Returns the new mount points."""
    points = [new_folder() for _ in range(count)]
    for point in points:
        mount_by_old_api(source, point, flags=BIND)
    return points
