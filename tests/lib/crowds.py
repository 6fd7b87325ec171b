# SPDX-License-Identifier: MIT
"""Many series, made quickly."""
import os

from lib.actor import act


def write_as_many(file, names, cgroups=(None,)):
    """One write of a byte under each name, in each cgroup."""
    def write(fd):
        for cgroup in cgroups:
            if cgroup:
                cgroup.add(0)
            for name in names:
                with open("/proc/self/comm", "w") as comm:
                    comm.write(name)
                os.pwrite(fd, b"x", 0)

    act(write, lambda: [os.open(file, os.O_RDWR | os.O_CREAT)])
