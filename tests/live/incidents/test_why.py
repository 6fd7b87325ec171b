# SPDX-License-Identifier: MIT
"""One fault is planted, and `why` must rank its cause first."""
import contextlib
import csv
import json
import os
import time
from pathlib import Path

import pytest

from lib.cgroups import ROOT
from lib.disks import FuseDisk, SlowDisk
from lib.nfs import server_stopped
from lib.place import KERNEL
from lib.system import run, unique, wait_for
from lib.workload import Spinner, Workload, run_workload

MS = 1_000_000
MIB = 1 << 20


def wait_for_time_in(watchers, work, seconds, **more):
    """Until the workload has spent that long in calls, or in those of one cause."""
    def spent(daemon):
        return daemon.row("fs.time", where={"app": work.name, **more}, window="total")["sum"] or 0
    wait_for(lambda: all(spent(daemon) >= seconds * 1e9 for daemon in watchers),
             f"{seconds} s in calls with {more}")


def first_findings(watchers, fs, start, op, cause, **more):
    """Each daemon's first finding, which must be this one, and must add up."""
    found = []
    for daemon in watchers:
        answer = daemon.call("why", where=fs.where, start=start, **more)
        said = f"{daemon.hooks}: {json.dumps(answer, indent=1)}"
        assert answer["verdict"] == "slow", said
        finding = answer["findings"][0]
        assert (finding["mount"], finding["op"], finding["cause"]) == (str(fs), op, cause), said
        assert sum(part["time"] for part in finding["causes"]) == finding["calls"]["during"]["sum"]
        assert sum(part["time"] for part in answer["causes"]) == answer["calls"]["sum"]
        found.append(finding)
    return found


def who(entries):
    return [(entry["cgroup"], entry["app"]) for entry in entries]


@pytest.mark.guest
def test_a_slow_disk(watchers, new_fs, cleanup, cgroup):
    # On the shared one, an earlier test's slow reads would be the start of this episode.
    slow_fs = new_fs("ext4", disk=cleanup(FuseDisk()))
    with Workload(slow_fs.new_folder(), "pread:0", direct=True, pause=20_000,
                  cgroup=cgroup) as reader:
        # Otherwise the set-up's writeback can take more of the disk's time than the reads.
        run("sync", "--file-system", slow_fs.path)
        start = watchers.begin(slow_fs)
        reader.go()
        for _ in range(3):
            watchers.settle()
        slow_fs.disk.set_delay(200)
        planted = time.time()
        wait_for_time_in(watchers, reader, 3, cause="disk")
        findings = first_findings(watchers, slow_fs, start, "read", "disk")
        text = watchers[0].iolens("why", slow_fs.path, f"--start=@{start}").stdout
        table = watchers[0].iolens("why", slow_fs.path, f"--start=@{start}", "--csv").stdout
        end = time.time()
        reader.finish()

    for finding in findings:
        assert (finding["io"], finding["ongoing"]) == ("direct", True)
        assert finding["since"] == pytest.approx(planted, abs=2.5)
        assert who(finding["waiters"]) == [(cgroup.path, reader.name)]
        assert finding["neighbours"] == []
        [disk] = (row for row in finding["disks"] if row["op"] == "read")
        assert disk["disk"] == slow_fs.disk.name
        assert disk["during"]["p99"] > 190 * MS > disk["before"]["p50"]
    for words in (f"read on {slow_fs} has been slow", "waiting for the disk", "Since: ",
                  f"Who waited: {reader.name} in {cgroup.path}", f"Disk {slow_fs.disk.name}: read"):
        assert words in text
    row = next(csv.DictReader(table.splitlines()))
    assert (row["mount"], row["op"], row["cause"]) == (str(slow_fs), "read", "disk")
    assert (row["source"], row["waiter_app"], row["neighbour_app"]) == ("calls", reader.name, "")
    assert row["advice"].startswith("Next: ") and row["advice"] in text

    # Once it is over, the present is well and the past still has the incident.
    afterwards = watchers.begin(slow_fs)
    watchers.settle()
    for daemon in watchers:
        assert daemon.call("why", where=slow_fs.where, start=afterwards)["findings"] == []
        of_the_host = daemon.call("why", where={"app": reader.name}, start=start, end=end)
        assert of_the_host["findings"][0]["mount"] == str(slow_fs)
    for past, then in zip(first_findings(watchers, slow_fs, start, "read", "disk", end=end),
                          findings):
        assert past["since"] == pytest.approx(then["since"], abs=0.1)


