# SPDX-License-Identifier: MIT
"""What the page says of a time that is over, or of which it knows only a part."""
import math
import time
import urllib.parse

import pytest

from lib.dashboards import Relay, Web, assert_counted, with_calls_of
from lib.disks import SlowDisk
from lib.recorder import Recorder
from lib.system import new_folder, unique, wait_for
from lib.workload import Workload, run_workload

pytestmark = pytest.mark.unsanitized

# They are about how the daemon stands, and not about a time.
TIMELESS = {"Collectors", "Coverage", "Filesystems not measured"}


@pytest.fixture(scope="module")
def web(daemon):
    with Web(daemon.socket) as started:
        yield started


def now(daemon):
    """A whole second after all that has happened, once the daemon has passed it."""
    second = math.ceil(time.time()) + 1
    wait_for(lambda: daemon.query("self.cpu", window=1)["end"] > second, "the second to be over")
    return second


def selecting(start, end, **route):
    return {"from": start, "to": end, **route}


class Nothing:
    """For a Relay: every answer is empty, for the reason in `state`."""

    def __init__(self, daemon):
        self.state = "none"
        self.metrics = {metric["name"]: metric for metric in daemon.call("metrics")["metrics"]}

    def __call__(self, request, ask):
        method, params = request["method"], request["params"]
        if method in ("status", "metrics", "mounts"):
            reply = ask(request)
            for collector in reply["result"].get("collectors", []):
                collector["state"] = "on"
            return reply
        end = params.get("end", time.time())
        start = params.get("start", end - 1)
        measured, thinned = self.state != "unmeasured", self.state == "thinned"
        span = {"start": start, "end": end, "covered": (end - start) * measured, "lost": 0,
                "unmeasured": [], "truncated": False}
        zero = 0 if measured else None
        figures = {**dict.fromkeys("mean p50 p90 p99 max value".split()),
                   **dict.fromkeys("count sum rate".split(), zero)}
        row = {**figures, "labels": {}, "points": [{**figures, **span, "time": end}]}
        metric = self.metrics.get(params.get("metric"), {})
        result = {
            "query": {"kind": metric.get("kind"), "unit": metric.get("unit"), "step": 1,
                      "unattributed": 5 * thinned, "rows": [] if params.get("by") else [row]},
            "slow": {"calls": [], "thinned": thinned, "dropped": 0},
            "stuck": {"calls": [], "thinned": thinned, "count": 0, "unplaced": 0, "exact": True},
            "why": {"findings": [], "summary": ["Nothing is wrong."], "truncated": thinned,
                    "verdict": "healthy" if measured else "unknown"},
            **{name: {name: [], "max_error": {"time": 0}, "undecided": {"calls": 5 * thinned}}
               for name in ("files", "processes")},
            "profile": {},
            "diff": {"now": span, "before": span, "changes": [], "uncompared": [], "compared": 0,
                     "truncated": thinned, "verdict": "same" if measured else "unknown"},
        }[method]
        return {"jsonrpc": "2.0", "id": request["id"], "result": {**span, **result}}


def test_every_panel_tells_none_from_not_measured_from_thinned(browser, daemon, shared_fs, cleanup):
    fs = shared_fs()
    daemon.wait_monitored(fs)
    wait_for(lambda: daemon.call("status")["uptime"] > 11)
    nothing = Nothing(daemon)
    browser.open(cleanup(Web(cleanup(Relay(daemon, nothing)).socket)))
    routes = [dict(urllib.parse.parse_qsl(address[1:])) for address in browser.script(
        "return [...document.querySelectorAll('#tabs a')].map(tab => tab.hash)")]
    routes += [{"mount": fs}, {"mount": fs, "op": "mkdir"}, {"view": "apps", "app": "any"},
               {"view": "disk", "disk": fs.disk.name}]
    seen = set()
    for route in routes:
        for nothing.state in "none", "unmeasured", "thinned":
            browser.go(**route, window=10)
            states = browser.states()
            assert states and states == {
                title: "present" if title in TIMELESS else nothing.state for title in states}, route
            for words in filter(None, browser.text("[data-state]:not([data-state=present]) "
                                                   ".verdict").split("\n")):
                assert words.startswith("Not measured") == (nothing.state == "unmeasured"), words
                assert words.startswith("Thinned") == (nothing.state == "thinned"), words
            seen |= states.keys()
    assert len(seen) > 60 and not browser.complaints()


