# SPDX-License-Identifier: MIT
"""The Debian package under systemd, from install to purge. The tests follow on from each other."""
import contextlib
import json
import os
import re
import signal
import subprocess
import time
from pathlib import Path

import pytest
from lib.disks import FuseDisk
from lib.filesystems import mount_new
from lib.package import install_package
from lib.place import PATIENCE
from lib.rpc import Client
from lib.system import new_folder, run, wait_for
from lib.workload import Workload, run_workload

pytestmark = pytest.mark.guest_only(boot="systemd")

SOCKET = Path("/run/iolens/iolens.sock")
CONFIG = Path("/etc/iolens/iolens.conf")
UNITS = ["iolens.service", "iolens.socket"]
RECORDER = "iolens-record.service"
ARCHIVE = Path("/var/lib/iolens")
PARENTS = ["/mnt", "/home", "/tmp"]
MEMBER = {"user": 4001, "group": 4001, "extra_groups": ["iolens"]}
OUTSIDER = {"user": 4002, "group": 4002, "extra_groups": []}


def iolens(*arguments, who=MEMBER, **options):
    return run("/usr/bin/iolens", "--timeout", PATIENCE, *arguments, cwd="/", **who, **options)


def call(method, **params):
    with Client(SOCKET) as client:
        return client.call(method, **params)


def fs_collector():
    return next(entry for entry in call("status")["collectors"] if entry["name"] == "fs")


def wait_monitored(fs):
    wait_for(lambda: any(entry["mount"] == str(fs) and entry["monitored"]
                         for entry in call("mounts")["filesystems"]), f"{fs} to be monitored")


def wait_for_a_tick():
    ticks = call("status")["cost"]["ticks"]
    wait_for(lambda: call("status")["cost"]["ticks"] > ticks, "a tick")


def assert_counted_exactly(fs):
    wait_monitored(fs)
    work = run_workload(fs.new_folder(), "pwrite:5:4096", "fsync:37")
    wait_for_a_tick()
    rows = json.loads(iolens("query", "fs.latency", f"mount={fs}", f"app={work.name}", "--by", "op",
                             "--window", "total", "--json").stdout)["rows"]
    assert {row["labels"]["op"]: row["count"] for row in rows} == {"write": 5, "fsync": 37}


def systemctl(*arguments, **options):
    return run("systemctl", *arguments, **options).stdout.split()


def journal():
    run("journalctl", "--sync")
    return run("journalctl", "--unit", "iolens*", "--output", "cat").stdout


def recorder_status():
    """Its /proc/PID/status, once it has written."""
    def read():
        [pid] = systemctl("show", "--value", "--property=MainPID", RECORDER)
        if pid == "0":
            return None
        status = Path(f"/proc/{pid}/status").read_text()
        uid = int(re.search(r"^Uid:\t(\d+)", status, re.M)[1])
        return status.startswith("Name:\tiolens-record\n") and any(
            (entry["folder"], entry["uid"]) == (str(ARCHIVE), uid) and entry["bytes"]
            for entry in call("status")["recorders"]) and status
    return wait_for(read, "the recorder")


def assert_has_no_privilege(status):
    assert re.findall(r"^Cap\w+:\t(\w+)", status, re.M) == ["0" * 16] * 5
    assert "NoNewPrivs:\t1" in status and "Seccomp:\t2" in status


def ownership(path):
    return path.owner(), path.group(), path.stat().st_mode & 0o777


def stall_a_disk(fs):
    """Returns the reader, once the daemon has counted its calls."""
    wait_monitored(fs)
    with Workload(fs.new_folder(), "pread:9:4096", direct=True) as reader:
        fs.disk.set_delay(300)
        reader.finish()
    fs.disk.set_delay(0)
    wait_for_a_tick()
    return reader


def archived_paths(reader, who):
    calls = json.loads(iolens("--from", ARCHIVE, "slow", f"app={reader.name}", "op=read",
                              "--window", "1h", "--json", who=who).stdout)["calls"]
    return [bool(entry["path"]) for entry in calls]


def mount_in_each_parent(stack):
    return [stack.enter_context(mount_new(path=new_folder(parent, "fs"), size_mib=16))
            for parent in PARENTS]


@pytest.fixture(scope="module")
def older():
    """Filesystems that are mounted before the service's sandbox is made."""
    with contextlib.ExitStack() as stack:
        yield mount_in_each_parent(stack)


@pytest.fixture(scope="module")
def slow_fs():
    with FuseDisk(16) as disk, mount_new(disk=disk) as fs:
        yield fs


@pytest.fixture(scope="module", autouse=True)
def installed(older):
    install_package()


@pytest.fixture(autouse=True)
def journal_of_a_failure(request):
    failures = request.session.testsfailed
    yield
    if request.session.testsfailed > failures:
        print(journal())


