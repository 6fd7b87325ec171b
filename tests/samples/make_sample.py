# SPDX-License-Identifier: MIT
"""Makes a sample of the current format: 5 writes, 37 fsyncs, and a read that gets stuck.

    tests/guest/run --kernel 6.12 --results DIR tests/samples/make_sample.py

A sample that has been committed is never made again: it stands for the files that people keep.
"""
import pytest

from lib.daemon import Daemon, run_program
from lib.disks import SlowDisk
from lib.filesystems import mount_new
from lib.replies import stall
from lib.workload import run_workload


@pytest.mark.guest
def test_make_sample():
    with Daemon() as daemon, SlowDisk() as disk, mount_new(disk=disk) as fs:
        daemon.wait_monitored(fs)
        run_workload(fs.new_folder(), "pwrite:5:4096", "fsync:37")
        stall(daemon, fs)
        run_program("iolens-archive", "save", "/results/sample.iolens", "--socket", daemon.socket)
