# SPDX-License-Identifier: MIT
"""The kernel's NFS server on a guest's loopback. Every export of a guest shares it."""
import contextlib
import functools
import itertools
import os
import subprocess
from pathlib import Path

from lib.place import IN_GUEST
from lib.system import Resource, new_folder, run, wait_for

_export_ids = itertools.count(1)


@functools.cache
def _start_server():
    assert IN_GUEST, "NFS tests run only in guests"
    for folder in ("/var/lib/nfs/v4recovery", "/run/rpcbind", "/etc/exports.d"):
        os.makedirs(folder, exist_ok=True)
    for name in ("/var/lib/nfs/etab", "/var/lib/nfs/rmtab", "/etc/exports"):
        Path(name).touch()
    with open("/etc/passwd", "a") as users:
        users.write("_rpc:x:901:65534::/run/rpcbind:/usr/sbin/nologin\n")
    run("modprobe", "-a", "nfsd", "nfsv3", "nfsv4")
    run("mount", "-t", "nfsd", "nfsd", "/proc/fs/nfsd")
    # They end with the guest.
    quiet = {"stdin": subprocess.DEVNULL, "stdout": subprocess.DEVNULL, "check": True}
    subprocess.run(["rpcbind"], **quiet)
    wait_for(lambda: os.path.exists("/run/rpcbind.sock"), "rpcbind")
    subprocess.run(["rpc.mountd"], **quiet)
    # Version 4 finds exports from a root, which the guest's overlay cannot be.
    root = new_folder(prefix="exports")
    run("mount", "-t", "tmpfs", "exports", root)
    run("exportfs", "-o", "rw,no_root_squash,no_subtree_check,fsid=0", f"127.0.0.1:{root}")
    _start_threads()
    return root


def _start_threads():
    run("rpc.nfsd", "--host", "127.0.0.1", "--grace-time", 10, "--lease-time", 10, 4)
    # With no client to wait for, the grace period only delays the first open.
    with contextlib.suppress(OSError):
        Path("/proc/fs/nfsd/v4_end_grace").write_text("Y")


@contextlib.contextmanager
def server_stopped():
    run("rpc.nfsd", 0)
    try:
        yield
    finally:
        _start_threads()


class Export(Resource):
    """An exported tmpfs: `source` and `options` are for mount."""

    def __init__(self, version):
        super().__init__()
        folder = new_folder(_start_server())
        with self.building():
            run("mount", "-t", "tmpfs", "export", folder)
            self.callback(run, "umount", "--lazy", folder)
            run("exportfs", "-o", f"rw,no_root_squash,no_subtree_check,fsid={next(_export_ids)}",
                f"127.0.0.1:{folder}")
            self.callback(run, "exportfs", "-u", f"127.0.0.1:{folder}")
        self.source = f"127.0.0.1:{folder}" if version == 3 else f"127.0.0.1:/{folder.name}"
        self.options = f"vers={version},timeo=10" + (",nolock" if version == 3 else "")