def test_the_package_starts_it_now_and_at_boot():
    assert systemctl("is-active", *UNITS) == ["active", "active"]
    assert Path("/etc/systemd/system/multi-user.target.wants/iolens.service").exists()
    assert Path("/etc/systemd/system/sockets.target.wants/iolens.socket").exists()
    process = Path(f"/proc/{call('status')['pid']}")
    assert process.owner() == "iolens"
    dac_override, sys_admin, syslog, perfmon, bpf = 1, 21, 34, 38, 39
    wanted = sum(1 << bit for bit in (dac_override, sys_admin, syslog, perfmon, bpf))
    assert f"CapEff:\t{wanted:016x}" in (process / "status").read_text()


def test_the_recorder_runs_beside_it_with_no_privilege():
    status = recorder_status()
    assert_has_no_privilege(status)
    assert f"Uid:\t{ARCHIVE.stat().st_uid}\t" in status
    assert ownership(ARCHIVE) == ("iolens-record", "iolens", 0o750)
    assert {ownership(path) for path in ARCHIVE.iterdir()} == {("iolens-record", "iolens", 0o640)}


def test_a_members_query_activates_it():
    systemctl("stop", "iolens.service")
    assert systemctl("show", "--value", "--property=ActiveState", *UNITS) == ["inactive", "active"]
    assert systemctl("show", "--value", "--property=ActiveState", RECORDER) == ["inactive"]
    done = iolens("query", "runq.latency")
    assert re.search(r"measured for only \S+ of the 1m", done.stdout + done.stderr)
    assert systemctl("is-active", "iolens.service") == ["active"]


def test_filesystems_mounted_afterwards_are_counted_by_fentry(cleanup):
    for fs in mount_in_each_parent(cleanup(contextlib.ExitStack())):
        assert_counted_exactly(fs)
    assert re.search(r"^fs +on +fentry", iolens("status").stdout, re.M)


def test_the_sandbox_hides_nothing_that_it_measures():
    wait_for(lambda: {"journal", "dirty"} <= set(call("status")["causes"]), "the causes")
    assert [entry for entry in call("status")["collectors"]
            if entry["state"] == "unavailable"] == []
    rows = call("query", metric="cpu.usage", by=["unit"])["rows"]
    assert {"iolens.service", "job.service"} <= {row["labels"]["unit"] for row in rows}
    assert run("journalctl", "--quiet", "--unit", "iolens", "--priority", "warning").stdout == ""


def test_the_sandbox_keeps_no_filesystem_alive(older):
    for fs in older:
        wait_monitored(fs)
        superblock = Path("/sys/fs/ext4", Path(fs.source).name)
        assert superblock.exists()
        run("umount", fs.path)
        fs.mounted = False
        assert not superblock.exists(), fs
    # No bind mount holds on to the filesystem of /tmp or /var/tmp either.
    assert "systemd-private" not in Path(f"/proc/{call('status')['pid']}/mountinfo").read_text()


def home_is_being_mounted():
    return systemctl("is-active", "home.mount", check=False) == ["activating"]


@contextlib.contextmanager
def dead_automount_on_home():
    """Someone has set off its mount, which never ends, as when an NFS server is down."""
    files = {Path("/usr/sbin/mount.dead"): "#!/bin/sh\nexec sleep infinity\n",
             Path("/run/systemd/system/home.automount"):
                 "[Unit]\nDefaultDependencies=no\n[Automount]\nWhere=/home\n",
             Path("/run/systemd/system/home.mount"):
                 "[Unit]\nDefaultDependencies=no\n"
                 "[Mount]\nWhat=server\nWhere=/home\nType=dead\nTimeoutSec=infinity\n"}
    for path, text in files.items():
        path.write_text(text)
    os.chmod("/usr/sbin/mount.dead", 0o755)
    run("modprobe", "autofs4")
    systemctl("start", "home.automount")
    user = subprocess.Popen(["ls", "/home/"], start_new_session=True)
    try:
        wait_for(home_is_being_mounted)
        yield
    finally:
        user.kill()
        user.wait(PATIENCE)
        systemctl("stop", "home.mount", "home.automount")
        for path in files:
            path.unlink()


def test_it_starts_while_an_automounted_home_is_dead(older):
    # A mount that is hidden beneath the automount could not be made read-only without passing it.
    for fs in older:
        fs.unmount()
    with dead_automount_on_home():
        systemctl("restart", "iolens.service")
        recorder_status()
        assert home_is_being_mounted()
        mounts = run("findmnt", "--task", call("status")["pid"], "--noheadings", "--output",
                     "VFS-OPTIONS", "--mountpoint", "/").stdout
        assert mounts.startswith("ro,")


def test_an_outsider_is_told_how_to_get_access():
    done = iolens("status", who=OUTSIDER, check=False)
    assert done.returncode == 1 and "usermod -aG iolens" in done.stderr


