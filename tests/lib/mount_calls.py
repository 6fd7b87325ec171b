# SPDX-License-Identifier: MIT
"""The mount system calls themselves: mount(8) chooses its own API, and is too slow for a burst."""
import ctypes
import os

_libc = ctypes.CDLL(None, use_errno=True)
_MOVE_MOUNT, _FSOPEN, _FSCONFIG, _FSMOUNT = 429, 430, 431, 432
_SET_STRING, _CREATE, _FROM_DESCRIPTOR, _AT_FDCWD = 1, 6, 4, -100
BIND, MOVE = 4096, 8192


def _checked(result):
    if result < 0:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
    return result


def mount_by_old_api(source, path, fstype="", flags=0):
    _checked(_libc.mount(os.fsencode(source), os.fsencode(path), fstype.encode(),
                         ctypes.c_ulong(flags), None))


def mount_by_new_api(source, path, fstype):
    context = _checked(_libc.syscall(_FSOPEN, fstype.encode(), 0))
    _checked(_libc.syscall(_FSCONFIG, context, _SET_STRING, b"source", os.fsencode(source), 0))
    _checked(_libc.syscall(_FSCONFIG, context, _CREATE, None, None, 0))
    tree = _checked(_libc.syscall(_FSMOUNT, context, 0, 0))
    _checked(_libc.syscall(_MOVE_MOUNT, tree, b"", _AT_FDCWD, os.fsencode(path), _FROM_DESCRIPTOR))
    os.close(tree)
    os.close(context)


def unmount(path):
    _checked(_libc.umount(os.fsencode(path)))
