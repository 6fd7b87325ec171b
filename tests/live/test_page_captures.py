# SPDX-License-Identifier: MIT
"""The page on captures made in guests, which have function hooks, NFS and every controller."""
import datetime
import json
import re
import types
import zoneinfo

import pytest

from lib.daemon import run_program
from lib.dashboards import Relay, Web
from lib.place import BIN, REPO
from lib.system import new_folder, run

pytestmark = pytest.mark.unsanitized

CAPTURES = REPO / "tests/scenes/captures/6.12"
SAMPLE = REPO / "tests/samples/page.iolens"


@pytest.fixture
def scene(browser, cleanup):
    """Opens the page of a scene's filesystem, on the span that the scoreboard asks about."""
    def open_scene(name):
        path = CAPTURES / f"{name}.iolens"
        truth = json.loads(path.with_suffix(".json").read_text())
        question = truth["question"]
        mount, start, end = question["where"]["mount"][0], question["start"], question["end"]
        web = cleanup(Web("/nonexistent/iolens.sock", "--from", path))
        time = {"from": start, "to": end, "window": round(end - start)}
        browser.open(web, mount=mount, **time)

        def ask(*words):
            return json.loads(run_program("iolens", "--from", path, *words, f"--start=@{start}",
                                          f"--end=@{end}", "--json").stdout)

        return types.SimpleNamespace(web=web, path=path, mount=mount, time=time, ask=ask,
                                     fault=truth["faults"][0])
    return open_scene


def count_of(text):
    return pytest.approx(float(text.replace("k", "e3")), rel=0.005)


@pytest.mark.parametrize("name", [
    "neighbour_of_commits", "cpu_max", "dead_nfs", "full",
    *(pytest.param(name, marks=pytest.mark.long) for name in (
        "async_neighbour", "inode_lock", "io_max", "slow_nfs", "dm_delay", "memory_max"))])
def test_the_chain_is_that_of_the_command_and_of_the_planted_fault(browser, scene, name):
    shown = scene(name)
    why = shown.ask("why", shown.mount, "--redact")
    finding = why["findings"][0]
    for line in why["summary"] + finding["lines"]:
        assert line in browser.panel("Why")
    assert browser.text(".finding[open] .advice") == finding["advice"]
    waiters, _, *causes, culprits = browser.chain().values()
    assert shown.fault["victim"]["app"] in waiters
    if finding["cause"] == "errors":
        assert causes[0][0] == finding["errors"][0]["error"]
    else:
        assert [lines[0] for lines in causes] == finding["chain"]
    named = [who["app"] for who in finding["holders"] + finding["neighbours"]]
    named += [finding["slow_device"]] if finding["slow_device"] else []
    named += [finding["limit"]["file"]] if finding["limit"] else []
    assert all(name in "\n".join(culprits) for name in named)
    assert bool(named or finding["quota"]) != ("no one that the evidence names" in culprits)
    assert not {"failed", None} & set(browser.states().values()) and not browser.complaints()


def test_a_recording_and_its_findings_are_dated_in_the_browsers_zone(browser, scene):
    def clock(seconds):
        return datetime.datetime.fromtimestamp(seconds, zoneinfo.ZoneInfo("Asia/Tokyo"))

    with browser.emulating("setTimezoneOverride", {"timezoneId": ""}, timezoneId="Asia/Tokyo"):
        shown = scene("neighbour_of_commits")
        finding = shown.ask("why", shown.mount)["findings"][0]
        assert (f"{clock(finding['since']):%H:%M:%S} to {clock(finding['end']):%H:%M:%S} GMT+9"
                in browser.text(".finding[open] time"))
        browser.open(shown.web)
        held = json.loads(run_program("iolens", "--from", shown.path, "status",
                                      "--json").stdout)["recording"]
        span = f"{clock(held['start']):%H:%M:%S} to {clock(held['end']):%H:%M:%S} GMT\\+9"
        assert re.fullmatch(rf"A recording of guest, \w+ \d+(, \d+)? {span}\. It is read from "
                            r"neighbour_of_commits.iolens: nothing here is live\.",
                            browser.text(".recording"))
        assert re.search(span, browser.text('[aria-label="Why"] h2'))
        assert "Live" not in browser.text("#range") and "recording of guest" in browser.driver.title


def test_a_filesystems_page_has_what_the_common_operations_leave_out(browser, scene):
    for name, title, metric, columns in [
            ("async_neighbour", "Asynchronous I/O", "fs.async", {"op": "Operation", "app": "App"}),
            ("metadata_scan", "Other operations", "fs.other_latency", {"op": "Operation"}),
            ("directory_lock", "Waits", "wait.latency",
             {"call": "System call", "cause": "Waited for", "app": "App"})]:
        shown = scene(name)
        rows = shown.ask("query", metric, shown.mount, "--by", ",".join(columns))["rows"]
        assert rows and {tuple(row["labels"][label] for label in columns): row["count"]
                         for row in rows} == {
            tuple(row[column] for column in columns.values()): count_of(row["Count"])
            for row in browser.table(title)}, name


def test_a_disks_load_is_split_by_owner(browser, scene):
    shown = scene("neighbour_of_commits")
    assert browser.coloured_pixels("xfs.log_wait p99")
    [disk] = [row["Disk"] for row in browser.table("Disks beneath")]
    browser.click(disk)
    rows = shown.ask("query", "block.requests", f"disk={disk}", "--by", "app,cgroup,origin")["rows"]
    top = max(rows, key=lambda row: row["sum"])
    listed = browser.table("Load by owner")[0]
    assert listed["App"] == top["labels"]["app"] == shown.fault["culprits"][0]["app"]
    assert top["sum"] == count_of(listed["Requests"])
    assert 100 * top["sum"] / sum(row["sum"] for row in rows) == count_of(
        listed["Share of requests"].rstrip("%"))
    assert browser.coloured_pixels("Bytes by owner")