@pytest.mark.guest
@pytest.mark.parametrize("kind", ["ext4", "xfs"])
def test_a_slow_journal_device(watchers, new_fs, cleanup, kind):
    log = cleanup(SlowDisk(72))
    if kind == "ext4":
        run("mke2fs", "-q", "-F", "-b", 4096, "-O", "journal_dev", log.device, 2048)
        fs = new_fs(kind, size_mib=32, mkfs=["-J", f"device={log.device}"],
                    options=f"journal_path={log.device}")
    else:
        fs = new_fs(kind, mkfs=["-l", f"logdev={log.device},size=64m"],
                    options=f"logdev={log.device}")
    fs.callback(log.set_delay, 0)
    for daemon in watchers:
        daemon.wait_monitored(fs)
        wait_for(lambda: "being attached" not in json.dumps(daemon.collector(kind)),
                 "the journal's hooks")
    with Workload(fs.new_folder(), *["pwrite:1", "fsync:1"] * 8, pause=20_000) as writer:
        log.set_delay(150)
        start = watchers.begin(fs)
        writer.finish()
    watchers.settle()
    for daemon, finding in zip(watchers, first_findings(watchers, fs, start, "fsync", "journal")):
        assert finding["waiters"][0]["app"] == writer.name
        if kind == "xfs" and daemon.collector("xfs")["hooks"] != "fentry":
            # Only function hooks see the end of a log force, and the answer must admit that.
            gaps = daemon.call("why", where=fs.where, start=start)["unmeasured"]
            assert "the journal's own figures" in [gap["what"] for gap in gaps]
        else:
            assert max(row["during"]["max"] or 0 for row in finding["journal"]) > 140 * MS
            assert any(line.startswith("Journal: ") for line in finding["lines"])


@contextlib.contextmanager
def reading_beside_spinners(watchers, fs, cgroup, count):
    name, crowd = unique("spin"), cgroup.child("crowd")
    with contextlib.ExitStack() as stack:
        spinners = [stack.enter_context(Spinner(crowd, name=name)) for _ in range(count)]
        reader = stack.enter_context(Workload(fs.new_folder(), f"pread:0:{4 * MIB}",
                                              file_size=4 * MIB, cgroup=cgroup.child("reader")))
        start = watchers.begin(fs)
        for spinner in spinners:
            spinner.go()
        yield reader, (crowd.path, name), start


@pytest.mark.guest
def test_a_crowded_cpu(watchers, shared_fs, cgroup):
    fs = shared_fs("ext4")
    with reading_beside_spinners(watchers, fs, cgroup, 3) as (reader, spinners, start):
        wait_for_time_in(watchers, reader.go(), 2, cause="runq")
    for finding in first_findings(watchers, fs, start, "read", "runq"):
        assert who(finding["waiters"]) == [(f"{cgroup.path}/reader", reader.name)]
        neighbour = finding["neighbours"][who(finding["neighbours"]).index(spinners)]
        assert (neighbour["resource"], neighbour["unit"]) == ("cpu", "ns")
        assert neighbour["amount"] > 200 * MS
        assert finding["quota"] is None
        assert finding["run_queue"]["during"]["sum"] > 1000 * MS


