# SPDX-License-Identifier: MIT
"""The client on captures and archives: `save`, `record`, `--from`, and the host's own past."""
import csv
import json
import os
import re
import shutil
import subprocess
import time
import types

import pytest

from lib.daemon import Daemon, run_program
from lib.dashboards import Web
from lib.disks import SlowDisk
from lib.filesystems import mount_new
from lib.place import BIN, PATIENCE
from lib.slowdown import slow_down
from lib.system import Resource, new_folder, run, wait_for
from lib.terminal import Terminal, read_table
from lib.workload import Workload

APP = f"=\x1b<i id=x>{os.getpid() % 0x100000:x}"
SHOWN_APP = APP.replace("\x1b", r"\x1b")
NOBODY = {"user": 65534, "group": 65534, "extra_groups": []}
NO_DAEMON = "/nonexistent/iolens.sock"
HOST = os.uname().nodename


@pytest.fixture(scope="module")
def past():
    """What a daemon left that has gone, as has the filesystem on which it saw a slow disk."""
    folder = new_folder()
    folder.chmod(0o755)
    files = types.SimpleNamespace(**{name: folder / name for name in ("whole", "early", "archive")})
    files.archive.mkdir()
    with Resource() as made:
        gone = made.enter_context(Daemon())
        recorder = made.spawn(BIN / "iolens", "record", files.archive, "--sync", "1s",
                              "--min-free", "0", "--socket", gone.socket, stderr=subprocess.PIPE)
        fs = made.enter_context(mount_new(disk=made.enter_context(SlowDisk())))
        gone.wait_monitored(fs)
        scene = slow_down(gone, fs, name=APP, when_calm=lambda start: gone.iolens(
            "save", files.early, f"--start=@{start}", "--redact"))
        gone.iolens("save", files.whole)
        live = {words: gone.iolens(*words.split(), fs, *scene.slow).stdout
                for words in ("fs op=read --by app", "slow op=read", "hist fs.latency op=read")}
        wait_for(lambda: recorded_until(files.archive) > scene.over, "the recorder")
        recorder.terminate()
        assert recorder.wait(PATIENCE) == 0, recorder.stderr.read()
    return types.SimpleNamespace(**vars(files), **vars(scene), mount=str(fs), live=live)


@pytest.fixture(scope="module")
def successor(past):
    """A daemon that began after the archive's end."""
    wait_for(lambda: time.time() > recorded_until(past.archive) + 2, "a gap")
    with Daemon() as daemon:
        daemon.settle()
        yield daemon


def read(source, *words, **options):
    return run_program("iolens", "--from", source, *words, env={"IOLENS_SOCKET": NO_DAEMON},
                       **options)


def recorded_until(archive):
    done = read(archive, "status", "--json", check=False)
    return 0 if done.returncode else json.loads(done.stdout)["time"]


def assert_refused(done, code, words):
    assert (done.returncode, done.stdout) == (code, "") and words in done.stderr, done


def test_a_capture_shows_what_the_daemon_showed(past):
    for words, live in past.live.items():
        first, rest = read(past.whole, *words.split(), past.mount, *past.slow).stdout.split("\n", 1)
        assert re.fullmatch(rf"From {past.whole}: a recording of {HOST}, 2.* to 2.*\.", first)
        assert rest == live


@pytest.mark.parametrize("words", [
    "overview", "why", "slow", "stuck --window 1m", "fs", "block", "runq", "waits", "ext4",
    "mounts", "metrics", "status", "report", "diff --window 3s", "hist fs.latency",
    "query fs.bytes --by app"])
def test_every_view_reads_a_file_and_a_folder(past, words):
    for source in past.whole, past.archive:
        done = read(source, *words.split())
        assert f"a recording of {HOST}" in done.stdout and len(done.stdout.splitlines()) > 2
        assert "\x1b" not in done.stdout + done.stderr and "(null)" not in done.stdout


