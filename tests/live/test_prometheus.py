# SPDX-License-Identifier: MIT
"""`iolens prometheus`, /metrics in a real Prometheus, and the shipped dashboard and rules."""
import contextlib
import json
import math
import os
import re
import stat

import pytest

from lib.daemon import run_program
from lib.dashboards import (Prometheus, Relay, Samples, Web, assert_counted, promtool,
                            with_new_collector)
from lib.disks import SlowDisk
from lib.place import REPO
from lib.system import wait_for
from lib.workload import Workload, run_workload

SHIPPED = REPO / "packaging/prometheus"
LATENCY = "iolens_fs_latency_seconds"


def scrape(daemon, *flags):
    text = daemon.iolens("prometheus", *flags).stdout
    promtool("check", "metrics", input=text)
    samples = Samples(text)
    series = [(name, tuple(sorted(labels.items()))) for name, labels, _ in samples]
    assert len(set(series)) == len(series)
    return samples


def test_alert_rules_pass_their_tests():
    promtool("check", "rules", SHIPPED / "alerts.yml")
    assert "SUCCESS" in promtool("test", "rules", SHIPPED / "alerts.test.yml").stdout


def test_histogram_repeats_the_daemons_own_figures(daemon, new_fs, folder, cgroup):
    path = folder / 'a "b" \\c\nd'
    path.mkdir()
    fs = new_fs(path=path)
    where = {"fsid": daemon.wait_monitored(fs)["fsid"], "op": "fsync"}
    work = run_workload(fs, "pwrite:41:4096", "fsync:37", cgroup=cgroup)
    assert_counted(daemon, 37, **where)
    row = daemon.row("fs.latency", where=where, window="total", buckets=True)

    samples = scrape(daemon)
    [(labels, count)] = samples.select(LATENCY + "_count", **where)
    assert count == 37
    assert labels["mount"] == str(path)
    assert sorted(labels) == ["device", "devnum", "fsid", "fstype", "mount", "op"]
    assert samples.values(LATENCY + "_sum", **where) == [row["sum"] / 1e9]
    buckets = [(float(labels["le"]), value)
               for labels, value in samples.select(LATENCY + "_bucket", **where)]
    assert buckets == [(2**power / 1e9, sum(n for edge, n in row["buckets"] if edge <= 2**power))
                       for power in range(10, 37)] + [(math.inf, count)]
    assert not any("app" in labels or "cgroup" in labels for _, labels, _ in samples)

    samples = scrape(daemon, "--who")
    who = {"app": work.name, "cgroup": cgroup.path}
    assert samples.values(LATENCY + "_count", **where, **who) == [37]
    assert samples.values("iolens_fs_bytes_total", op="write", **who) == [41 * 4096]


def test_filesystems_on_one_mount_point_stay_apart_and_leave_at_unmount(daemon, new_fs):
    lower = new_fs()
    fsids = [daemon.wait_monitored(lower)["fsid"]]
    run_workload(lower, "fstat:11")
    upper = new_fs(path=lower.path)
    fsids.append(wait_for(lambda: {daemon.wait_monitored(upper)["fsid"]} - set(fsids)).pop())
    run_workload(upper, "fstat:1013")
    daemon.settle()

    def counts():
        return {labels["fsid"]: value for labels, value in scrape(daemon).select(
            LATENCY + "_count", mount=lower.path, op="getattr")}

    exact = daemon.table("fs.latency", "count", "fsid", window="total",
                         where={"fsid": fsids, "op": "getattr"})
    assert counts() == exact and 0 < exact[fsids[0]] < 500 < exact[fsids[1]]
    upper.unmount()
    wait_for(lambda: list(counts()) == fsids[:1], "the unmounted one to leave")


