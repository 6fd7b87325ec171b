# SPDX-License-Identifier: MIT
"""Latencies agree with independent clocks, and slow calls are neither lost nor invented."""
import json
import math
from pathlib import Path

import pytest

from lib import nfs
from lib.disks import SlowDisk
from lib.filesystems import mount_new
from lib.system import run, wait_for
from lib.workload import Workload, run_workload

MS = 1_000_000
BUCKET_ERROR = 0.032


@pytest.fixture(scope="session")
def slow_ext4():
    with SlowDisk(64) as disk, mount_new("ext4", disk=disk) as fs:
        yield fs


@pytest.fixture
def slow_fs(slow_ext4, hooked):
    hooked.wait_monitored(slow_ext4)
    yield slow_ext4
    slow_ext4.disk.set_delay(0)


def percentile(values, share):
    return sorted(values)[math.ceil(share * len(values)) - 1]


def sleeping_threads(pid):
    tasks = Path(f"/proc/{pid}/task").iterdir()
    return sum((task / "stat").read_text().rpartition(") ")[2][0] == "D" for task in tasks)


@pytest.mark.guest
def test_percentiles_agree_with_the_workloads_own_clock(hooked, slow_fs, cleanup):
    fast = cleanup(Workload(slow_fs.new_folder(), "pread:31", direct=True, timings=True))
    slow = cleanup(Workload(slow_fs.new_folder(), "pread:11", direct=True, timings=True,
                            name=fast.name))
    slow_fs.disk.set_delay(20)
    fast.finish()
    slow_fs.disk.set_delay(80)
    slow.finish()
    hooked.settle()

    own = fast.steps[0].timings + slow.steps[0].timings
    row = hooked.row("fs.latency", where={"app": fast.name, "io": "direct"}, buckets=True)
    assert row["count"] == len(own)
    # The workload's clock also runs while it waits for a CPU outside the call.
    for field, share in (("p50", 0.5), ("p90", 0.9)):
        assert 0.85 <= row[field] / percentile(own, share) <= 1 + BUCKET_ERROR, field
    assert row["max"] <= max(own) * (1 + BUCKET_ERROR)
    assert 0.85 * sum(own) <= row["sum"] <= sum(own)
    # dm-delay counts in jiffies, so it can be one short.
    lowest_edge = row["buckets"][0][0]
    assert lowest_edge >= min(20 * MS, min(own) * 0.9)
    assert row["p50"] >= 20 * MS * (1 - BUCKET_ERROR)


def test_percentiles_agree_with_fio(hooked, slow_fs, cgroup):
    data = slow_fs.new_folder() / "data"
    data.write_bytes(b"x" * (1 << 20))
    run("sync", data)
    slow_fs.disk.set_delay(10)
    report = run("sh", "-c", 'echo 0 >"$0/cgroup.procs" && exec "$@"', cgroup.folder, "fio",
                 "--name=reads", f"--filename={data}", "--rw=randread", "--bs=4k", "--direct=1",
                 "--ioengine=psync", "--number_ios=151", "--output-format=json").stdout
    hooked.settle()
    fio = json.loads(report)["jobs"][0]["read"]
    row = hooked.row("fs.latency", where={**slow_fs.where, "cgroup": cgroup.path, "op": "read"})
    assert row["count"] == fio["total_ios"]
    assert row["mean"] == pytest.approx(fio["clat_ns"]["mean"], rel=0.1)
    for field, name in (("p50", "50.000000"), ("p90", "90.000000")):
        assert row[field] == pytest.approx(fio["clat_ns"]["percentile"][name], rel=0.1)


@pytest.mark.guest
def test_asynchronous_io_is_queued_and_never_a_fast_read(hooked, slow_fs, cleanup):
    work = cleanup(Workload(slow_fs.new_folder(), "aio_read:3", "uring_read:5", "aio_write:7",
                            "uring_write:11", direct=True))
    slow_fs.disk.set_delay(20)
    work.finish()
    hooked.settle()
    where = {**slow_fs.where, "app": work.name}
    assert hooked.calls(**where) == {}
    assert hooked.row("fs.errors", where=where)["sum"] == 0
    if hooked.hooks == "syscall":
        assert hooked.refusal("query", metric="fs.queued", where=where).kind == "not_measured"
    else:
        assert hooked.table("fs.queued", "sum", "op", where=where) == {"read": 8, "write": 18}


@pytest.mark.guest
def test_256_blocked_fsyncs_are_all_accounted_for(hooked, slow_fs, cleanup):
    work = cleanup(Workload(slow_fs.new_folder(), "fsync:1", threads=256, file_size=512))
    mark = hooked.mark()
    slow_fs.disk.hold()
    work.go()
    wait_for(lambda: sleeping_threads(work.pid) == 256, "every thread to block")
    slow_fs.disk.release()
    work.finish()
    hooked.settle()
    answer = hooked.query("fs.latency", where={"app": work.name}, after=mark)
    assert (answer["rows"][0]["count"], answer["lost"]) == (256, 0)


@pytest.mark.guest_only
def test_dead_nfs_server_does_not_stall_the_daemon(start_daemon, new_fs, shared_fs, cleanup):
    remote, local = new_fs("nfs3", options="noac"), shared_fs()
    hung = cleanup(Workload(remote, "pread:1", direct=True))
    with nfs.server_stopped():
        # Started with the server already gone, so that its start is tested too.
        daemon = start_daemon(config="[filesystems]\nxfs = off\nbtrfs = off\n")
        for fs in (remote, local):
            daemon.wait_monitored(fs)
        hung.go()
        wait_for(lambda: sleeping_threads(hung.pid), "the read to hang")
        work = run_workload(local.new_folder(), "pread:17")
        daemon.settle()
        daemon.settle()
        assert daemon.calls(app=work.name) == {"read": 17}
        assert str(remote) in daemon.iolens("mounts").stdout
        daemon.close()
        assert sleeping_threads(hung.pid)
    hung.finish()
