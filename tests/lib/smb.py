# SPDX-License-Identifier: MIT
"""The kernel's SMB server on a guest's loopback. Every mount of a guest shares it."""
import functools
import socket
import subprocess

from lib.place import IN_GUEST
from lib.system import new_folder, run, wait_for

SETTINGS = """\
[global]
interfaces = lo
bind interfaces only = yes

[share]
path = {root}
read only = no
force user = root
force group = root
"""
# Without a connection of its own, a mount would share the superblock of an earlier one.
OPTIONS = "vers=3.0,username=root,password=test,ip=127.0.0.1,nosharesock"


def _is_listening():
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", 445)) == 0


@functools.cache
def _start_server():
    assert IN_GUEST, "SMB tests run only in guests"
    root, own = new_folder(prefix="share"), new_folder()
    (own / "settings").write_text(SETTINGS.format(root=root))
    run("modprobe", "-a", "ksmbd", "cifs")
    run("ksmbd.adduser", "-i", own / "users", "-a", "root", "-p", "test")
    # It ends with the guest.
    subprocess.run(["ksmbd.mountd", "-c", own / "settings", "-u", own / "users"], check=True,
                   stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL)
    wait_for(_is_listening, "the SMB server")
    return root


def new_share():
    """An empty folder on the server, as a source for mount with OPTIONS."""
    return f"//127.0.0.1/share/{new_folder(_start_server()).name}"
