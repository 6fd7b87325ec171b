# SPDX-License-Identifier: MIT
"""The dashboard, in Chromium."""
import json
import math
import re
import types

import pytest

from lib.daemon import run_program
from lib.dashboards import Relay, Web, assert_counted, with_new_collector
from lib.disks import SlowDisk
from lib.filesystems import mount_new
from lib.system import Resource, new_folder, wait_for
from lib.workload import Workload, run_workload

pytestmark = pytest.mark.unsanitized

MARKUP_MOUNT = '<img src=x onerror="document.title=1"> & *#'
MARKUP_APP = "<i id=x>app"


@pytest.fixture(scope="module")
def scene(daemon):
    """A filesystem on which one app has made 37 slow reads. Both are named like markup."""
    with Resource() as made:
        path = new_folder() / MARKUP_MOUNT
        path.mkdir()
        disk = made.enter_context(SlowDisk())
        fs = made.enter_context(mount_new(disk=disk, path=path))
        daemon.wait_monitored(fs)
        # One is slower: where all are alike, the grey line of `max` hides the percentiles.
        runs = [(made.enter_context(Workload(fs.new_folder(), f"pread:{count}:4096", direct=True,
                                             name=MARKUP_APP)), delay)
                for count, delay in [(18, 40), (1, 200), (18, 40)]]
        for reads, delay in runs:
            disk.set_delay(delay)
            reads.finish()
        disk.set_delay(0)
        assert_counted(daemon, 37, **fs.where, op="read")
        yield types.SimpleNamespace(fs=fs, disk=disk, web=made.enter_context(Web(daemon.socket)))


def follow_the_main_path(browser, scene, daemon):
    browser.open(scene.web)
    assert browser.row("Filesystems", "Mount", scene.fs)["Time went to"].startswith("disk")
    assert browser.row("Disks", "Disk", scene.disk.name)["Read"].endswith("B/s")
    assert browser.coloured_pixels("Time by cause")
    browser.click(str(scene.fs))
    assert browser.chain()["For"][0] == "disk"
    assert browser.route() == {"view": "filesystem", "mount": str(scene.fs)}
    browser.click("read")
    reads = browser.row("Operations", "Operation", "read")
    own = daemon.row("fs.latency", where={**scene.fs.where, "op": "read"}, window="total")
    assert reads["Count"] == "37"
    assert float(reads["p50"].removesuffix(" ms")) == pytest.approx(own["p50"] / 1e6, rel=0.005)
    assert browser.coloured_pixels("Latency heat map")
    assert browser.coloured_pixels("Latency percentiles")
    assert [row["App"] for row in browser.table("Top apps")] == [MARKUP_APP]
    slow = browser.table("Slowest calls")
    assert len(slow) == 10 and "File" not in slow[0]

    browser.click("rename")
    assert not browser.coloured_pixels("Latency heat map")
    browser.click(scene.disk.name)
    # Earlier loop devices of that name are in it too.
    count = browser.row("Operations", "Operation", "read")["Count"]
    assert float(count.replace("k", "e3").replace("M", "e6")) >= 37
    assert not browser.complaints()


def test_overview_leads_to_a_filesystems_figures(browser, scene, daemon):
    follow_the_main_path(browser, scene, daemon)


@pytest.mark.long
def test_the_main_path_in_firefox(scene, daemon, cleanup):
    from lib.browser import Firefox

    firefox = cleanup(Firefox())
    follow_the_main_path(firefox, scene, daemon)
    explain_a_dragged_range(firefox, scene, daemon)
    for tab in "Findings", "Compare":
        firefox.click(tab)
        assert "figures" in firefox.states().values() and not firefox.complaints()


def test_every_view_draws_and_shows_markup_as_text(browser, scene):
    browser.open(scene.web)
    routes = [{"view": view} for view in browser.script(
        "return [...document.querySelectorAll('#tabs a')]"
        ".map(tab => new URLSearchParams(tab.hash.slice(1)).get('view') || 'overview')")]
    assert {"overview", "apps", "calls", "caches", "ext4", "xfs"} < {r["view"] for r in routes}
    routes += [{"view": "filesystem", "mount": scene.fs}, {"view": "ext4", "mount": scene.fs},
               {"view": "filesystem", "mount": scene.fs, "op": "mkdir"},
               {"view": "apps", "app": MARKUP_APP}, {"view": MARKUP_APP},
               {"view": "filesystem", "mount": MARKUP_APP}, {"window": "x", "from": "-1"}]
    shown = ""
    for route in routes:
        browser.go(**route)
        shown += browser.text()
        assert "No answer" not in browser.text(), route
        assert not browser.script("return document.querySelector('main img, #x')"), route
        assert not browser.complaints(), route
    assert MARKUP_MOUNT in shown and MARKUP_APP in shown
    browser.go(view="apps", app="a\x1b\u202eb")
    assert browser.text("h1") == r"a\x1b\xe2\x80\xaeb"


