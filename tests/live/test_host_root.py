# SPDX-License-Identifier: MIT
"""--host-root, for a daemon that has namespaces and a root of its own, as in a container."""
import os
import signal
from pathlib import Path

import pytest
from lib.cgroups import Cgroup
from lib.daemon import Daemon
from lib.disks import LoopDisk
from lib.filesystems import devnum
from lib.namespaces import private_mounts
from lib.place import BIN, IN_GUEST, PATIENCE
from lib.system import Resource, new_folder, run, scratch
from lib.workload import run_workload

pytestmark = [pytest.mark.unsanitized, pytest.mark.guest(kernel="6.12")]

# The mounts and capabilities that docs/install.md asks for. Its own files come from the host.
CONTAINER = """
root=$1 scratch=$2 programs=$3
shift 3
mount -t tmpfs container "$root"
cd "$root"
share() {
    mkdir -p ".$1$2"
    mount "$3" "$2" ".$1$2"
}
for folder in /usr /etc "$scratch" "$programs"; do share "" "$folder" --bind; done
for folder in /bin /sbin /lib /lib64; do [ ! -e $folder ] || ln -s usr$folder .; done
share /host /proc -obind,ro
share /host /sys/fs/cgroup -orbind,ro
mkdir proc sys old
mount -t proc proc proc
mount -t sysfs -o ro sysfs sys
pivot_root . old
umount --lazy /old
exec setpriv --bounding-set -all,+bpf,+perfmon,+sys_admin,+syslog,+dac_override "$@"
"""


@pytest.fixture(scope="module")
def contained(shared_fs):
    shared_fs()
    with Cgroup() as own, Resource() as made:
        with private_mounts():
            daemon = made.enter_context(Daemon("--host-root", "/host", wrapper=[
                "sh", "-ec", 'echo $$ >"$0"; exec "$@"', own.folder / "cgroup.procs",
                "unshare", "--mount", "--pid", "--cgroup", "--net", "--ipc", "--kill-child",
                "sh", "-ec", CONTAINER, "-", new_folder(), scratch(), BIN]))
        # unshare passes no signal on.
        daemon.pid = int(run("pgrep", "--parent", daemon.pid).stdout)
        yield daemon
        os.kill(daemon.pid, signal.SIGTERM)
        daemon.process.wait(PATIENCE)


def test_it_names_the_hosts_mounts_disks_and_cgroups(contained, shared_fs, new_fs, cgroup):
    for fs in (shared_fs(), new_fs(size_mib=32)):
        entry = contained.wait_monitored(fs)
        assert (entry["mount"], entry["container"]) == (str(fs), False)
        assert [disk["name"] for disk in entry["disks"]] == [Path(fs.source).name]
        work = run_workload(fs.new_folder(), "fsync:37", cgroup=cgroup)
        contained.settle()
        assert contained.calls(["mount", "cgroup"], app=work.name, op="fsync") == {
            (str(fs), cgroup.path): 37}


def test_it_does_not_claim_that_nothing_is_stuck_among_tasks_that_it_cannot_see(contained):
    assert "PID namespace" in str(contained.refusal("stuck"))
    assert "PID namespace" in contained.iolens("why").stdout


def test_a_brief_mount_in_another_container_is_not_the_hosts(contained, new_fs):
    """Without CAP_SYS_PTRACE, as in the service, /proc does not name the host's namespace."""
    fs = new_fs(size_mib=32)
    contained.wait_monitored(fs)
    fs.unmount()
    contained.settle()
    os.kill(contained.pid, signal.SIGSTOP)
    try:
        with private_mounts():
            run("sh", "-ec", 'mount "$0" "$1"; echo >"$1/new"; umount "$1"', fs.source, fs.path)
    finally:
        os.kill(contained.pid, signal.SIGCONT)
    contained.settle()
    assert [entry["mount"] for entry in contained.call("mounts")["filesystems"]
            if entry["mount"].endswith(str(fs))] == [str(fs), f"container:{fs}"]


@pytest.fixture
def with_external_journal(cleanup, new_fs):
    def make():
        journal = cleanup(LoopDisk(16))
        run("mkfs.ext4", "-q", "-b", "4096", "-O", "journal_dev", journal.device)
        return new_fs("ext4", size_mib=16, mkfs=["-J", f"device={journal.device}"]), journal
    return make


def test_an_external_journal_is_found_or_said_to_be_missing(contained, with_external_journal):
    def mount_one():
        fs, journal = with_external_journal()
        entry = contained.wait_monitored(fs)
        found = {disk["name"] for disk in entry["disks"]}
        assert found == {fs.disk.name, *([] if entry["disks_missing"] else [journal.name])}
        return fs, entry["disks_missing"]

    # Only its thread tells which of several is whose, and that is outside the container.
    missing = mount_one()[1]
    assert not missing or not IN_GUEST
    fs, missing = mount_one()
    assert "external journal" in missing
    assert {"labels": fs.where, "partial": True, "reason": missing} in contained.query(
        "block.latency", where=fs.where)["unmeasured"]


@pytest.mark.guest(long=True)
def test_an_external_journals_thread_is_looked_up_under_the_hosts_root(
        start_daemon, with_external_journal, folder):
    disks = []
    for _ in range(2):
        fs, journal = with_external_journal()
        disks.append((fs, {fs.disk.name, journal.name}))
    threads = [Path(f"/sys/fs/ext4/{fs.disk.name}/journal_task").read_text().strip()
               for fs, _ in disks]
    hide = (f'mkdir "$0/proc"; mount --bind /proc "$0/proc"; for pid in {" ".join(threads)}; '
            'do mount -t tmpfs hidden /proc/$pid; done; exec "$@"')
    with private_mounts():
        daemon = start_daemon("--host-root", folder, wrapper=["sh", "-ec", hide, folder])
    for fs, expected in disks:
        [entry] = daemon.call("mounts", where={"devnum": devnum(fs.source)})["filesystems"]
        assert {disk["name"] for disk in entry["disks"]} == expected
