# SPDX-License-Identifier: MIT
"""`iolens netdata`, by itself and under a real Netdata."""
import collections
import re
import shlex
import subprocess
import time

import pytest

from lib.daemon import assert_no_sanitizer_report, run_program
from lib.dashboards import Netdata, Relay, assert_counted, with_new_collector
from lib.disks import SlowDisk
from lib.place import BIN, PATIENCE
from lib.system import Resource, new_folder, unique, wait_for
from lib.workload import Workload, run_workload


class Plugin(Resource):
    """The plugin's output, read as Netdata would."""

    def __init__(self, socket_path, *arguments):
        super().__init__()
        self.errors = new_folder() / "errors"
        with open(self.errors, "wb") as errors:
            self.process = self.spawn(BIN / "iolens", "netdata", *arguments, "--socket",
                                      socket_path, stdout=subprocess.PIPE, stderr=errors, text=True)
        self.callback(lambda: assert_no_sanitizer_report(self.errors.read_text()))
        self.charts = {}
        self.names = collections.defaultdict(dict)

    def sample(self):
        """{chart id: {dimension name: value}} of the next interval."""
        values = collections.defaultdict(dict)
        while "up" not in values["iolens.up"]:
            word, *fields = shlex.split(self.process.stdout.readline())
            if word in ("CHART", "BEGIN"):
                chart = fields[0]
            if word == "CHART":
                self.charts[chart] = dict(zip(
                    "id name title units family context style priority interval options".split(),
                    fields))
            elif word == "DIMENSION":
                self.names[chart][fields[0]] = fields[1]
            elif word == "SET":
                values[chart][self.names[chart][fields[0]]] = int(fields[2])
        return values

    def until(self, condition):
        return wait_for(lambda: condition(self.sample()), "a sample", PATIENCE)


def test_interval_is_kept_and_checked(daemon, cleanup):
    plugin = cleanup(Plugin(daemon.socket, "2"))
    began = time.monotonic()
    for _ in range(3):
        plugin.sample()
    assert time.monotonic() - began > 3
    assert {chart["interval"] for chart in plugin.charts.values()} == {"2"}
    for bad in "0", "1.5", "soon", "":
        done = run_program("iolens", "netdata", bad, "--socket", daemon.socket, check=False)
        assert done.returncode == 2 and "whole seconds" in done.stderr


def test_a_long_interval_is_not_spent_in_silence(daemon, cleanup):
    plugin = cleanup(Plugin(daemon.socket, "3600"))
    plugin.sample()
    assert [plugin.process.stdout.readline() for _ in range(2)] == ["END\n", "\n"]


@pytest.mark.long
def test_netdata_keeps_a_plugin_with_a_long_interval(daemon, cleanup):
    netdata = cleanup(Netdata(daemon.socket, interval=130))
    chart = wait_for(lambda: netdata.charts("iolens.up"), "the plugin's first chart")["iolens.up"]
    assert chart["update_every"] == 130
    wait_for(lambda: time.sleep(1) or netdata.points("iolens.up"), "a stored sample", 420)
    assert not re.search(r"ERROR.*PLUGINSD\[iolens", netdata.log())


def test_findings_waits_and_owners_are_charted(daemon, new_fs, cleanup):
    disk = cleanup(SlowDisk())
    fs = new_fs(disk=disk)
    daemon.wait_monitored(fs)
    work = cleanup(Workload(fs, "pread:1:4096", direct=True))
    plugin = cleanup(Plugin(daemon.socket))
    cleanup(Resource()).callback(disk.release)
    disk.hold()
    work.go()
    findings = plugin.until(lambda sample: sample["iolens.findings"].get("disk")
                            and sample["iolens.findings"])
    assert findings.pop("all") == sum(findings.values())
    disk.release()
    work.finish()
    run_workload(fs.new_folder(), "uring_read:3:4096", "syncfs:1", direct=True)
    with fs.frozen():
        pass
    wanted = {"iolens.fs_async", "iolens.block_requests", "iolens.block_bytes_by_app",
              "iolens.block_inflight", "iolens.fs_other_latency", "iolens.wait_latency"}
    plugin.until(lambda _: wanted <= {chart["context"] for chart in plugin.charts.values()})


