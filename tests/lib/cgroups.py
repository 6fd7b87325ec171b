# SPDX-License-Identifier: MIT
"""Cgroups of the tests' own, on hybrid and on pure v2 hosts."""
import errno
import os
from pathlib import Path

from lib.place import IN_GUEST
from lib.system import Resource, unique, wait_for

HYBRID_ROOT = Path("/sys/fs/cgroup/unified")
ROOT = HYBRID_ROOT if (HYBRID_ROOT / "cgroup.procs").exists() else HYBRID_ROOT.parent


def own_path():
    lines = Path("/proc/self/cgroup").read_text().splitlines()
    return next(line[3:] for line in lines if line.startswith("0::"))


def try_to_remove(folder):
    try:
        os.rmdir(folder)
    except OSError as error:
        if error.errno != errno.EBUSY:
            raise
        return False
    return True


class Cgroup(Resource):
    """`path` is what the daemon should call it, and `folder` is where it is in cgroupfs."""

    def __init__(self, path=None):
        super().__init__()
        # On a real machine, stay inside whatever limits the tests were given.
        self.path = path or os.path.join("/" if IN_GUEST else own_path(), unique("iolens-test-"))
        self.folder = ROOT / self.path.lstrip("/")
        self.folder.mkdir(parents=True)
        self.callback(self.remove)

    def child(self, name):
        """The name may have several levels. It is removed with its parent."""
        return Cgroup(f"{self.path}/{name}")

    def add(self, pid):
        (self.folder / "cgroup.procs").write_text(str(pid))

    def remove(self):
        for folder, _, _ in os.walk(self.folder, topdown=False):
            wait_for(lambda: try_to_remove(folder), f"{folder} to empty")
