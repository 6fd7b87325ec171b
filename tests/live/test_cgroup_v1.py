# SPDX-License-Identifier: MIT
"""A host with no cgroup v2 hierarchy."""
from pathlib import Path

import pytest

from lib.system import wait_for
from lib.workload import Workload, run_workload

pytestmark = pytest.mark.guest_only(boot="cgroup-v1")

WORDS = "only cgroup v1 is mounted"


def test_cgroups_are_not_measured_and_apps_are(daemon, shared_fs):
    assert "cgroup2" not in Path("/proc/mounts").read_text()
    fs = shared_fs()
    daemon.wait_monitored(fs)
    work = run_workload(fs.new_folder(), "pread:13")
    daemon.settle()
    assert daemon.calls(app=work.name) == {"read": 13}
    assert daemon.query("fs.latency", where=fs.where, by=["app"])["unmeasured"] == []
    for label in ("cgroup", "unit", "pod", "container"):
        assert WORDS in str(daemon.query("fs.latency", where=fs.where, by=[label])["unmeasured"])
        for method, more in (("query", {"metric": "fs.latency"}), ("why", {}), ("slow", {})):
            assert WORDS in str(daemon.refusal(method, where={label: "/db"}, **more))
    checked = daemon.iolens("check", "fs.latency", "p99", "pod=X", "--crit", "1s", check=False)
    assert checked.returncode == 3 and WORDS in checked.stdout
    assert WORDS in " ".join(daemon.iolens("status").stdout.split())


def test_a_paused_container_is_not_stuck(daemon, shared_fs, cleanup):
    group = Path("/sys/fs/cgroup/freezer/paused")
    group.mkdir()
    work = cleanup(Workload(shared_fs().new_folder(), "pwrite:0", "fsync:0", threads=2)).go()
    (group / "cgroup.procs").write_text(str(work.pid))
    (group / "freezer.state").write_text("FROZEN")
    try:
        wait_for(lambda: (group / "freezer.state").read_text() == "FROZEN\n", "the pause")
        for _ in range(4):
            daemon.settle()
        assert daemon.call("stuck", where={"app": work.name})["calls"] == []
    finally:
        (group / "freezer.state").write_text("THAWED")
    work.finish()
    daemon.settle()
    assert daemon.call("slow", where={"app": work.name}, over=2_000_000_000)["calls"] == []