def test_a_span_from_before_a_restart_is_not_measured(browser, start_daemon, cleanup):
    first = start_daemon()
    web = cleanup(Web(cleanup(Relay(first, with_calls_of(unique("idle")))).socket))
    end = now(first)
    browser.open(web, **selecting(end - 1, end, view="calls"))
    assert "Not measured" not in browser.text(".verdict")
    first.stop()
    second = start_daemon(socket=first.socket)
    now(second)
    for view in "calls", "overview", "apps":
        browser.go(**selecting(end - 1, end, view=view))
        assert {title: state for title, state in browser.states().items()
                if state != "unmeasured"} == {}, view
        assert "Not measured: iolensd started at" in browser.text(".verdict")
        assert "only 0" not in browser.text() and "No call" not in browser.text()


def test_each_time_is_shown_as_its_collectors_stood(browser, start_daemon, shared_fs, cleanup):
    fs = shared_fs()
    daemon = start_daemon("--enable", "pagecache")
    daemon.wait_monitored(fs)
    start = now(daemon)
    work = run_workload(fs.new_folder(), "pread:37:4096")
    web = cleanup(Web(cleanup(Relay(daemon, with_calls_of(work.name))).socket))
    end = now(daemon)
    switched = "pagecache", "sched", "fs", "waits"
    for collector in switched:
        daemon.call("disable", collector=collector)
    off = now(daemon), now(daemon)

    browser.open(web, view="caches", window=10, end=end)
    assert browser.coloured_pixels("pagecache.reads")
    assert browser.states()["dcache"] == "unmeasured"
    browser.click("Scheduler")
    assert browser.coloured_pixels("cpu.usage")
    browser.go(**selecting(start, end, mount=fs))
    assert browser.row("Top apps", "App", work.name)
    assert browser.coloured_pixels("Latency heat map")

    for collector in switched:
        daemon.call("enable", collector=collector)
    for view, titles in [("calls", ["Stuck calls", "Slowest calls"]), ("apps", ["Top apps"])]:
        browser.go(**selecting(*off, view=view))
        for title in titles:
            assert browser.states()[title] == "unmeasured", browser.panel(title)
            assert "off" in browser.panel(title)

    # An app that made no call leaves this chart without a row.
    with browser.in_the_dark():
        browser.open(web, view="apps", app="no such app", window=10, end=off[0] + 2)
        assert browser.hatching("Time by cause", 0.9) > 100
        assert not browser.hatching("Time by cause", 0.55)


def test_a_selection_holds_the_charts_where_they_were(browser, web):
    browser.open(web, window=60)
    assert "Live" in browser.text("#range")
    browser.drag("Time by cause", 0.7, 0.9)
    route = wait_for(lambda: "to" in browser.route() and browser.route(), "the selection")
    assert int(route["end"]) - 60 < int(route["from"]) < int(route["to"]) < int(route["end"])
    browser.open(web, **route)
    shown = browser.text("#range")
    assert "Paused" in shown
    assert time.strftime("to %H:%M:%S", time.localtime(int(route["end"]))) in shown
    # A link that was made without an end.
    browser.go(**selecting(1_700_000_000, 1_700_000_030))
    assert browser.script("return document.querySelector('#range > span').innerText").startswith(
        time.strftime("Nov %-d, 2023 %H:%M:%S", time.localtime(1_700_000_030 - 300)))
    browser.click("Go live")
    assert browser.route() == {}


@pytest.mark.long
def test_slow_calls_are_listed_or_said_to_be_thinned(browser, start_daemon, shared_fs, cleanup):
    fs = shared_fs()
    daemon = start_daemon(config="[slow]\nfsync = 0\n")
    daemon.wait_monitored(fs)
    early = run_workload(fs.new_folder(), "fsync:60", pause=5000)
    end = now(daemon)
    run_workload(fs.new_folder(), "fsync:1350", pause=2000)
    daemon.settle()

    def thinned_out(request, ask):
        reply = ask(request)
        if request["method"] == "slow":
            reply["result"].update(calls=[], thinned=True)
        return reply

    route = selecting(end - 10, end, view="apps", app=early.name)
    browser.open(cleanup(Web(daemon.socket)), **route)
    assert len(browser.table("Slowest calls")) == 10
    browser.open(cleanup(Web(cleanup(Relay(daemon, thinned_out)).socket)), **route)
    assert "Thinned" in browser.panel("Slowest calls")
    assert "No call" not in browser.panel("Slowest calls")