def test_not_measured_is_absent_and_flagged(start_daemon, shared_fs, new_fs):
    daemon = start_daemon(hooks="syscall")
    fs, memory = shared_fs("btrfs"), new_fs("tmpfs")
    daemon.wait_monitored(fs)
    run_workload(fs.new_folder(), "fsync:3", "unlink:3")
    daemon.settle()
    samples = scrape(daemon)
    assert samples.values("iolens_filesystem_monitored", mount=fs) == [1]
    assert samples.values("iolens_filesystem_monitored", mount=memory) == [0]
    assert not samples.values(LATENCY + "_count", mount=memory)
    assert not samples.values(LATENCY + "_count", mount=fs, op="unlink")
    assert samples.values("iolens_unmeasured", metric="fs.latency", fstype="btrfs", op="unlink",
                          partial="false") == [1]
    assert samples.values("iolens_metric_available", metric="fs.latency") == [1]

    daemon.call("disable", collector="fs")
    samples = scrape(daemon)
    # Asynchronous requests have a collector of their own, which sees the whole machine's.
    assert not [name for name, _, _ in samples if name.startswith("iolens_fs_")
                and not name.startswith("iolens_fs_async_")]
    assert samples.values("iolens_metric_available", metric="fs.latency") == [0]
    assert samples.values("iolens_collector_state", collector="fs") == [0, 1, 0]


def test_output_file_is_replaced_whole_and_says_when_the_daemon_is_gone(daemon, folder):
    output = folder / "iolens.prom"
    assert daemon.iolens("prometheus", "--output", output, umask=0o077).stdout == ""
    assert stat.S_IMODE(output.stat().st_mode) == 0o644
    with open(output) as reader:
        done = daemon.iolens("prometheus", "--output", output, "--socket", folder / "none",
                             check=False)
        assert Samples(reader.read()).values("iolens_up") == [1]
    assert done.returncode == 1 and "no daemon" in done.stderr
    assert Samples(output.read_text()) == [("iolens_up", {}, 0)]

    os.mkfifo(folder / "fifo")
    for path, code, message in [(folder / "fifo", 2, "regular file"),
                                (folder / "none/iolens.prom", 1, "directory must exist")]:
        done = daemon.iolens("prometheus", "--output", path, check=False)
        assert done.returncode == code and message in done.stderr
    assert sorted(os.listdir(folder)) == ["fifo", "iolens.prom"]


def test_a_new_collector_is_exported(daemon, shared_fs, cleanup):
    fs = shared_fs()
    daemon.wait_monitored(fs)
    run_workload(fs.new_folder(), "fsync:3")
    daemon.settle()
    relay = cleanup(Relay(daemon, with_new_collector))
    samples = Samples(run_program("iolens", "prometheus", "--socket", relay.socket).stdout)
    assert samples.values("iolens_future_waits_seconds_count", mount=fs, op="fsync")[0] > 0


def dashboard_queries(**variables):
    dashboard = json.loads((SHIPPED / "grafana-dashboard.json").read_text())
    variables.update(__rate_interval="5m", __range="5m")
    for panel in dashboard["panels"]:
        for target in panel.get("targets", []):
            yield panel["title"], re.sub(r"\$(\w+)", lambda name: variables[name[1]],
                                         target["expr"])
    for variable in dashboard["templating"]["list"]:
        if selector := re.fullmatch(r"label_values\((.*), \w+\)", variable["query"]):
            yield variable["label"], selector[1].replace("$instance", variables["instance"])


def test_shipped_queries_name_only_exported_families(start_daemon, shared_fs):
    mounts = shared_fs("ext4"), shared_fs("xfs")
    daemon = start_daemon("--enable", "all")
    for mount in mounts:
        daemon.wait_monitored(mount)
    daemon.settle()
    families = set(re.findall(r"# TYPE (\w+)", daemon.iolens("prometheus").stdout))
    shipped = "".join((SHIPPED / name).read_text()
                      for name in ("alerts.yml", "grafana-dashboard.json"))
    used = {re.sub(r"_(bucket|count|sum)$", "", name)
            for name in re.findall(r"iolens_\w+", shipped)}
    # That one needs function hooks: the next test finds it in a guest.
    assert LATENCY in used and used - families <= {"iolens_dcache_lookups_total"}


@pytest.mark.guest_only(kernel="6.12")
def test_cache_families_have_the_names_that_the_dashboard_uses(start_daemon, new_fs):
    fs = new_fs()
    daemon = start_daemon("--enable", "dcache,pagecache")
    daemon.wait_monitored(fs)

    def exported():
        run_workload(fs.new_folder(), "stat:5", "pwrite:5:4096")
        samples = Samples(daemon.iolens("prometheus").stdout)
        return (samples.values("iolens_dcache_lookups_total", mount=fs, result="hit")
                and samples.values("iolens_pagecache_filled_bytes_total", mount=fs))

    wait_for(exported, "both caches' families")