@pytest.mark.guest_only
def test_a_cgroup_at_its_own_quota(watchers, shared_fs, cgroup):
    fs = shared_fs("ext4")
    for folder in (ROOT, cgroup.folder):
        (folder / "cgroup.subtree_control").write_text("+cpu")
    # The spinner is there to be blamed by mistake.
    with reading_beside_spinners(watchers, fs, cgroup, 1) as (reader, _, start):
        (cgroup.folder / "reader/cpu.max").write_text("10000 100000")
        reader.go()
        wait_for(lambda: watchers[0].row("runq.latency", where={"app": reader.name},
                                         window="total")["sum"] > 5000 * MS, "the throttling")
    watchers.settle()
    if KERNEL == "newest":
        # It throttles a task on the way back to user space, so no call is the slower for it.
        for daemon in watchers:
            answer = daemon.call("why", where=fs.where, start=start)
            assert [finding["neighbours"] for finding in answer["findings"]] in ([], [[]])
            assert answer["findings"] or f"slowed the calls of {reader.name}" in str(answer)
        return
    for finding in first_findings(watchers, fs, start, "read", "quota"):
        assert finding["quota"]["cgroup"] == f"{cgroup.path}/reader"
        assert finding["quota"]["throttled"] > 1000 * MS
        assert finding["neighbours"] == []


@pytest.mark.guest_only
def test_writes_over_the_dirty_limit(watchers, slow_fs):
    settings = Path("/proc/sys/vm")
    with Workload(slow_fs.new_folder(), "pwrite:0:65536", file_size=16 * MIB, cold=True) as writer:
        usual = (settings / "dirty_ratio").read_text()
        try:
            (settings / "dirty_bytes").write_text(str(2 * MIB))
            slow_fs.disk.set_delay(50)
            start = watchers.begin(slow_fs)
            wait_for_time_in(watchers, writer.go(), 2, cause="dirty")
        finally:
            (settings / "dirty_ratio").write_text(usual)
            slow_fs.disk.set_delay(0)
    for finding in first_findings(watchers, slow_fs, start, "write", "dirty"):
        assert (finding["io"], finding["waiters"][0]["app"]) == ("buffered", writer.name)
        assert finding["neighbours"] == []
    run("sync", "--file-system", slow_fs.path)


@pytest.mark.guest_only
def test_a_stopped_nfs_server(watchers, shared_fs):
    fs = shared_fs("nfs3")
    with Workload(fs.new_folder(), "pread:1", direct=True) as reader:
        start = watchers.begin(fs)
        with server_stopped():
            reader.go()
            wait_for(lambda: all(daemon.call("stuck", where={"app": reader.name})["calls"]
                                 for daemon in watchers), "the read to be stuck")
            for finding in first_findings(watchers, fs, start, "read", "network"):
                assert (finding["symptom"], finding["ongoing"]) == ("stuck", True)
                assert [call["pid"] for call in finding["stuck"]["calls"]] == [reader.pid]
        reader.finish()
    watchers.settle()
    for finding in first_findings(watchers, fs, start, "read", "network"):
        assert (finding["calls"]["during"]["count"], finding["stuck"]["count"]) == (1, 0)
        assert finding["causes"][0]["share"] > 0.9


@pytest.mark.guest
def test_a_bulk_writer_in_another_cgroup(watchers, slow_fs, cgroup):
    batch, database = cgroup.child("batch"), cgroup.child("database")
    with (Workload(slow_fs.new_folder(), "pwrite:0:262144", direct=True, threads=4, file_size=MIB,
                   cgroup=batch) as bulk,
          Workload(slow_fs.new_folder(), "pread:0", direct=True, cgroup=database) as reader):
        slow_fs.disk.set_delay(5)
        start = watchers.begin(slow_fs)
        bulk.go()
        wait_for_time_in(watchers, reader.go(), 3)
        wait_for(lambda: watchers[0].row("fs.bytes", where={"app": bulk.name})["sum"] > 8 * MIB,
                 "writes that dwarf the reads")
        watchers.settle()
        slow_fs.disk.set_delay(0)
    for finding in first_findings(watchers, slow_fs, start, "read", "disk"):
        assert who(finding["waiters"]) == [(database.path, reader.name)]
        [neighbour] = finding["neighbours"]
        assert who([neighbour]) == [(batch.path, bulk.name)]
        assert (neighbour["resource"], neighbour["unit"]) == ("filesystem", "bytes")
        assert neighbour["share"] > 0.9
    for daemon in watchers:
        of_the_writer = daemon.call("why", where={"app": bulk.name}, start=start)["findings"]
        assert [finding["neighbours"] for finding in of_the_writer] in ([], [[]])