def test_plugin_waits_for_the_daemon_and_drops_what_is_not_measured(start_daemon, shared_fs,
                                                                    folder, cleanup):
    fs = shared_fs()
    plugin = cleanup(Plugin(folder / "socket"))
    assert [plugin.sample() for _ in range(2)] == [{"iolens.up": {"up": 0}}] * 2
    assert plugin.errors.read_text().count("no daemon") == 1

    daemon = start_daemon(socket=folder / "socket")
    chart = plugin.until(lambda sample: next(
        (name for name in sample if re.fullmatch(r"iolens.fs_latency_.*_fsync", name)
         and plugin.charts[name]["family"] == str(fs)), None))
    daemon.call("disable", collector="fs")
    plugin.until(lambda sample: sample["iolens.collectors"]["fs"] == 0)
    assert plugin.charts[chart]["options"] == "obsolete"
    assert not [name for name in plugin.sample() if name.startswith("iolens.fs_")]


def test_a_new_collector_is_charted(daemon, shared_fs, cleanup):
    daemon.wait_monitored(shared_fs())
    run_workload(shared_fs().new_folder(), "fsync:3")
    plugin = cleanup(Plugin(cleanup(Relay(daemon, with_new_collector)).socket))
    plugin.until(lambda sample: any(name.startswith("iolens.future_waits_") for name in sample))


def with_many_apps(busy):
    """For a Relay: 60 apps each move 1 KiB a second, while busy() is true."""
    def edit(request, ask):
        reply = ask(request)
        if request["params"].get("metric") == "fs.bytes" and request["params"]["by"] == ["app"]:
            reply["result"]["rows"] = [{"labels": {"app": f"app{i}"}, "sum": 1024, "rate": 1024}
                                       for i in range(60 if busy() else 1)]
        return reply
    return edit


def test_apps_past_the_limit_are_added_up(daemon, cleanup):
    plugin = cleanup(Plugin(cleanup(Relay(daemon, with_many_apps(lambda: True))).socket))
    rates = plugin.until(lambda sample: sample["iolens.fs_bytes_by_app"])
    assert rates == {**{f"app{i}": 1024_000 for i in range(50)}, "(other)": 10 * 1024_000}


@pytest.mark.long
def test_idle_apps_leave_their_chart(daemon, cleanup):
    busy = True
    netdata = cleanup(Netdata(cleanup(Relay(daemon, with_many_apps(lambda: busy))).socket))

    def dimensions():
        return netdata.charts().get("iolens.fs_bytes_by_app", {}).get("dimensions", {})

    wait_for(lambda: len(dimensions()) == 51)
    busy = False
    wait_for(lambda: time.sleep(1) or list(dimensions()) == ["app0"], timeout=120)
    busy = True
    wait_for(lambda: len(dimensions()) == 51)


@pytest.mark.guest_only(kernel="6.12")
def test_caches_are_charted_for_the_host_and_by_app(start_daemon, new_fs, cleanup):
    fs = new_fs()
    daemon = start_daemon("--enable", "dcache,pagecache")
    plugin = cleanup(Plugin(daemon.socket))

    def charted(sample):
        run_workload(fs.new_folder(), "stat:500", "pread:50:4096", name="walker")
        return sample["iolens.dcache_hit_ratio_by_app"].get("walker") and sample

    plugin.until(charted)
    sample = plugin.until(charted)
    assert 90_000 < sample["iolens.dcache_hit_ratio_by_app"]["walker"] <= 100_000
    assert 0 < sample["iolens.dcache_hit_ratio_host"]["all"] <= 100_000
    assert sample["iolens.dcache_lookups_by_app"]["walker"] > 0
    assert sample["iolens.dcache_lookups_host"]["hit"] >= 500
    assert sample["iolens.pagecache_reads_host"]["all"] >= 50