def test_only_root_can_enable():
    done = iolens("enable", "dcache", check=False)
    assert done.returncode == 1 and "root" in done.stderr
    assert re.search(r"^dcache +off", iolens("status").stdout, re.M)
    iolens("enable", "dcache", who={})
    assert re.search(r"^dcache +on", iolens("status").stdout, re.M)


def test_a_reload_applies_a_good_file_and_refuses_a_bad_one():
    instance = call("status")["instance"]
    CONFIG.write_text("[daemon]\nhistory = 48MiB\n")
    systemctl("reload", "iolens")
    wait_for(lambda: call("status")["cost"]["history_budget"] == 48 << 20, "the new budget")
    CONFIG.write_text("[daemon]\nhistory = lots\n")
    assert run("systemctl", "reload", "iolens", check=False).returncode
    status = call("status")
    assert (status["instance"], status["cost"]["history_budget"]) == (instance, 48 << 20)
    assert f"{CONFIG}:2:" in run("journalctl", "--identifier", "iolensd").stdout + journal()


def test_after_a_kill_the_next_query_is_answered():
    CONFIG.write_text("[daemon]\nhooks = kprobe\n")
    before = call("status")
    os.kill(before["pid"], signal.SIGKILL)
    assert json.loads(iolens("status", "--json").stdout)["instance"] != before["instance"]
    recorder_status()


def test_kprobes_get_the_large_pool(new_fs):
    assert_counted_exactly(new_fs(size_mib=16))
    ext4 = next(entry for entry in fs_collector()["coverage"] if entry["subject"] == "ext4")
    assert ext4["hooks"] == "kprobe" and "pool" not in (ext4["reason"] or "")
    assert re.search(r"^r4096:iolens_\S+ ext4_sync_file",
                     Path("/sys/kernel/tracing/kprobe_events").read_text(), re.M)


def test_an_upgrade_restarts_it_and_keeps_the_config_and_the_past(slow_fs):
    before, config, start = call("status")["instance"], CONFIG.read_text(), time.time()
    reader = stall_a_disk(slow_fs)
    install_package()
    assert systemctl("is-active", *UNITS, RECORDER) == ["active"] * 3
    assert call("status")["instance"] != before and CONFIG.read_text() == config
    said = iolens("why", f"app={reader.name}", f"--start=@{start:.0f}").stdout
    assert f"read on {slow_fs}" in said and "waiting for the disk" in said
    assert archived_paths(reader, who={}) == [False] * 9


def test_one_setting_makes_the_archive_roots_with_paths(slow_fs):
    CONFIG.write_text("[archive]\nprivate = on\n")
    systemctl("restart", RECORDER)
    assert_has_no_privilege(recorder_status())
    reader = stall_a_disk(slow_fs)
    systemctl("stop", RECORDER)
    assert ownership(ARCHIVE) == ("root", "root", 0o700)
    assert archived_paths(reader, who={}) == [True] * 9
    assert "ermission" in iolens("--from", ARCHIVE, "slow", check=False).stderr


def test_one_setting_turns_the_archive_off():
    files = sorted(ARCHIVE.iterdir())
    CONFIG.write_text("[archive]\nenabled = off\nprivate = on\n")
    systemctl("start", "--wait", RECORDER)
    assert call("status")["recorders"] == [] and sorted(ARCHIVE.iterdir()) == files
    assert ownership(ARCHIVE) == ("root", "root", 0o700)
    CONFIG.write_text("")
    systemctl("start", RECORDER)
    recorder_status()


@pytest.mark.parametrize("unit", ["iolens.service", RECORDER])
def test_systemd_rates_the_sandbox_at_3_or_lower(record_testsuite_property, unit):
    report = run("systemd-analyze", "security", "--no-pager", unit).stdout
    exposure = float(re.search(rf"exposure level for {unit}: ([\d.]+)", report)[1])
    record_testsuite_property(f"exposure of {unit}", exposure)
    assert exposure <= 3.0, report


def test_removing_it_keeps_the_archive():
    files = set(ARCHIVE.glob("*-detail.iolens"))
    run("dpkg", "--remove", "iolens", timeout=PATIENCE * 2)
    assert run("pgrep", "--uid", "iolens,iolens-record", check=False).stdout == ""
    assert files and files <= set(ARCHIVE.iterdir())


def test_a_purge_leaves_nothing_running():
    run("dpkg", "--purge", "iolens", timeout=PATIENCE * 2)
    assert run("pgrep", "--uid", "iolens", check=False).stdout == ""
    assert systemctl("list-units", "--all", "--no-legend", "iolens*") == []
    assert not SOCKET.parent.exists() and not CONFIG.parent.exists() and not ARCHIVE.exists()
    assert list(Path("/etc/systemd").rglob("iolens*")) == []
    assert "iolens" not in Path("/sys/kernel/tracing/kprobe_events").read_text()
    wait_for(lambda: "iolens" not in run("bpftool", "prog", "list").stdout, "its programs to go")
