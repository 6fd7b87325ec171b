# SPDX-License-Identifier: MIT
"""Mounts by the thousand, where no other daemon on the machine has to follow them."""
import contextlib
import ctypes
import os

from lib.mount_calls import BIND, mount_by_old_api
from lib.system import new_folder, scratch

_CLONE_NEWNS, _RECURSIVE, _PRIVATE, _DETACH = 0x20000, 0x4000, 0x40000, 2
_libc = ctypes.CDLL(None, use_errno=True)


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
        assert _libc.unshare(_CLONE_NEWNS) == 0, os.strerror(ctypes.get_errno())
        try:
            mount_by_old_api("none", "/", flags=_RECURSIVE | _PRIVATE)
            _let_go_of_other_runs()
            yield
        finally:
            assert _libc.setns(before.fileno(), _CLONE_NEWNS) == 0, os.strerror(ctypes.get_errno())
            os.chdir(folder)


def bind_many(source, count):
    """Returns the new mount points."""
    points = [new_folder() for _ in range(count)]
    for point in points:
        mount_by_old_api(source, point, flags=BIND)
    return points
