# SPDX-License-Identifier: MIT
"""A fault is planted once, and a daemon for each hook method watches it."""
import contextlib
import time

import pytest

from lib.blocked import SleepTrace
from lib.daemon import Daemon
from lib.disks import FuseDisk
from lib.filesystems import mount_new
from lib.place import HOOK_METHODS
from lib.system import wait_for


class Watchers(list):
    def settle(self):
        before = [daemon.ticks() for daemon in self]
        wait_for(lambda: all(daemon.ticks() > ticks for daemon, ticks in zip(self, before)),
                 "a tick of each daemon")

    def begin(self, fs):
        """The time from which a test's window can start, with its set-up left out."""
        for daemon in self:
            if daemon.collector("fs")["state"] == "on":
                daemon.wait_monitored(fs)
            else:
                wait_for(lambda: daemon.filesystem(fs), f"{fs} to be known")
        self.settle()
        return time.time()


@pytest.fixture(scope="package")
def watchers(daemon):
    with contextlib.ExitStack() as stack:
        yield Watchers([daemon, *(stack.enter_context(Daemon(hooks=hooks))
                                  for hooks in HOOK_METHODS[1:])])


@pytest.fixture(scope="package")
def ext4_on_slow_disk():
    with FuseDisk() as disk, mount_new("ext4", disk=disk) as fs:
        yield fs


@pytest.fixture
def slow_fs(ext4_on_slow_disk):
    """ext4 on a disk that serves one request at a time, and starts without a delay."""
    yield ext4_on_slow_disk
    ext4_on_slow_disk.disk.set_delay(0)


@pytest.fixture(scope="package")
def light():
    """A daemon that times no call."""
    with Daemon("--disable", "fs") as daemon:
        yield daemon


@pytest.fixture
def everyone(watchers, light):
    return Watchers([*watchers, light])


@pytest.fixture(scope="package")
def trace():
    with SleepTrace() as own:
        yield own
