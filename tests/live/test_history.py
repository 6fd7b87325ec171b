# SPDX-License-Identifier: MIT
"""The real daemon's history gives the same known calls back, however it is asked."""
import time

import pytest

from lib.system import unique
from lib.workload import run_workload

READS, WRITES = 1013, 211


@pytest.fixture(scope="module")
def bursts(daemon, shared_fs):
    """Reads, and writes in a later tick. Gives their filter, and a time between the two."""
    fs, app = shared_fs(), unique("hist")
    daemon.wait_monitored(fs)
    run_workload(fs, f"pread:{READS}:512", name=app)
    daemon.settle()
    between = daemon.query("self.cpu", window=1)["end"]
    run_workload(fs, f"pwrite:{WRITES}:512", name=app)
    daemon.settle()
    return {"mount": fs, "app": app, "op": ["read", "write"]}, between


def test_start_and_end_part_the_calls(daemon, bursts):
    where, between = bursts
    before = daemon.table("fs.latency", "count", "op", where=where, end=between, window=300)
    after = daemon.table("fs.latency", "count", "op", where=where, start=between)
    assert (before, after) == ({"read": READS}, {"write": WRITES})
    assert daemon.row("fs.latency", where=where, start=time.time() + 60)["count"] is None


@pytest.mark.parametrize("window, step", [(300, 1), (300, 7), (3600, 60), (86400, 600)])
def test_points_and_buckets_add_up_to_their_row(daemon, bursts, window, step):
    answer = daemon.query("fs.latency", where=bursts[0], window=window, step=step, buckets=True,
                          over=2000)
    [row] = answer["rows"]
    assert row["count"] == READS + WRITES == sum(count for _, count in row["buckets"])
    assert row["over"] == sum(count for edge, count in row["buckets"] if edge > row["over_edge"])
    assert row["rate"] * answer["covered"] == pytest.approx(row["count"])
    for field in ("count", "sum", "over"):
        assert sum(point[field] or 0 for point in row["points"]) == row[field]
    assert all((point["count"] is None) == (point["covered"] == 0) for point in row["points"])


def test_total_sort_and_limit(daemon, bursts):
    answer = daemon.query("fs.bytes", where=bursts[0], window="total", by=["op"], sort="sum",
                          limit=1)
    [row] = answer["rows"]
    assert (row["labels"], row["sum"]) == ({"op": "read"}, READS * 512)
    assert answer["truncated"]


def test_every_metric_answers_by_all_its_labels_or_says_why_not(daemon, shared_fs, bursts):
    daemon.wait_monitored(shared_fs("xfs"))
    daemon.settle()
    daemon.settle()
    metrics = daemon.call("metrics")["metrics"]
    # These need function hooks, the cpu and memory controllers on cgroup v2, and dm or md.
    may_be_refused = {"fs.queued", "cpu.throttled", "memory.refaults", "memory.limit_hits",
                      "volume.latency"}
    with_rows = set()
    for metric in metrics:
        params = {"metric": metric["name"], "by": metric["labels"], "window": 300, "step": 100,
                  "limit": 3}
        is_on = metric["collector"] not in ("dcache", "pagecache", "perf")
        assert metric["available"] == is_on or metric["name"] in may_be_refused, metric
        if not metric["available"]:
            # An earlier test may have had its collector on.
            refusal = daemon.refusal("query", {**params, "window": 1, "step": 1})
            assert refusal.kind == "not_measured" and "because" in refusal.message
            continue
        answer = daemon.call("query", params)
        assert answer["kind"] == metric["kind"] and answer["covered"] > 0
        for row in answer["rows"]:
            assert list(row["labels"]) == metric["labels"]
            with_rows.add(metric["name"])
    assert with_rows >= {"fs.latency", "fs.bytes", "fs.time", "runq.latency", "self.cpu"}


def test_cursor_of_another_run_is_told_of_the_restart(daemon, start_daemon):
    cursor = daemon.mark()
    assert not daemon.query("self.cpu", after=cursor)["restarted"]
    restarted = start_daemon()
    restarted.settle()
    answer = restarted.query("self.cpu", after=cursor)
    assert answer["restarted"] and answer["gap"] == 0 and answer["covered"] > 0