def without_ages(text):
    return re.sub(r"\w+ ago", "", text)


def explain_a_dragged_range(browser, scene, daemon):
    ended = max(call["time"] for call in daemon.call(
        "slow", where={**scene.fs.where, "app": MARKUP_APP}, window=3600)["calls"])
    browser.open(scene.web, view="filesystem", mount=scene.fs, window=120, end=ended + 1)
    browser.drag("Latency heat map", 0.2, 0.4)
    wait_for(lambda: browser.states()["Top apps"] != "figures", "a quiet range")
    quiet = browser.panel("Why")
    browser.drag("Latency percentiles", 0.6, 0.999)
    wait_for(lambda: MARKUP_APP in browser.panel("Top apps"), "the range of the reads")

    route = browser.route()
    assert 40 < int(route["to"]) - int(route["from"]) < 65
    why = json.loads(daemon.iolens("why", scene.fs, f"--start=@{route['from']}",
                                   f"--end=@{route['to']}", "--redact", "--json").stdout)
    browser.open(scene.web, **route)
    for line in why["summary"] + why["findings"][0]["lines"]:
        assert without_ages(line) in without_ages(browser.panel("Why"))
    assert why["findings"][0]["lines"][0] not in quiet
    assert "Selected" in browser.text("#range")
    browser.click("Zoom in")
    assert browser.route()["end"] == route["to"] and "from" not in browser.route()


def test_a_dragged_range_is_explained_as_by_the_command(browser, scene, daemon):
    explain_a_dragged_range(browser, scene, daemon)


def test_a_span_is_saved_and_reported_without_paths(browser, scene, daemon):
    browser.open(scene.web, window=1800)
    browser.click("Save capture")
    [path] = wait_for(lambda: list(browser.downloads.glob("*.iolens")), "the download")
    saved = json.loads(run_program("iolens", "--from", path, "slow", f"app={MARKUP_APP}",
                                   "--window", "1h", "--json").stdout)["calls"]
    assert len(saved) == 37 and all(call["path"] is None for call in saved)

    def press_copy(permission):
        browser.devtools("Browser.setPermission", permission={"name": "clipboard-write"},
                         setting=permission)
        browser.driver.find_element("xpath", "//button[.='Copy report']").click()

    browser.devtools("Browser.setPermission", permission={"name": "clipboard-read"},
                     setting="granted")
    press_copy("granted")
    wait_for(lambda: "on the clipboard" in browser.text("#said"), "the report")
    report = browser.script("return navigator.clipboard.readText()")
    # It is of the whole host, where other runs' findings may come first.
    assert report.startswith("Storage latency report") and str(scene.fs) in report
    assert "(hidden)" in report and "file0" not in report
    press_copy("denied")
    wait_for(lambda: browser.text("dialog"), "the report to be shown instead")
    assert str(scene.fs) in browser.script("return document.activeElement.value")


def test_a_mount_in_the_address_is_taken_at_its_word(browser, scene):
    browser.open(scene.web)
    for view in "overview", "apps", "calls", "ext4":
        browser.go(view=view, mount="/nope")
        assert "No filesystem is or was mounted here" in browser.text("main")
        assert not browser.states()
    browser.go(mount=f"{scene.fs}/", window=1800)
    assert browser.text("h1") == str(scene.fs)
    assert browser.row("Operations", "Operation", "read")["Count"] == "37"


def test_the_daemon_view_has_the_coverage(browser, scene, daemon):
    browser.open(scene.web, view="daemon")
    [ext4] = [entry for entry in daemon.collector("fs")["coverage"] if entry["subject"] == "ext4"]
    row = browser.row("Coverage", "Subject", "ext4")
    assert row["Measured"] == " ".join(ext4["measured"]) and "read" in row["Measured"]
    assert all(gap["reason"] in row["Not measured"] for gap in ext4["unmeasured"])


def test_the_hottest_files_and_processes_are_named_only_if_asked_for(browser, start_daemon, new_fs,
                                                                     scene, cleanup):
    browser.open(scene.web, view="files")
    assert "iolens enable files" in browser.panel("Hottest files")

    daemon, fs = start_daemon("--enable", "files,processes"), new_fs()
    daemon.wait_monitored(fs)
    (fs / MARKUP_APP).mkdir()
    work = run_workload(fs / MARKUP_APP, "pwrite:5:4096", "fsync:37")
    route = {"view": "apps", "app": work.name}
    wait_for(lambda: daemon.call("files", where={"app": work.name})["total"]["fsyncs"] == 37)
    browser.open(cleanup(Web(daemon.socket, "--show-paths")), **route)
    file, process = browser.table("Hottest files")[0], browser.table("Hottest processes")[0]
    assert file["File"].startswith(f"{fs}/{MARKUP_APP}/")
    assert process["PID"].split()[0] == str(work.pid)
    for row in file, process:
        assert (row["Fsyncs"], row["Written"], row["App"]) == ("37", "20 KiB", work.name)

    browser.open(cleanup(Web(daemon.socket)), **route)
    assert browser.row("Hottest files", "File", "(hidden)")["Fsyncs"] == "37"
    assert browser.row("Hottest processes", "PID", "(hidden)")["Fsyncs"] == "37"
    assert MARKUP_APP not in browser.text()


