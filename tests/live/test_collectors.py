# SPDX-License-Identifier: MIT
"""Collectors come and go one by one, and docs/metrics.md describes what they give."""
import json
import os
import re

import pytest

from lib import bpf
from lib.layers import Span, enabled, wait_measured, why_not
from lib.namespaces import replaced
from lib.place import REPO
from lib.system import run, wait_for
from lib.workload import Workload

# How each one's tracepoints start.
TRACEPOINTS = {"block": "block_rq_", "ext4": "jbd2_", "xfs": "xfs_log_", "pagecache": "mm_filemap_"}
FS_LABELS = ["mount", "fstype", "device", "devnum", "fsid"]


def test_a_collector_that_is_off_has_no_program(start_daemon, shared_fs):
    for kind in "ext4", "xfs":
        shared_fs(kind)
    daemon = start_daemon("--disable", "all")
    bare = bpf.program_ids(daemon.pid)

    def attached():
        return {name for name, start in TRACEPOINTS.items()
                if any(point.startswith(start) for point in bpf.tracepoints(daemon.pid))}

    assert attached() == set()
    for name in TRACEPOINTS:
        with enabled(daemon, name):
            assert wait_for(attached, f"{name} to attach") == {name}
        assert attached() == set()
        assert bpf.program_ids(daemon.pid) == bare


@pytest.mark.guest_only
def test_function_hooks_go_with_their_collector(daemon):
    def lookup_hooks():
        programs = json.loads(run("bpftool", "-j", "prog").stdout)
        return bpf.program_ids(daemon.pid) & {program["id"] for program in programs
                                              if program.get("name") == "iolens_lookup"}

    with enabled(daemon, "dcache"):
        assert lookup_hooks()
    assert not lookup_hooks()
    assert "enable dcache" in why_not(daemon, "dcache.lookups", app="none")


@pytest.mark.parametrize("toggled, metric, field", [("pagecache", "fs.latency", "count"),
                                                    ("fs", "pagecache.reads", "sum")])
def test_switching_one_collector_costs_another_no_call(start_daemon, shared_fs, toggled, metric,
                                                       field):
    mount = shared_fs("ext4")
    daemon = start_daemon("--enable", "pagecache", hooks="syscall")
    daemon.wait_monitored(mount)
    # The reader must be making calls at the very moment of a switch, so keep off its CPU.
    reader_cpu = min(os.sched_getaffinity(0))
    os.sched_setaffinity(daemon.pid, os.sched_getaffinity(0) - {reader_cpu} or {reader_cpu})
    with Workload(mount.new_folder(), "pread:0:1") as reader:
        span = Span(daemon, app=reader.name, **mount.where)
        reader.go()
        for _ in range(23):
            daemon.call("disable", collector=toggled)
            daemon.call("enable", collector=toggled)
        reader.finish()
    daemon.settle()
    answer = span.query(metric)
    assert 0 <= reader.count - answer["rows"][0][field] <= answer["lost"] < reader.count / 100


def test_one_failure_leaves_the_others_running(start_daemon, shared_fs):
    mount = shared_fs("ext4")
    with replaced("/proc/sys/fs/dentry-state", "/dev/null"):
        daemon = start_daemon("--enable", "all", hooks="syscall")
    states = {entry["name"]: entry["state"] for entry in daemon.call("status")["collectors"]}
    del states["perf"]  # It depends on the machine's having a PMU.
    assert states == {**dict.fromkeys(states, "on"), "dcache": "unavailable"}
    assert "unavailable" in why_not(daemon, "dcache.entries", state="total")
    wait_measured(daemon, "ext4.stats", stat="commits", **mount.where)
    with mount.frozen():
        pass
    daemon.settle()
    assert daemon.row("block.size", where={**mount.where, "op": "write"})["sum"] > 0


def test_attribution_can_be_off_for_one_collector(start_daemon, shared_fs):
    mount = shared_fs("ext4")
    daemon = start_daemon(config="[pagecache]\nenabled = on\nattribution = off\n")
    (mount.new_folder() / "file").write_bytes(b"x" * 65536)
    daemon.settle()
    where = {**mount.where, "context": "write"}
    assert daemon.row("pagecache.filled", where=where)["sum"] == 65536
    assert "attribution is off" in why_not(daemon, "pagecache.filled", app="python3")


def test_the_manual_describes_every_metric_and_value(daemon):
    manual = (REPO / "docs/metrics.md").read_text()
    rows = re.findall(r"^\| `(\w+\.\w+)` \| (\w+), (\w+) \|([^|]*)\|", manual, re.M)
    documented = {name: (kind, unit, re.findall(r"\w+", labels))
                  for name, kind, unit, labels in rows}
    sections = {text.split()[0]: text for text in manual.split("\n## ")}
    catalogue = daemon.call("metrics")["metrics"]
    assert sorted(documented) == sorted(metric["name"] for metric in catalogue)
    for metric in catalogue:
        kind, unit, labels = documented[metric["name"]]
        assert (kind, unit) == (metric["kind"], metric["unit"]), metric["name"]
        short = {"FS": FS_LABELS, "WHO": ["cgroup", "app"]}
        assert {name for label in labels for name in short.get(label, [label])} \
            == set(metric["labels"]), metric["name"]
        words = re.findall(r"\w+", " ".join(re.findall(r"`([^`]+)`",
                                                       sections[metric["collector"]])))
        for values in metric["values"].values():
            assert {value["name"] for value in values} - {""} <= set(words), metric["name"]
