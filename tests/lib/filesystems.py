# SPDX-License-Identifier: MIT
"""Filesystems of the tests' own."""
import contextlib
import functools
import os

from lib import nfs, smb
from lib.disks import LoopDisk, SlowFolder, new_image
from lib.namespaces import no_copies_elsewhere
from lib.system import Resource, new_folder, run, unique

# Nothing is left to be initialised in the background, where it would be counted.
_EXT_OPTIONS = ["-q", "-F", "-b", "4096", "-E", "lazy_itable_init=0,lazy_journal_init=0"]
MKFS = {
    "ext2": ["mkfs.ext2", *_EXT_OPTIONS],
    "ext3": ["mkfs.ext3", *_EXT_OPTIONS],
    "ext4": ["mkfs.ext4", *_EXT_OPTIONS],
    "xfs": ["mkfs.xfs", "-q", "-f"],
    "btrfs": ["mkfs.btrfs", "-q", "-f"],
    "f2fs": ["mkfs.f2fs", "-q", "-f"],
}


class Mount(Resource):
    """A mount at `path`. It can stand for that path, and `where` selects it in a query."""

    def __init__(self, fstype, source, path=None, options="defaults"):
        super().__init__()
        self.fstype, self.source, self.options = fstype, source, options
        self.path = path or new_folder(prefix="mnt")
        self.where = {"mount": str(self.path)}
        self.mounted = False

    def __fspath__(self):
        return str(self.path)

    __str__ = __fspath__

    def __truediv__(self, name):
        return self.path / name

    def mount(self):
        run("mount", "-t", self.fstype, "-o", self.options, self.source, self.path)
        self.mounted = True
        self.callback(self.unmount)
        return self

    def unmount(self):
        if self.mounted:
            self.mounted = False
            with no_copies_elsewhere():
                if run("umount", self.path, check=False).returncode:
                    run("umount", "--lazy", self.path)

    def remount(self):
        """Unmounts and mounts, which empties the caches and makes it a new filesystem."""
        self.unmount()
        self.mount()

    def new_folder(self):
        return new_folder(self.path)

    @contextlib.contextmanager
    def frozen(self):
        run("fsfreeze", "--freeze", self.path)
        try:
            yield
        finally:
            run("fsfreeze", "--unfreeze", self.path)


@functools.cache
def _zfs_pool():
    """It ends with the guest."""
    pool = unique("pool")
    run("zpool", "create", "-m", "none", pool, new_image(new_folder(), 512))
    return pool


def mount_new(kind="ext4", *, size_mib=320, disk=None, path=None, options=None, mkfs=()):
    """Mounts a new one: a key of MKFS, `fuse`, `tmpfs`, or in guests `nfs3`, `nfs4`, `cifs`, `zfs`.

    Those of MKFS have `disk`: the one given, else a new loop device. `fuse` has `server`.
    """
    mount = Mount(kind, kind, path, options or "defaults")
    with mount.building():
        if kind == "fuse":
            mount.server = mount.enter_context(SlowFolder(mount.path))
            return mount
        if kind in MKFS:
            mount.disk = disk or mount.enter_context(LoopDisk(size_mib))
            mount.source = mount.disk.device
            run(*MKFS[kind], *mkfs, mount.source)
        elif kind in ("nfs3", "nfs4"):
            export = mount.enter_context(nfs.Export(int(kind[-1])))
            mount.fstype, mount.source = "nfs", export.source
            mount.options += "," + export.options
        elif kind == "cifs":
            mount.source = smb.new_share()
            mount.options += "," + smb.OPTIONS
        elif kind == "zfs":
            mount.source = f"{_zfs_pool()}/{unique('set')}"
            run("zfs", "create", "-o", "mountpoint=legacy", mount.source)
        mount.mount()
        if hasattr(disk, "set_delay"):
            # Unmounting would wait for a slow or held disk.
            mount.callback(disk.set_delay, 0)
    return mount


def devnum(device):
    number = os.stat(device).st_rdev
    return f"{os.major(number)}:{os.minor(number)}"
