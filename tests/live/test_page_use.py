# SPDX-License-Identifier: MIT
"""The page under a mouse, a keyboard and a finger, while it changes."""
import contextlib
import types

import pytest

from lib.dashboards import Relay, Web
from lib.disks import SlowDisk
from lib.filesystems import mount_new
from lib.system import Resource, wait_for
from lib.workload import Workload, run_workload

pytestmark = pytest.mark.unsanitized


@pytest.fixture(scope="module")
def page(daemon, shared_fs):
    """Two busy filesystems. The test says which one is `first`, and may `edit` answers of why."""
    with Resource() as made:
        state = types.SimpleNamespace(
            fs=made.enter_context(mount_new(disk=made.enter_context(SlowDisk()))),
            other=shared_fs(), first=None, refreshes=0, edit=id)

        def edit(request, ask):
            reply = ask(request)
            state.refreshes += request["method"] == "status"
            if request["method"] == "why" and "result" in reply:
                state.edit(reply["result"])
            if request["params"].get("by") == ["fsid"] and state.first:
                for row in reply.get("result", {}).get("rows", []):
                    if row["labels"]["fsid"] == state.first:
                        row["sum"] = 10**15
            return reply

        for fs in state.fs, state.other:
            daemon.wait_monitored(fs)
            run_workload(fs.new_folder(), "fsync:3")
        daemon.settle()
        state.web = made.enter_context(Web(made.enter_context(Relay(daemon, edit)).socket))
        state.rank_first = lambda fs: setattr(state, "first", daemon.filesystem(fs)["fsid"])
        yield state


def link_to(browser, fs):
    return browser.find("Filesystems", f'a[href*="mount={fs}&"], a[href$="mount={fs}"]')


@contextlib.contextmanager
def slow_reads(fs):
    with Workload(fs.new_folder(), "pread:0:4096", direct=True) as reads:
        fs.disk.set_delay(80)
        reads.go()
        yield reads
        fs.disk.set_delay(0)
        reads.finish()


def test_a_click_that_is_held_across_a_refresh_opens_its_link(browser, page):
    page.rank_first(page.fs)
    browser.open(page.web)
    link = link_to(browser, page.fs)
    browser.script("arguments[0].scrollIntoView({block: 'center'})", link)
    browser.actions().click_and_hold(link).perform()
    page.rank_first(page.other)
    # The page asks once more, and then waits for the button. Without that, it would go on.
    before = page.refreshes
    browser.script("window.dispatchEvent(new Event('hashchange'))")
    with contextlib.suppress(AssertionError):
        wait_for(lambda: page.refreshes > before + 1, timeout=3)
    browser.actions().release().perform()
    wait_for(lambda: browser.route().get("mount") == str(page.fs), "the link to open")


def test_focus_stays_on_its_link_and_in_view(browser, page):
    def focused():
        return browser.script("""
            const { top, bottom } = document.activeElement.getBoundingClientRect();
            const seen = top >= document.querySelector('header').offsetHeight &&
              bottom <= innerHeight;
            return [document.activeElement.textContent, seen]""")

    page.rank_first(page.fs)
    browser.open(page.web)
    browser.script("arguments[0].focus()", link_to(browser, page.fs))
    browser.press("TAB")
    browser.press("TAB", shift=True)
    page.rank_first(page.other)
    browser.settle()
    assert browser.table("Filesystems")[0]["Mount"] == str(page.other)
    assert focused() == [str(page.fs), True]

    browser.press("ENTER")
    browser.settle()
    assert browser.script("return document.activeElement.id") == "view"
    browser.script("document.querySelector('main nav a:nth-child(2)').focus()")
    browser.press("ENTER")
    browser.settle()
    assert browser.route()["op"] == "read" and focused() == ["read", True]

    # Going backwards, each link comes in from beneath the header.
    browser.script("""
        const { offsetHeight } = document.querySelector('header');
        arguments[0].focus();
        scrollBy(0, arguments[0].getBoundingClientRect().top - offsetHeight)""",
                   browser.find("Operations", "tr:last-child a"))
    for _ in range(3):
        browser.press("TAB", shift=True)
        assert focused()[1]


def test_keys_select_a_span(browser, page):
    browser.open(page.web, window=60)
    browser.script("arguments[0].focus()", browser.find("Time by cause", ".chart"))
    browser.press("ARROW_LEFT")
    assert " to " in browser.text("#tooltip")
    browser.press(*["ARROW_LEFT"] * 5, shift=True)
    browser.press("ENTER")
    route = wait_for(lambda: "to" in browser.route() and browser.route(), "the selection")
    assert int(route["to"]) - int(route["from"]) in (5, 6)
    browser.press("ESCAPE")
    wait_for(lambda: "to" not in browser.route(), "the selection to go")


