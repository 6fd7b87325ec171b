# SPDX-License-Identifier: MIT
"""An answer about the past is qualified by how things stood then."""
import time

import pytest

from lib.disks import FuseDisk
from lib.filesystems import MKFS
from lib.system import run, wait_for
from lib.workload import run_workload


def fsyncs(fs, **span):
    return dict(metric="fs.latency", where={**fs.where, "op": "fsync"}, **span)


@pytest.mark.guest(long=True)
def test_a_span_in_which_a_type_was_off_is_not_measured(start_daemon, new_fs):
    xfs, ext4 = new_fs("xfs"), new_fs("ext4", size_mib=32)
    daemon = start_daemon()
    daemon.wait_monitored(xfs)
    daemon.wait_monitored(ext4)
    before = daemon.mark()
    run_workload(xfs.new_folder(), "fsync:5")

    daemon.reload("[filesystems]\nxfs = off\n")
    wait_for(lambda: not daemon.filesystem(xfs)["monitored"], "xfs to be let go")
    daemon.settle()
    start = time.time()
    for fs in xfs, ext4:
        run_workload(fs.new_folder(), "fsync:37")
    daemon.settle()
    span = {"start": start, "end": time.time()}
    daemon.settle()
    daemon.reload("")
    daemon.wait_monitored(xfs)
    run_workload(xfs.new_folder(), "fsync:11")
    daemon.settle()

    # Waits are still listed, and `over` leaves them out: it is the empty list that would mislead.
    for refused in (daemon.refusal("query", fsyncs(xfs, **span)),
                    daemon.refusal("slow", where=xfs.where, over=60_000_000_000, **span)):
        assert refused.kind == "not_measured" and "was turned off" in str(refused)
    why = daemon.call("why", where=xfs.where, **span)
    assert why["verdict"] == "unknown" and "was turned off" in why["summary"][0]
    assert daemon.call("query", fsyncs(ext4, **span))["rows"][0]["count"] == 37
    assert any(gap["what"] == f"calls on {xfs}" and "was turned off" in gap["reason"]
               for gap in daemon.call("why", **span)["unmeasured"])

    whole = daemon.call("query", fsyncs(xfs, after=before))
    assert whole["rows"][0]["count"] == 5 + 11
    assert whole["covered"] < whole["end"] - whole["start"] - (span["end"] - start)
    assert [(gap["partial"], "was turned off" in gap["reason"])
            for gap in whole["unmeasured"]] == [(True, True)]


@pytest.mark.guest(long=True)
def test_a_moment_without_the_collector_is_left_out_of_covered(start_daemon, shared_fs):
    fs = shared_fs()
    daemon = start_daemon()
    daemon.wait_monitored(fs)
    cursor = daemon.mark()
    first_asked = time.monotonic()
    daemon.call("disable", collector="fs")
    surely_off = time.monotonic()
    time.sleep(0.3)
    least = time.monotonic() - surely_off
    daemon.call("enable", collector="fs")
    most = time.monotonic() - first_asked
    daemon.settle()

    for where in {}, fs.where:
        answer = daemon.query("fs.latency", where={**where, "op": "read"}, after=cursor)
        left_out = answer["end"] - answer["start"] - answer["covered"]
        assert least - 0.003 <= left_out <= most + 0.003
        assert {"labels": {}, "partial": True,
                "reason": "the fs collector was off"} in answer["unmeasured"]


@pytest.fixture
def stalled(daemon, new_fs, cleanup):
    """A filesystem on which 13 fsyncs have just taken over 100 ms each."""
    fs = new_fs("ext4", disk=cleanup(FuseDisk(64)))
    fs.fsid = daemon.wait_monitored(fs)["fsid"]
    daemon.settle()
    fs.start = time.time()
    fs.disk.set_delay(100)
    fs.work = run_workload(fs.new_folder(), "fsync:13")
    fs.disk.set_delay(0)
    daemon.settle()
    fs.end = time.time()
    return fs


@pytest.mark.guest(kernel="6.1")
def test_a_stall_is_found_after_its_filesystem_is_mounted_again(daemon, stalled):
    stalled.remount()
    fsid = daemon.wait_monitored(stalled)["fsid"]
    run_workload(stalled.new_folder(), "fsync:7")
    daemon.settle()

    for span, picked in [({"start": stalled.start}, [stalled.fsid, fsid]),
                         ({"start": stalled.start, "end": stalled.end}, [stalled.fsid])]:
        why = daemon.call("why", where=stalled.where, **span)
        finding = why["findings"][0]
        assert (finding["fsid"], finding["op"]) == (stalled.fsid, "fsync")
        assert finding["waiters"][0]["app"] == stalled.work.name
        assert [entry["fsid"] for entry in why["filesystems"]] == picked
    shown = daemon.iolens("why", stalled.path, "--start", f"@{stalled.start:.3f}").stdout
    assert f"fsync on {stalled} " in shown and "Nothing is wrong" not in shown
    assert daemon.call("query", fsyncs(stalled, start=stalled.start))["rows"][0]["count"] == 13 + 7
    assert daemon.call("query", fsyncs(stalled, window="total"))["rows"][0]["count"] == 7


@pytest.mark.guest(kernel="6.12")
def test_another_filesystem_at_the_same_path_is_never_added_in(daemon, stalled):
    stalled.unmount()
    run(*MKFS["ext4"], stalled.source)
    stalled.mount()
    fsid = daemon.wait_monitored(stalled)["fsid"]
    run_workload(stalled.new_folder(), "fsync:7")
    daemon.settle()

    since = daemon.call("query", fsyncs(stalled, start=stalled.start))
    assert since["rows"][0]["count"] == 7
    assert [(entry["fsid"], entry["unmounted_at"]) for entry in since["filesystems"]] == [
        (fsid, None)]
    then = daemon.call("query", fsyncs(stalled, start=stalled.start, end=stalled.end))
    assert then["rows"][0]["count"] == 13
    assert [entry["fsid"] for entry in then["filesystems"]] == [stalled.fsid]


@pytest.mark.guest(kernel="6.1")
@pytest.mark.parametrize("kind", ["xfs", "btrfs"])
def test_a_filesystem_is_known_again_and_told_from_its_successor(daemon, new_fs, kind):
    fs = new_fs(kind)
    counts = []
    for count, anew in (3, False), (5, False), (7, True):
        if counts:
            fs.unmount()
            if anew:
                run(*MKFS[kind], fs.source)
            fs.mount()
        daemon.wait_monitored(fs)
        run_workload(fs.new_folder(), f"fsync:{count}")
        daemon.settle()
        counts.append(daemon.call("query", fsyncs(fs, window=590))["rows"][0]["count"])
    assert counts == [3, 3 + 5, 7]