def test_output_for_scripts_stays_bare(past):
    reads = [past.mount, "op=read", "--window", "total"]
    done = read(past.whole, "get", "fs.latency", "count", *reads)
    assert int(done.stdout) == past.reader.count and "a recording of" in done.stderr
    assert read(past.whole, "line", "{fs.latency count}", *reads).stdout.count("\n") == 1
    assert read(past.whole, "check", "fs.latency", "max", *reads, "--crit", "1ms",
                check=False).stdout.startswith("IOLENS CRITICAL")
    assert read(past.whole, "prometheus").stdout.startswith("# HELP")

    by_app = ["query", "fs.latency", "--by", "app", *reads]
    as_json, as_csv = (read(past.whole, *by_app, form).stdout for form in ("--json", "--csv"))
    assert [row["labels"]["app"] for row in json.loads(as_json)["rows"]] == [APP]
    assert [row["app"] for row in csv.DictReader(as_csv.splitlines())] == ["'" + SHOWN_APP]
    assert "\x1b" not in as_json


def test_now_is_the_recordings_end(past):
    def span(*times):
        answer = json.loads(read(past.early, "query", "fs.latency", *times, "--json").stdout)
        return pytest.approx((answer["start"], answer["end"]), abs=1.1, rel=0)
    end = recorded_until(past.early)
    assert past.middle - 0.01 <= end < past.end
    assert span("--window", "2s") == (end - 2, end)
    assert span("--start", "-3s", "--end", "-1s") == (end - 3, end - 1)
    # It has been that time since, but for the recording it last was a day earlier.
    later = time.strftime("%T", time.localtime(end + 2))
    day_before = read(past.early, "fs", "--end", later, check=False)
    # The reason depends on whether the capture reaches back to the daemon's start.
    assert any(words in day_before.stderr for words in ("nothing was recorded",
                                                        "nothing was measured in that span"))


def test_paths_are_the_recordings_and_not_this_hosts(past, folder):
    done = read(past.whole, "fs", f"{past.mount}/no/such/file", "op=read", "--window", "total")
    assert [row["MOUNT"] for row in read_table(done.stdout, "MOUNT")] == [past.mount]
    assert f"is taken to be on {past.mount}" in done.stderr
    relative = read(past.whole, "fs", "./", check=False)
    assert relative.returncode == 1
    assert "on no filesystem of the recording" in relative.stderr


@pytest.mark.parametrize("words", [
    "enable dcache", "disable fs", "netdata", "save x", "record x", "slow --follow",
    "hist fs.latency --live", "fs --watch"])
def test_what_needs_the_daemon_is_refused(past, words):
    assert_refused(read(past.whole, *words.split(), check=False), 2, "the running daemon")


def test_what_is_no_recording_is_named(folder):
    (folder / "empty").touch()
    (folder / "text").write_text("hello\n" * 100)
    for source in folder / "absent", folder / "empty", folder / "text", folder:
        done = read(source, "why", check=False)
        assert_refused(done, 1, str(source))
        assert done.stderr.count("\n") == 1 and done.stderr.count("iolens: ") == 1
    assert read(folder, "check", "fs.latency", "p99", check=False).returncode == 3