def test_a_link_to_an_incident_outlasts_its_mount(browser, web, daemon, new_fs, cleanup):
    fs = new_fs(disk=cleanup(SlowDisk()))
    daemon.wait_monitored(fs)
    reads = cleanup(Workload(fs.new_folder(), "pread:17:4096", direct=True))
    fs.disk.set_delay(80)
    reads.finish()
    fs.disk.set_delay(0)
    assert_counted(daemon, 17, **fs.where, op="read")
    browser.open(web, mount=fs, window=60)
    plain = browser.route()
    browser.click("Show this incident")
    linked, old = browser.route(), daemon.filesystem(fs)["fsid"]
    fs.remount()
    wait_for(lambda: daemon.wait_monitored(fs)["fsid"] != old)
    daemon.settle()
    for route in plain, linked:
        browser.open(web, **route)
        assert browser.row("Operations", "Operation", "read")["Count"] == "17"
        assert browser.chain()["Who waited"][0] == reads.name


def test_xfs_owns_up_to_log_forces_that_it_cannot_time(browser, start_daemon, shared_fs, cleanup):
    fs = shared_fs("xfs")
    daemon = start_daemon(hooks="syscall")
    daemon.wait_monitored(fs)
    wait_for(lambda: daemon.query("xfs.stats", by=["stat"], where=fs.where)["covered"])
    run_workload(fs.new_folder(), "pwrite:1:4096", "fsync:1")
    daemon.settle()
    browser.open(cleanup(Web(daemon.socket)), view="xfs", mount=fs)
    assert browser.row("xfs.stats", "Counter", "log_forces")["Total"] != "0"
    said = browser.text('[aria-label="xfs.log_wait p99"] .verdict')
    assert said.startswith("Not measured") and "force" in said


def test_a_new_mounts_rate_is_that_of_its_own_page(browser, web, daemon, new_fs):
    wait_for(lambda: daemon.call("status")["uptime"] > 10)
    fs = new_fs()
    daemon.wait_monitored(fs)
    run_workload(fs.new_folder(), "pread:100:4096", pause=5000)
    end = now(daemon)
    own = daemon.query("fs.latency", where=fs.where, start=end - 300, end=end)
    assert own["covered"] < daemon.query("fs.latency", start=end - 300, end=end)["covered"] - 5
    browser.open(web, end=end)
    listed = browser.row("Filesystems", "Mount", fs)
    assert float(listed["Calls"].removesuffix("/s")) == pytest.approx(own["rows"][0]["rate"],
                                                                      rel=0.005)
    browser.click(str(fs))
    assert browser.row("Operations", "Operation", "read")["Bytes"] == listed["Read"]


@pytest.mark.long
def test_the_timeline_has_every_run_of_the_archive(browser, start_daemon, new_fs, cleanup,
                                                   monkeypatch):
    fs, archive = new_fs(disk=cleanup(SlowDisk())), new_folder()

    def suffer(daemon):
        daemon.wait_monitored(fs)
        reads = cleanup(Workload(fs.new_folder(), "pread:17:4096", direct=True))
        fs.disk.set_delay(80)
        reads.finish()
        fs.disk.set_delay(0)
        daemon.settle()
        return reads.name

    first = start_daemon()
    with Recorder(archive, first.socket, "--min-free", "0") as recorder:
        names = [suffer(first)]
        recorder.wait_archived(names[0], read=17)
    first.stop()
    stopped = time.time()
    wait_for(lambda: time.time() > stopped + 3, "a gap")
    second = start_daemon()
    names.append(suffer(second))
    monkeypatch.setenv("IOLENS_ARCHIVE", str(archive))
    web = cleanup(Web(second.socket))
    browser.open(web, view="findings", mount=fs)

    def lefts(kind):
        return browser.script("return [...document.querySelectorAll(arguments[0])]"
                              ".map(mark => parseFloat(mark.style.left))", f".tracks {kind}")

    [restart], [gap] = lefts(".restart"), lefts(".gap[title*=restarted]")
    bars = sorted(lefts(".incident"))
    assert len(bars) == 2 and bars[0] < gap < restart <= bars[1] + 0.1
    assert "iolensd was restarted at" in browser.panel("Timeline of findings")
    browser.find("Timeline of findings", ".finding:last-of-type summary").click()
    assert browser.chain()["Who waited"][0] == names[0]
    browser.find("Timeline of findings", ".incident").click()
    browser.settle()
    assert browser.text("h1") == str(fs) and browser.chain()["Who waited"][0] == names[1]