def test_netdata_shows_a_workload(start_daemon, new_fs, folder, cleanup):
    # The host's other apps are one group, so that they cannot fill the chart.
    reader = unique("read")
    daemon = start_daemon(config=f"[apps]\n<b>it's = {reader}\nrest = *\n")
    netdata = cleanup(Netdata(daemon.socket))
    wait_for(lambda: netdata.charts("iolens.up"), "the plugin's first chart")

    path = folder / "it's a \"disk\""
    path.mkdir()
    family = f"{folder}/it_s a _disk_"
    disk = cleanup(SlowDisk())
    fs = new_fs(disk=disk, path=path)

    def chart(context, op):
        return wait_for(lambda: next((name for name in netdata.charts(context, family)
                                      if name.endswith(op)), None), f"{context} of {op}")

    def totals(name):
        total = collections.Counter()
        for point in netdata.points(name):
            total.update({key: value or 0 for key, value in point.items()})
        return total

    def wait_for_points(name):
        """Netdata stores nothing of a chart's first samples."""
        wait_for(lambda: sum(None not in point.values() for point in netdata.points(name)) > 2)

    latency = chart("iolens.fs_latency", "read")
    assert netdata.charts()[latency]["chart_type"] == "stacked"
    wait_for_points(latency)
    reads = cleanup(Workload(fs, "pread:101:4096", direct=True, name=reader))
    disk.set_delay(5)
    reads.finish()
    assert_counted(daemon, 101, **fs.where, op="read")
    wait_for(lambda: totals(latency).total() == pytest.approx(101, abs=0.5), "101 reads")
    row = daemon.row("fs.latency", where={**fs.where, "op": "read"}, window="total", buckets=True)
    names = netdata.charts()[latency]["dimensions"]
    bands = collections.Counter()
    for edge, calls in row["buckets"]:
        top = next(4**power for power in range(5, 17) if edge <= 4**power)
        bands[names[f"le_{top}"]["name"]] += calls
    assert {key: round(calls) for key, calls in totals(latency).items() if calls} == bands
    assert bands["16.8ms"] and not bands["4.19ms"]

    moved = chart("iolens.fs_bytes", "read")
    wait_for_points(moved)
    before = totals(moved).total()
    run_workload(fs, "pread:53:4096", direct=True)
    assert_counted(daemon, 101 + 53, **fs.where, op="read")
    wait_for(lambda: totals(moved).total() - before == pytest.approx(53 * 4, abs=1), "53 pages")
    assert netdata.charts("iolens.block_latency", disk.name)
    assert netdata.charts("iolens.runq_latency")
    [by_app] = netdata.charts("iolens.fs_bytes_by_app").values()
    apps = [dimension["name"] for dimension in by_app["dimensions"].values()]
    assert set(apps) - {"rest", "(other)"} == {"_b_it_s"}

    daemon.stop()
    wait_for(lambda: netdata.points("iolens.up")[0]["up"] == 0, "the outage to show")
    daemon = start_daemon(socket=daemon.socket)
    daemon.wait_monitored(fs)
    wait_for(lambda: all(point["up"] == 1 for point in netdata.points("iolens.up")[:3]))
    run_workload(fs, "pread:7:4096", direct=True)
    assert_counted(daemon, 7, **fs.where, op="read")
    wait_for(lambda: totals(latency).total() == pytest.approx(101 + 53 + 7, abs=0.5), "7 more")

    fs.unmount()
    wait_for(lambda: not netdata.charts(family=family), "the charts to turn obsolete")
    assert not re.search(r"ERROR.*PLUGINSD\[iolens", netdata.log())