def test_prometheus_watches_two_daemons(start_daemon, new_fs, cleanup):
    disk = cleanup(SlowDisk())
    fs = new_fs(disk=disk)
    daemons = {name: start_daemon() for name in "ab"}
    for daemon in daemons.values():
        daemon.wait_monitored(fs)
    webs = {name: cleanup(Web(daemon.socket, "--who", "--metrics-only"))
            for name, daemon in daemons.items()}
    prometheus = cleanup(Prometheus(webs))

    def expect(expression, values):
        with contextlib.suppress(AssertionError):
            wait_for(lambda: prometheus.query(expression) == values)
        assert prometheus.query(expression) == values, expression

    def load():
        run_workload(fs.new_folder(), "pwrite:3:4096", "fsync:3", "syncfs:1", "uring_read:1:4096",
                     name="background")
        with fs.frozen():
            pass
        misaligned = os.open(fs / "direct", os.O_WRONLY | os.O_CREAT | os.O_DIRECT)
        with pytest.raises(OSError), open(misaligned, "wb", buffering=0) as file:
            file.write(b"x")

    load()
    reads = cleanup(Workload(fs, "pread:101:4096", direct=True))
    disk.set_delay(5)
    reads.finish()
    disk.set_delay(0)
    mine = f'{{app="{reads.name}",op="read",mount="{fs}"}}'
    for daemon in daemons.values():
        assert_counted(daemon, 101, app=reads.name, op="read")
    expect(f"{LATENCY}_count{mine}", {"a": 101, "b": 101})
    expect(f"sum(iolens_fs_bytes_total{mine})", {None: 2 * 101 * 4096})
    for name, daemon in daemons.items():
        row = daemon.row("fs.latency", where={"app": reads.name, "op": "read"}, window="total")
        assert row["p50"] > 5e6
        for share, field in (0.5, "p50"), (0.9, "p90"), (0.99, "p99"):
            top = 2 ** math.ceil(math.log2(row[field]))
            found = prometheus.query(f"histogram_quantile({share}, {LATENCY}_bucket{mine})")
            assert top / 2 < found[name] * 1e9 <= top + 1

    # These need a stuck call, a collector that starts off, or function hooks.
    may_be_empty = {"Stuck calls by mount", "Dentry cache lookups", "Page cache fills",
                    "XFS log wait p99", "Open findings", "Stuck tasks by cause"}
    queries = list(dashboard_queries(instance=".*", mount=".*", op=".*"))
    assert len(queries) > 20
    for title, expression in queries:
        if not prometheus.query(expression) and title not in may_be_empty:
            wait_for(lambda: load() or prometheus.query(expression), f"data for {title}")
    expect('ALERTS{alertname="IolensDown"}', {})

    stuck = cleanup(Workload(fs, "pread:1:4096", direct=True))
    disk.hold()
    stuck.go()
    expect(f'max by (instance) (iolens_fs_stuck_age_seconds{{mount="{fs}"}}) > bool 1',
           {"a": 1, "b": 1})
    assert prometheus.query(dict(queries)["Stuck calls by mount"]).keys() == {"a", "b"}
    expect(f'max by (instance) (ALERTS{{alertname="IolensFinding",mount="{fs}",cause="disk"}})',
           {"a": 1, "b": 1})
    assert prometheus.query(dict(queries)["Open findings"]).keys() == {"a", "b"}
    disk.release()
    stuck.finish()
    expect(f'sum(iolens_fs_stuck{{mount="{fs}"}}) > 0', {})
    expect(f'sum(resets({LATENCY}_count{{mount="{fs}"}}[10m]))', {None: 0})

    daemons["b"].stop()
    expect("iolens_up", {"a": 1, "b": 0})
    expect(f"{LATENCY}_count{mine}", {"a": 101})
    expect('ALERTS{alertname="IolensDown"}', {"b": 1})
    start_daemon(socket=daemons["b"].socket)
    expect("iolens_up", {"a": 1, "b": 1})
