# SPDX-License-Identifier: MIT
"""Many names, cgroups and mount points, made quickly."""
import ctypes
import os

from lib.actor import act
from lib.system import Resource, new_folder

MS_BIND = 4096
MNT_DETACH = 2
libc = ctypes.CDLL(None, use_errno=True)


def write_as_many(file, names, cgroups=(None,), after_each=lambda: None):
    """One write of a byte under each name, in each cgroup."""
    def write(fd):
        for cgroup in cgroups:
            if cgroup:
                cgroup.add(0)
            for name in names:
                with open("/proc/self/comm", "w") as comm:
                    comm.write(name)
                os.pwrite(fd, b"x", 0)
            after_each()

    act(write, lambda: [os.open(file, os.O_RDWR | os.O_CREAT)])


class BindMounts(Resource):
    """`paths`: more mount points of a filesystem, with names as long as a kubelet's."""

    def __init__(self, source, count):
        super().__init__()
        top = new_folder(prefix="pods")
        self.paths = [top / f"{number:08x}-5a1e-4c0d-9b7e-0123456789ab-kubernetes.io~csi-pvc-mount"
                      for number in range(count)]
        with self.building():
            for path in self.paths:
                path.mkdir()
                assert not libc.mount(os.fsencode(source), bytes(path), None, MS_BIND, None)
                self.callback(libc.umount2, bytes(path), MNT_DETACH)