def test_a_view_opens_at_its_top_and_back_returns_to_the_place(browser, page, daemon):
    browser.open(page.web, end=daemon.call("status")["time"])
    link = link_to(browser, page.fs)
    place = browser.script("""
        arguments[0].scrollIntoView({block: 'start'});
        return new Promise(done => requestAnimationFrame(() => done(scrollY)))""", link)
    assert place > 200
    link.click()
    browser.settle()
    assert browser.text("h1") == str(page.fs) and browser.script("return scrollY") == 0
    browser.driver.back()
    browser.settle()
    assert browser.script("return scrollY") == place


def test_a_finding_moves_on_under_a_selected_word(browser, page):
    def headline():
        return browser.text(".finding summary span")

    with slow_reads(page.fs):
        browser.open(page.web, mount=page.fs)
        wait_for(lambda: "has been slow" in headline(), "the finding")
        browser.script("""const text = document.querySelector('.finding summary span').firstChild;
                          getSelection().setBaseAndExtent(text, 0, text, 4)""")
    wait_for(lambda: "was slow" in headline(), "the finding to end")
    assert browser.script("return String(getSelection())") == "read"

    def with_bursts(why):
        """What has a better past ranks first, however short it was."""
        [lasting] = why["findings"]
        why["findings"] = [{**lasting, "id": name, "ongoing": name == "on", "delay": delay}
                           for name, delay in [("big", 90e9), ("a", 1e9), ("b", 1e9), ("on", 30e9)]]
        why["summary"] = [finding["id"] for finding in why["findings"]]

    page.edit = with_bursts
    browser.settle()
    page.edit = id
    assert headline().split() == ["big", "on", "a", "b"]


def test_a_frozen_mount_is_one_row_and_is_marked_everywhere(browser, page, daemon, new_fs, cleanup):
    fs = new_fs()
    daemon.wait_monitored(fs)
    work = cleanup(Workload(fs.new_folder(), "pwrite:1:4096", threads=150))

    def alarm():
        return [(row["Calls"], row["Filesystem"]) for row in browser.table("Stuck")
                if row["App"] == work.name]

    with fs.frozen():
        work.go()
        wait_for(lambda: daemon.call("stuck", where={"app": work.name})["count"] == 150)
        browser.open(page.web)
        assert alarm() == [("150", f"{fs}stuck")]
        assert browser.find("Why", "h2").location["y"] < 800
        assert browser.row("Filesystems", "Mount", f"{fs}stuck")
        browser.click("Apps")
        assert alarm() == [("150", f"{fs}stuck")]
        for route, place in [({"view": "ext4"}, "main nav"), ({"mount": fs}, "h1"),
                             ({"view": "disk", "disk": fs.disk.name}, ".heading")]:
            browser.go(**route)
            assert f"{fs}stuck" in browser.text(place)
        browser.go(mount=page.fs)
        assert not browser.panel("Stuck") and browser.text("h1") == str(page.fs)
        with browser.as_phone():
            browser.open(page.web, mount=fs)
            box = browser.find("Stuck", '[data-key="App"]').rect
            assert box["x"] + box["width"] <= 390
    work.finish()


def test_a_healthy_mount_gets_no_alarm_for_tasks_stuck_elsewhere(browser, daemon, page, cleanup):
    def edit(request, ask):
        reply = ask(request)
        if request["method"] == "stuck":
            unknown = dict.fromkeys("op mount fsid path pid call holder".split())
            reply["result"].update(count=1, unplaced=1, calls=[
                {**unknown, "app": "lost", "cgroup": "/", "kind": "wait", "waiting": "other",
                 "since": 1, "age": 2e9, "ongoing": True, "redacted": True}])
        return reply

    browser.open(cleanup(Web(cleanup(Relay(daemon, edit)).socket)))
    assert "lost" in browser.panel("Stuck")
    browser.go(mount=page.fs)
    assert not browser.panel("Stuck")


def test_a_tap_reads_a_value_and_keeps_the_selection(browser, page, daemon):
    end = int(daemon.call("status")["time"])
    route = {"window": "10", "end": str(end), "from": str(end - 3), "to": str(end - 1)}
    with browser.as_phone():
        browser.open(page.web, **route)
        assert browser.script("return document.documentElement.scrollWidth") == 390
        point = browser.script("""
            arguments[0].scrollIntoView({block: 'center'});
            const { right, top } = arguments[0].getBoundingClientRect();
            return { x: right - 40, y: top + 60 }""", browser.find("Time by cause", ".chart"))
        browser.devtools("Input.dispatchTouchEvent", type="touchStart", touchPoints=[point])
        browser.devtools("Input.dispatchTouchEvent", type="touchEnd", touchPoints=[])
        browser.settle()
        assert "cpu" in browser.text("#tooltip") and browser.route() == route
