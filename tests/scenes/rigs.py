# SPDX-License-Identifier: MIT
"""Disks and volumes whose faults change under load. In a guest no name is used twice."""
import contextlib
import fcntl
import functools
import itertools
import os
import socket
import subprocess
import threading
from pathlib import Path

from lib.disks import MIB, FuseDisk, new_image
from lib.place import BIN, IN_GUEST, PATIENCE
from lib.system import Resource, new_folder, run, wait_for

NBD_SET_SOCK, NBD_SET_BLKSIZE, NBD_SET_SIZE, NBD_DO_IT = range(0xab00, 0xab04)
NBD_DISCONNECT, NBD_SET_FLAGS = 0xab08, 0xab0a
NBD_HAS_FLUSH_AND_TRIM = 0b100101
SO_SNDBUFFORCE = 32
FOREVER_MS = 3_600_000
SIZE_MIB = 512

_numbers = itertools.count()


@functools.cache
def load(*module):
    run("modprobe", *module)


class ModelDisk(Resource):
    """For guests: a disk with real requests, served by `slowdisk` through nbd."""

    def __init__(self):
        super().__init__()
        load("nbd", "nbds_max=100", "max_part=0")
        self.name = f"nbd{next(_numbers)}"
        self.device, self.queue = f"/dev/{self.name}", Path(f"/sys/block/{self.name}/queue")
        image = new_image(new_folder(), SIZE_MIB)
        self.callback(image.unlink)
        kernels, servers = socket.socketpair()
        with self.building(), kernels, servers:
            # A task that waited for room in the socket would not be waiting for a disk.
            kernels.setsockopt(socket.SOL_SOCKET, SO_SNDBUFFORCE, 64 * MIB)
            self._server = self.spawn(BIN / "slowdisk", image, str(servers.fileno()), text=True,
                                      stdin=subprocess.PIPE, stdout=subprocess.PIPE,
                                      pass_fds=[servers.fileno()])
            self._connect(kernels)
            (self.queue / "scheduler").write_text("none")
            (self.queue / "wbt_lat_usec").write_text("0")
            self.callback(self.behave)

    def _connect(self, kernels):
        device = os.open(self.device, os.O_RDWR)
        self.callback(os.close, device)
        for request, value in ((NBD_SET_SOCK, kernels.fileno()), (NBD_SET_BLKSIZE, 512),
                               (NBD_SET_SIZE, SIZE_MIB * MIB),
                               (NBD_SET_FLAGS, NBD_HAS_FLUSH_AND_TRIM)):
            fcntl.ioctl(device, request, value)

        def stay_connected():
            with contextlib.suppress(OSError):
                fcntl.ioctl(device, NBD_DO_IT)

        thread = threading.Thread(target=stay_connected, daemon=True)
        thread.start()
        self.callback(thread.join, PATIENCE)
        self.callback(fcntl.ioctl, device, NBD_DISCONNECT)
        wait_for(lambda: int((self.queue.parent / "size").read_text()), self.name)

    def behave(self, request_ms=0, mib_ms=0, flush_ms=0, hiccup_ms=0, hiccup_every=1,
               parallel=False, reads_fail=False):
        print(request_ms, mib_ms, flush_ms, hiccup_ms, hiccup_every, int(parallel),
              int(reads_fail), file=self._server.stdin, flush=True)
        assert self._server.stdout.readline() == "ok\n"

    def hold(self):
        self.behave(FOREVER_MS)


class PlainDisk(FuseDisk):
    """For a machine without nbd: one request at a time, whose size makes no difference."""

    def __init__(self):
        super().__init__(SIZE_MIB)

    def behave(self, request_ms=0, mib_ms=0):
        self.set_delay(request_ms)


class Volume(Resource):
    """A device-mapper device over the whole of a disk. `target` has `{}` for that disk."""

    def __init__(self, disk, target):
        super().__init__()
        load("dm-mod")
        devices = Path("/proc/devices").read_text().split()
        self._disk, minor = disk, next(_numbers)
        self.name, self.device = f"dm-{minor}", f"/dev/dm-{minor}"
        self.dmsetup("create", "--major", devices[devices.index("device-mapper") - 1],
                     "--minor", minor, "--table", self._table(target))
        self.callback(self.dmsetup, "remove", "--retry")

    def _table(self, target):
        return f"0 {SIZE_MIB * MIB // 512} {target.format(self._disk.device)}"

    def dmsetup(self, action, *options):
        run("dmsetup", "--noudevsync", action, f"scene-{self.name}", *options,
            env={**os.environ, "DM_DISABLE_UDEV": "1"})

    def retarget(self, target):
        self.dmsetup("reload", "--table", self._table(target))
        self.dmsetup("resume", "--nolockfs")


Disk = ModelDisk if IN_GUEST else PlainDisk
