# SPDX-License-Identifier: MIT
"""Whatever happens around it, the daemon keeps its tick and its exact totals."""
import os
import time
from pathlib import Path

import pytest

from lib import bpf
from lib.mount_calls import mount_by_old_api, unmount
from lib.place import BIN, IN_GUEST
from lib.system import new_folder, run, wait_for
from lib.workload import Workload, run_workload

MIB = 1 << 20


def burst_of_mounts(count):
    folders = [new_folder() for _ in range(count)]
    mounted = []
    try:
        for folder in folders:
            mount_by_old_api("burst", folder, "tmpfs")
            mounted.append(folder)
    finally:
        for folder in mounted:
            unmount(folder)
    for folder in folders:
        folder.rmdir()


def mounted_now(daemon, device):
    return [entry["mount"] for entry in daemon.call("mounts")["filesystems"]
            if entry["mounted"] and entry["device"] == device]


@pytest.fixture
def own_daemon(start_daemon, shared_fs):
    """Not the shared one, whose list of mounts and whose history these tests would crowd."""
    daemon = start_daemon()
    daemon.wait_monitored(shared_fs())
    return daemon


@pytest.mark.alone
@pytest.mark.guest(kernel="6.12")
def test_burst_of_mounts_loses_no_call(own_daemon, shared_fs, new_fs, cleanup):
    steady = cleanup(Workload(shared_fs().new_folder(), "pread:0", threads=2, pause=2000)).go()
    burst_of_mounts(200 if IN_GUEST else 1000)

    brief = new_fs(size_mib=16)
    brief.unmount()
    lives = 20 if IN_GUEST else 50
    for _ in range(lives):
        mount_by_old_api(brief.source, brief, "ext4")
        try:
            (brief / "file").write_bytes(b"x" * 1009)
        finally:
            unmount(brief)
    steady.finish()
    own_daemon.settle()

    assert own_daemon.calls(app=steady.name) == {"read": steady.count}
    written = own_daemon.table("fs.bytes", "sum", "fsid", window=300,
                               where={"device": f"*{brief.disk.name}", "op": "write"})
    assert list(written.values()) == [1009] * lives
    wait_for(lambda: not mounted_now(own_daemon, "burst")
             and not mounted_now(own_daemon, brief.source), "every unmount to show")


@pytest.mark.alone
def test_full_rings_lose_reports_but_no_counts(start_daemon, shared_fs, new_fs):
    daemon = start_daemon(config="[slow]\ndefault = 1us\n")
    daemon.wait_monitored(shared_fs())
    with daemon.stopped():
        for _ in range(12):
            burst_of_mounts(100)
        unheard_of = new_fs(size_mib=16)
        work = run_workload(unheard_of, "pwrite:20011", threads=2)
    daemon.settle()
    answer = daemon.query("fs.latency", where={**unheard_of.where, "app": work.name})
    assert (answer["rows"][0]["count"], answer["lost"]) == (work.count, 0)
    assert daemon.call("slow", where=unheard_of.where)["dropped"] > 0
    assert daemon.table("self.lost", "sum", "collector", where={"reason": "ring_full"})["mounts"]


@pytest.mark.parametrize("seconds", [3, pytest.param(60, marks=pytest.mark.long)])
def test_stopped_daemon_loses_nothing_and_keeps_rates_true(own_daemon, shared_fs, cleanup, seconds):
    work = cleanup(Workload(shared_fs().new_folder(), "pread:0", threads=2, pause=100))
    mark = own_daemon.mark()
    with own_daemon.stopped():
        work.go()
        time.sleep(seconds)
        work.finish()
    own_daemon.settle()
    answer = own_daemon.query("fs.latency", where={"app": work.name}, after=mark)
    [row] = answer["rows"]
    assert (row["count"], answer["lost"]) == (work.count, 0)
    assert answer["covered"] >= seconds
    assert row["rate"] == pytest.approx(work.count / answer["covered"], rel=0.01)
    assert own_daemon.call("status")["cost"]["late_ticks"] >= 1


@pytest.mark.guest_only
def test_cpu_going_offline_and_back_loses_nothing(daemon, shared_fs, cleanup):
    fs, online = shared_fs(), Path("/sys/devices/system/cpu/cpu1/online")
    daemon.wait_monitored(fs)
    work = cleanup(Workload(fs.new_folder(), "pread:0", threads=4, pause=1000, unpinned=True))
    mark = daemon.mark()
    work.go()
    try:
        online.write_text("0")
        daemon.settle()
    finally:
        online.write_text("1")
    afterwards = run_workload(fs.new_folder(), "pread:101", threads=2)
    work.finish()
    daemon.settle()
    assert daemon.calls("app", app=[work.name, afterwards.name]) == {work.name: work.count,
                                                                     afterwards.name: 202}
    usage = daemon.query("cpu.usage", after=mark)
    assert usage["rows"][0]["sum"] <= 2.05e9 * usage["covered"]


@pytest.mark.guest(kernel="6.1")
def test_kill_leaves_no_program_behind(own_daemon):
    programs = bpf.program_ids(own_daemon.pid)
    assert programs and programs <= bpf.loaded_program_ids()
    own_daemon.kill()
    wait_for(lambda: not programs & bpf.loaded_program_ids(), "the kernel to free the programs")


# Other tests' files and processes would go on filling the steps that have a budget of their own.
@pytest.mark.unsanitized
@pytest.mark.parametrize("seconds", [
    8, pytest.param(1200, marks=[pytest.mark.long, pytest.mark.alone])])
def test_soak_shows_no_growth(start_daemon, shared_fs, new_fs, cgroup, cleanup, seconds):
    daemon = start_daemon("--enable", "all", config="[daemon]\nhistory = 4M\n")
    fs, coming_and_going = shared_fs(), new_fs("xfs")
    daemon.wait_monitored(fs)
    steady = cleanup(Workload(fs.new_folder(), "pread:0", threads=2, pause=1000)).go()

    def footprint_after(duration):
        deadline = time.monotonic() + duration
        while time.monotonic() < deadline:
            coming_and_going.remount()
            run(BIN / "churn", "cgroups", 20, coming_and_going / "file", cgroup.folder)
            with daemon.connect(check_schemas=False) as client:
                client.call("subscribe", {"params": {"metric": "fs.latency", "by": ["cgroup"]}})
                client.notification()
                for method in ("mounts", "slow", "stuck", "why"):
                    client.call(method)
        daemon.settle()
        cost = daemon.call("status")["cost"]
        assert cost["history"] <= cost["history_budget"]
        return (len(os.listdir(f"/proc/{daemon.pid}/fd")), bpf.map_bytes(daemon.pid),
                daemon.memory_besides_history())

    early, late = footprint_after(seconds / 2), footprint_after(seconds / 2)
    print(f"descriptors, map bytes, resident bytes besides history: {early}, then {late}")
    assert late[0] <= early[0] and late[1] <= early[1] + MIB / 4 and late[2] <= early[2] + 2 * MIB
    steady.finish()
    daemon.settle()
    total = daemon.row("fs.latency", where={**fs.where, "app": steady.name}, window="total")
    assert total["count"] == steady.count