@pytest.mark.guest
def test_a_healthy_filesystem(watchers, shared_fs):
    fs = shared_fs("ext4")
    with Workload(fs.new_folder(), "pwrite:101", "pread:211", "fsync:3", pause=1000) as work:
        start = watchers.begin(fs)
        work.finish()
    watchers.settle()
    for daemon in watchers:
        answer = daemon.call("why", where={**fs.where, "app": work.name}, start=start)
        assert (answer["verdict"], answer["findings"]) == ("healthy", [])
        assert answer["calls"]["count"] == 315
        assert answer["summary"][0].startswith("Nothing is wrong: 315 calls")
    assert "Nothing is wrong" in watchers[0].iolens("why", fs.path, f"--start=@{start}").stdout


@pytest.mark.guest_only
def test_a_healthy_host(watchers, shared_fs):
    """Only a guest has no other activity."""
    start = watchers.begin(shared_fs("ext4"))
    run_workload(shared_fs("ext4").new_folder(), "pwrite:101", "pread:211", "fsync:3", pause=1000)
    watchers.settle()
    for daemon in watchers:
        assert daemon.call("why", start=start)["findings"] == []


def test_it_says_what_it_could_not_see(start_daemon, slow_fs, new_fs):
    daemon = start_daemon("--disable", "block,sched")
    daemon.wait_monitored(slow_fs)
    with Workload(slow_fs.new_folder(), "pread:10", direct=True) as reader:
        slow_fs.disk.set_delay(100)
        reader.finish()
    daemon.settle()

    answer = daemon.call("why", where=slow_fs.where, window=3600)
    finding = answer["findings"][0]
    assert (finding["cause"], finding["disks"], finding["run_queue"]) == ("disk", None, None)
    assert {"the disks", "the run queue"} <= {gap["what"] for gap in answer["unmeasured"]}
    assert f"Only {round(answer['covered'])}s of this window was measured." in answer["summary"]
    assert daemon.call("why", where=slow_fs.where, window="total")["findings"][0]["op"] == "read"

    earlier = daemon.call("why", end=time.time() - 3600)
    assert (earlier["verdict"], earlier["covered"], earlier["calls"]) == ("unknown", 0, None)
    assert "before the daemon started" in earlier["summary"][0]

    in_memory = new_fs("tmpfs")
    for method in ("why", "slow", "stuck"):
        # Without the app, a task that is stuck on something unknown would be listed.
        refusal = daemon.refusal(method, where={**in_memory.where, "app": reader.name})
        assert refusal.kind == "not_measured"
    for collector in ("fs", "waits"):
        daemon.call("disable", collector=collector)
    daemon.settle()
    daemon.settle()
    for method, params in (("why", {"window": 1}), ("slow", {"window": 1}), ("stuck", {}),
                           ("subscribe", {"topic": "slow"})):
        assert daemon.refusal(method, params).kind == "not_measured"
    assert daemon.call("why", where=slow_fs.where)["findings"][0]["cause"] == "disk"


@pytest.mark.parametrize("method, params, kind, words", [
    ("why", {"where": {"io": "direct"}}, "invalid_params", "filter by `op`"),
    ("why", {"where": {"disk": "sda"}}, "invalid_params", "mount"),
    ("why", {"where": {"mount": os.devnull}}, "not_mounted", os.devnull),
    ("why", {"redact": 1}, "invalid_params", "true or false"),
    ("why", {"window": -1}, "invalid_params", "window"),
    ("slow", {"sort": "size"}, "invalid_params", "duration"),
    ("slow", {"limit": 0}, "invalid_params", "limit"),
    ("slow", {"over": "10ms"}, "invalid_params", "nanoseconds"),
    ("stuck", {"where": {"op": "mmap"}}, "invalid_params", "fsync"),
    ("subscribe", {"topic": "slow", "params": {"window": 5}}, "invalid_params", "redact"),
])
def test_bad_parameters_are_named(daemon, method, params, kind, words):
    error = daemon.refusal(method, params)
    assert error.kind == kind
    assert words in error.message