def test_a_cpu_quota_is_charted(browser, scene):
    shown = scene("cpu_max")
    browser.click("Scheduler")
    assert browser.coloured_pixels("cpu.throttled")
    assert shown.fault["victim"]["cgroup"] in browser.panel("cpu.throttled")


def test_two_spans_are_ranked_as_by_diff(browser, scene):
    shown = scene("neighbour_of_commits")
    browser.click("Compare with before")
    route = browser.route()
    span = {"from": int(route["end"]) - 7, "to": int(route["end"])}
    browser.go(view="compare", mount=shown.mount, **span)
    changes = json.loads(run_program("iolens", "--from", shown.path, "diff", shown.mount, "--json",
                                     f"--start=@{span['from']}",
                                     f"--end=@{span['to']}").stdout)["changes"]
    assert route["view"] == "compare" and len(changes) > 1
    assert [(change["op"], change["cause"]) for change in changes] == [
        (row["Operation"], row["Cause that grew"]) for row in browser.table("What changed")]
    assert 0 < browser.coloured_pixels("Earlier: calls") < browser.coloured_pixels("Later: calls")
    browser.click("a day before")
    assert browser.states()["What changed"] == browser.states()["Earlier: calls"] == "unmeasured"


@pytest.fixture
def sample(cleanup):
    return cleanup(Web("/nonexistent/iolens.sock", "--from", SAMPLE))


def test_the_timeline_has_each_episode_with_its_own_culprit(browser, sample):
    browser.open(sample, view="findings")
    # The daemon took long to start under emulation.
    assert browser.find("Timeline of findings", ".tracks .gap[title*=neither]").size["width"] > 100
    culprits = browser.script("return [...document.querySelectorAll('.chain li:last-child b')]"
                              ".map(name => name.textContent)")
    assert culprits.index("restic") < culprits.index("rsync")


def test_the_timeline_of_days_asks_only_about_what_has_no_verdict(browser, cleanup):
    archive = new_folder()
    run(BIN / "make_days", archive)
    browser.open(cleanup(Web("/nonexistent/iolens.sock", "--from", archive)), view="findings")
    assert browser.script("return [...document.querySelectorAll('.chain li:last-child b')]"
                          ".map(name => name.textContent)") == ["restore", "backup"]
    assert browser.script("return performance.getEntriesByType('resource')"
                          ".filter(({ name }) => name.includes('api/why')).length") == 1
    assert not browser.script("return document.querySelectorAll('.tracks .gap').length")
    browser.find("Timeline of findings", ".finding:last-of-type summary").click()
    stored = browser.chain()
    browser.find("Timeline of findings", ".finding[open] p a").click()
    browser.settle()
    assert browser.text("h1") == "/data" and browser.chain() == stored


def test_the_timeline_digs_out_lesser_episodes_and_joins_what_lasts(browser, daemon, cleanup):
    model = json.loads(run_program("iolens", "--from", SAMPLE, "why", "--window", "total",
                                   "--json").stdout)["findings"][0]
    # It is asked in pieces of ten minutes, and the last of these lies in two.
    first = 1_700_000_400
    episodes = [(first + start, first + end)
                for start, end in [(50, 60), (200, 230), (400, 420), (1100, 1300)]]

    def edit(request, ask):
        reply, span = ask(request), request["params"]
        if request["method"] == "status":
            reply["result"]["history_start"] = first
        if request["method"] != "why":
            return reply
        within = [{"since": start, "start": max(start, span["start"]), "end": min(end, span["end"])}
                  for start, end in episodes if start < span["end"] and end > span["start"]]
        worst = sorted(within, key=lambda part: part["start"] - part["end"])[:1]
        return {"jsonrpc": "2.0", "id": request["id"], "result": {
            **span, "covered": span["end"] - span["start"], "verdict": "slow", "truncated": False,
            "findings": [{**model, **part, "other_episodes": len(within) - 1} for part in worst]}}

    browser.open(cleanup(Web(cleanup(Relay(daemon, edit)).socket)), view="findings", window=3600,
                 end=first + 3600)
    assert episodes == sorted(map(tuple, browser.script("""
        return [...document.querySelectorAll('.incident')].map(bar => ['from', 'to'].map(
          name => Number(new URLSearchParams(bar.hash).get(name))))""")))


def test_a_chain_has_the_figures_of_the_kind_of_call_that_suffered(browser, sample):
    browser.open(sample, mount="/srv/db")
    count, mean = re.search(r"Calls: (\d+) direct in \w+, mean (\d+)ms",
                            browser.panel("Why")).groups()
    assert browser.chain()["In"][1].startswith(f"{count} direct calls, mean {mean} ms")


def test_a_chain_names_the_process_and_its_file_when_paths_are_shown(browser, cleanup):
    browser.open(cleanup(Web("/nonexistent/iolens.sock", "--from", SAMPLE, "--show-paths")))
    assert re.fullmatch(r"pid \d+, /srv/db/reports/data.0", browser.chain()["Who waited"][2])


def test_the_caches_are_charted(browser, sample):
    browser.open(sample, view="caches", mount="/srv/db")
    for title in "dcache.lookups", "dcache.hit_ratio", "pagecache.reads", "pagecache.miss_ratio":
        assert browser.states()[title] == "figures" and browser.coloured_pixels(title), title
    assert "nginx" in browser.panel("pagecache.reads") and not browser.complaints()