def test_a_past_range_shows_the_filesystem_that_was_there(browser, scene, daemon, new_fs):
    old = new_fs()
    daemon.wait_monitored(old)
    run_workload(old.new_folder(), "fsync:11")
    daemon.settle()
    end = math.ceil(daemon.query("self.cpu", window=1)["end"])
    wait_for(lambda: daemon.query("self.cpu", window=1)["start"] > end, "the range to be over")
    old.unmount()
    new = new_fs(path=old.path)
    wait_for(lambda: daemon.wait_monitored(new)["device"] == new.source)
    browser.open(scene.web, view="filesystem", mount=old, window=60, end=end)
    assert browser.text("h1") == f"{old} (unmounted)"
    assert browser.row("Operations", "Operation", "fsync")["Count"] == "11"


def test_a_stuck_call_is_on_top_while_it_lasts(browser, scene, cleanup):
    work = cleanup(Workload(scene.fs.new_folder(), "pwrite:1:4096", direct=True))
    browser.open(scene.web, view="filesystem", mount=scene.fs)
    cleanup(Resource()).callback(scene.disk.release)
    scene.disk.hold()
    work.go()
    wait_for(lambda: work.name in browser.panel("Stuck"), "the stuck call")
    scene.disk.release()
    wait_for(lambda: work.name not in browser.panel("Stuck"), "the alarm to go")


def test_theme_follows_the_system_until_chosen(browser, scene):
    def is_dark():
        return browser.script("return getComputedStyle(document.body).backgroundColor"
                              ".match(/\\d+/)[0] < 128")

    browser.open(scene.web)
    for scheme in "light", "dark":
        browser.driver.execute_cdp_cmd("Emulation.setEmulatedMedia", {
            "features": [{"name": "prefers-color-scheme", "value": scheme}]})
        wait_for(lambda: is_dark() == (scheme == "dark"))
    browser.click("Theme: auto")
    browser.open(scene.web)
    assert not is_dark()
    browser.script("localStorage.clear()")
    browser.devtools("Emulation.setEmulatedMedia", features=[])


def test_no_daemon_and_not_measured_replace_the_figures(browser, scene, start_daemon, new_fs,
                                                        cleanup):
    daemon = start_daemon()
    web = cleanup(Web(daemon.socket))
    browser.open(web, view="caches")
    assert "Not measured" in browser.panel("dcache") and not browser.text(".chart")
    browser.open(web, view="filesystem", mount=new_fs("tmpfs"))
    wait_for(lambda: "Not measured" in browser.text("main"))

    browser.open(web, view="filesystem", mount=scene.fs)
    wait_for(lambda: browser.table("Operations"))
    daemon.kill()
    wait_for(lambda: "No daemon" in browser.text("#outage"), "the outage to show")
    assert browser.text("main") == ""
    start_daemon("--disable", "block", socket=daemon.socket)
    wait_for(lambda: browser.table("Operations"), "the page to resume")
    assert browser.text("#outage") == ""
    wait_for(lambda: "Not measured" in browser.panel("Disks beneath"))
    assert not browser.table("Disks beneath")


def test_losses_gaps_and_new_collectors_are_shown(browser, scene, daemon, cleanup):
    def edit(request, ask):
        reply = with_new_collector(request, ask)
        if request["params"].get("metric") == "fs.latency" and "result" in reply:
            answer = reply["result"]
            answer["lost"] = 1234
            answer["rows"] = [row for row in answer["rows"] if row["labels"].get("op") != "fsync"]
            answer["unmeasured"].append({"labels": {"op": "fsync"}, "partial": False,
                                         "reason": "no hook"})
        return reply

    browser.open(cleanup(Web(cleanup(Relay(daemon, edit)).socket)), view="filesystem",
                 mount=scene.fs)
    assert "1,234 events lost" in browser.panel("Latency heat map")
    fsync = browser.row("Operations", "Operation", "fsync")
    assert fsync["Count"] == fsync["p99"] == "not measured"
    browser.click("future")
    assert browser.coloured_pixels("future.waits p99")
