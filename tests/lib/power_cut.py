# SPDX-License-Identifier: MIT
"""What the two boots of test_reboot.py do. /dev/vda and /results outlast each of them.

Run as a module in a guest with systemd, with `before` or `after`.
"""
import json
import os
import sys
import time
from pathlib import Path

from lib.disks import FuseDisk
from lib.filesystems import mount_new
from lib.package import debian_package, install_package
from lib.place import PATIENCE
from lib.rpc import Client
from lib.system import run, wait_for
from lib.workload import Workload, run_workload

ARCHIVE = Path("/var/lib/iolens")
RESULTS = Path("/results")


def call(method, **params):
    with Client("/run/iolens/iolens.sock") as client:
        return client.call(method, **params)


def mount_monitored(**options):
    fs = mount_new(size_mib=64, **options)
    wait_for(lambda: any(entry["mount"] == str(fs) and entry["monitored"]
                         for entry in call("mounts")["filesystems"]), "the hooks")
    return fs


def before():
    """Stalls a disk, syncs a file now and then for over a minute more, and cuts the power."""
    install_package()
    fs, fsyncs = mount_monitored(disk=FuseDisk(64)), []
    with Workload(fs.new_folder(), "pread:20:4096", direct=True, name="victim") as reader:
        start = time.time()
        fs.disk.set_delay(300)
        reader.finish()
    fs.disk.set_delay(0)
    end = time.time()
    while time.time() < end + 90:
        run_workload(fs.new_folder(), "fsync:1", name="steady")
        fsyncs.append(time.time())
        time.sleep(1)
    (RESULTS / "before.json").write_text(json.dumps(
        {"mount": str(fs), "start": start, "end": end, "fsyncs": fsyncs, "cut": time.time()}))
    Path("/proc/sysrq-trigger").write_text("b")


def start_as_at_boot():
    """The guest's own files went with the power, and nobody installs again after a reboot."""
    run("sh", "-c", 'dpkg-deb --fsys-tarfile "$0" | tar -x --keep-directory-symlink -C /',
        debian_package())
    run("systemd-sysusers", "iolens.conf")
    run("systemctl", "daemon-reload")
    run("systemctl", "start", "iolens", "iolens-record")


def after():
    def iolens(*arguments):
        return run("/usr/bin/iolens", "--timeout", PATIENCE, *arguments, cwd="/", user=4001,
                   group=4001, extra_groups=["iolens"]).stdout

    def fsyncs():
        return int(iolens("--from", ARCHIVE, "get", "fs.latency", "count", "app=steady", "op=fsync",
                          "--window", "1h"))

    start_as_at_boot()
    since = f"--start=@{json.loads((RESULTS / 'before.json').read_text())['start'] - 5:.0f}"
    found = {"why": iolens("why", since), "survived": fsyncs(),
             "findings": json.loads(iolens("--from", ARCHIVE, "why", since, "--json"))["findings"]}
    run_workload(mount_monitored().new_folder(), "fsync:1000", name="steady")
    ticks = call("status")["cost"]["ticks"]
    wait_for(lambda: call("status")["cost"]["ticks"] > ticks, "a tick")
    run("systemctl", "stop", "iolens")
    (RESULTS / "after.json").write_text(json.dumps({**found, "both_boots": fsyncs()}))


if __name__ == "__main__":
    ARCHIVE.mkdir()
    run("mount", "-t", "ext4", "/dev/vda", ARCHIVE)
    {"before": before, "after": after}[sys.argv[1]]()
    os._exit(0)  # What is still mounted goes with the guest.