def test_damage_and_strangers_are_named(past, folder):
    shutil.copytree(past.archive, folder / "copy")
    largest = max((path for path in (folder / "copy").rglob("*") if path.is_file()),
                  key=lambda path: path.stat().st_size)
    content = bytearray(largest.read_bytes())
    content[len(content) * 3 // 4] ^= 0xff
    largest.write_bytes(content)
    (folder / "copy/notes\x1b.txt").write_text("hello")
    warnings = read(folder / "copy", "fs", "--window", "1h").stderr
    assert f"{largest.name} is damaged" in warnings and r"passed over notes\x1b.txt" in warnings


def test_save_keeps_a_file_unless_forced(successor, folder):
    target = folder / "capture"
    target.write_text("mine")
    assert_refused(successor.iolens("save", target, check=False), 1, "--force")
    assert_refused(successor.iolens("save", target, "--start=-1s", "--end=-2s", check=False), 2,
                   "before --end")
    assert target.read_text() == "mine"
    successor.iolens("save", target, "--force", "--anonymize", "--window", "1h")
    first = read(target, "status").stdout.splitlines()[0]
    assert first.endswith(", anonymized.") and f"of {HOST}," not in first


def test_diff_against_a_capture(past):
    shown = read(past.whole, "diff", past.mount, *past.slow, "--against", past.early).stdout
    assert f"read on {past.mount} is slower" in shown and "Cause: disk grew most" in shown
    assert f"Against {past.early}: a recording of {HOST}" in shown
    same = read(past.early, "diff", past.mount, "--window=total", "--against", past.early).stdout
    assert "No change in load or latency beyond the noise." in same


def test_people_are_shown_the_hosts_past(past, successor):
    def ask(*words):
        return successor.iolens(*words, env={"IOLENS_ARCHIVE": str(past.archive)})
    done = ask("why", past.mount, *past.slow)
    assert done.stdout.startswith(f"From the archive in {past.archive} for the time before")
    assert f"read on {past.mount}" in done.stdout

    done = ask("query", "fs.latency", f"mount={past.mount}", "op=read", "--window", "1h")
    assert int(read_table(done.stdout, "COUNT")[0]["COUNT"]) == past.reader.count
    assert re.search(r"not measured from .* because iolensd was restarted", done.stderr)
    assert ask("fs", "--window", "1s").stdout.startswith("Filesystem calls")
    end = successor.query("self.cpu", window=1)["end"]
    compared = ask("diff", "--window=1s", f"--end=@{end}", f"--before={end - past.middle:.0f}s",
                   "--json")
    assert json.loads(compared.stdout)["before"]["covered"] > 0.9


def test_scripts_and_other_daemons_are_not(past, successor):
    def apps(*words, **env):
        done = successor.iolens("query", "fs.latency", "--by", "app", "--window", "1h", *words,
                                env=env)
        return APP[2:] in done.stdout
    archive = {"IOLENS_ARCHIVE": str(past.archive)}
    assert apps(**archive)
    assert not apps("--json", **archive) and not apps("--csv", **archive)
    assert not apps() and not apps(IOLENS_ARCHIVE="")
    assert successor.iolens("get", "fs.latency", "count", f"app={APP}", "--window", "1h",
                            env=archive).stdout == "0\n"


def test_what_hangs_now_is_seen_through_the_archive(past, successor, new_fs, cleanup):
    fs = new_fs("ext4", disk=cleanup(SlowDisk()))
    successor.wait_monitored(fs)
    with Workload(fs, "pread:1:4096", direct=True) as reader:
        fs.disk.hold()
        reader.go()
        wait_for(lambda: successor.call("stuck", where={"app": reader.name})["calls"], "a hang")
        shown = successor.iolens(fs, "--window", "1h", env={"IOLENS_ARCHIVE": str(past.archive)})
        fs.disk.release()
        reader.finish()
    assert shown.stdout.startswith("From the archive")
    assert reader.name in [row["APP"] for row in read_table(shown.stdout, "AGE")]


def test_an_archive_that_hangs_costs_one_timeout(past, successor, folder):
    run("cp", BIN / "iolens", folder)
    (folder / "iolens-archive").write_text("#!/bin/sh\nexec sleep 600\n")
    (folder / "iolens-archive").chmod(0o755)
    done = run(folder / "iolens", "--socket", successor.socket, "fs", "--window=1h", "--timeout=3s",
               env={**os.environ, "IOLENS_ARCHIVE": str(past.archive)})
    assert done.stdout.startswith("Filesystem calls")
    assert f"the archive is left out: reading {past.archive} took over 3" in done.stderr


def test_an_unprivileged_user(past, successor, folder):
    # The build tree may be closed to other users.
    run("cp", BIN / "iolens", BIN / "iolens-archive", past.whole, folder)
    (folder / "whole").chmod(0o644)
    shown = run(folder / "iolens", "--from", folder / "whole", "report", past.mount, **NOBODY)
    assert f"read on {past.mount}" in shown.stdout

    shutil.copytree(past.archive, folder / "private")
    (folder / "private").chmod(0o700)
    os.chown(successor.socket, 0, NOBODY["group"])
    done = run(folder / "iolens", "--socket", successor.socket, "fs", "--window", "1h", **NOBODY,
               env={"IOLENS_ARCHIVE": str(folder / "private")})
    assert f"you may not read {folder}/private" in done.stderr
    assert done.stdout.startswith("Filesystem calls")


def test_top_on_a_capture_and_on_into_the_archive(past, successor, cleanup):
    terminal = cleanup(Terminal(NO_DAEMON, "iolens", "top", "--from", past.whole, past.mount,
                                columns=120, lines=40))
    screen = terminal.shows(rf"^  {re.escape(SHOWN_APP)} ")
    assert re.match(rf"RECORDING  1m until .*  {HOST}", screen)
    terminal.press("Enter")
    terminal.shows(r"^SLOW CALLS(.|\n)* read +disk ")
    terminal.press("q")
    terminal.shows("^exit 0")

    terminal = cleanup(Terminal(successor.socket, "iolens", "top", "--timeout=30", "--window=1h",
                                f"app={APP}", columns=160, lines=60,
                                env={"IOLENS_ARCHIVE": str(past.archive)}))
    screen = terminal.shows(rf"^  {re.escape(SHOWN_APP)} ")
    assert screen.startswith("LIVE+ARCHIVE") and "iolensd was restarted" in screen
    terminal.shows("^LIVE.ARCHIVE", absent=re.escape(screen.splitlines()[0]))


def test_web_on_a_capture_and_on_into_the_archive(past, successor, cleanup, monkeypatch):
    reads = {"metric": "fs.latency", "where": {"app": APP, "op": "read"}, "window": 3600}
    web = cleanup(Web(NO_DAEMON, "--from", past.whole))
    assert web.api("query", **reads)["result"]["rows"][0]["count"] == past.reader.count
    calls = web.api("slow", where={"app": APP}, window=3600)["result"]["calls"]
    assert calls and all(call["path"] is None for call in calls)
    assert web.get("/metrics").status == 404

    monkeypatch.setenv("IOLENS_ARCHIVE", str(past.archive))
    web = cleanup(Web(successor.socket))
    viewed = web.get("/api/query", params=json.dumps(reads), view='{"window":3600}')
    assert json.loads(viewed.text)["result"]["rows"][0]["count"] == past.reader.count
    assert web.api("query", **reads)["result"]["rows"][0]["count"] == 0

    def now():
        return json.loads(web.get("/api/status", view='{"window":3600}').text)["result"]["time"]
    first = now()
    wait_for(lambda: now() > first + 0.5, "the archive's view to follow the present")


@pytest.mark.unsanitized
def test_the_page_says_where_its_figures_are_from(past, successor, cleanup, monkeypatch):
    from lib.browser import Browser

    monkeypatch.setenv("IOLENS_ARCHIVE", str(past.archive))
    browser = cleanup(Browser())
    for web, said in [(cleanup(Web(NO_DAEMON, "--from", past.whole)), f"A recording of {HOST}"),
                      (cleanup(Web(successor.socket)), "iolensd was restarted")]:
        browser.open(web, view="filesystem", mount=past.mount, op="read", window=1800)
        assert said in browser.text("#range")
        assert [row["App"] for row in browser.table("Top apps")] == [SHOWN_APP]
        assert f"read on {past.mount}" in browser.panel("Why")
        assert not browser.script("return document.querySelector('#x')")
        assert not browser.complaints()
