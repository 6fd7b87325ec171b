# SPDX-License-Identifier: MIT
"""`iolens diff` and `iolens report` against the daemon, and the newer fields of single calls."""
import concurrent.futures
import csv
import json
import os
import re
import types

import pytest

from lib.disks import SlowDisk
from lib.filesystems import mount_new
from lib.relay import Relay
from lib.slowdown import DELAY_MS, slow_down, ticks
from lib.system import wait_for
from lib.terminal import Terminal, read_table


@pytest.fixture(scope="module")
def scene(daemon):
    with SlowDisk() as disk, mount_new(disk=disk) as fs:
        daemon.wait_monitored(fs)
        yield types.SimpleNamespace(fs=fs, **vars(slow_down(daemon, fs)))


def test_diff_names_the_slower_calls_and_their_cause(daemon, scene):
    def profile(start, end):
        return {"where": {**scene.fs.where, "op": "read"}, "start": start + .01, "end": end - .01}
    calm, slow = profile(scene.start, scene.middle), profile(scene.middle, scene.end)
    [change] = daemon.call("diff", slow, against=daemon.call("profile", calm))["changes"]
    assert (change["latency"], change["cause"]) == ("up", "disk")
    for side, span in ("now", slow), ("before", calm):
        row = daemon.row("fs.latency", **span)
        assert (change[side]["count"], change[side]["sum"]) == (row["count"], row["sum"])
    assert change["delay"] > change["now"]["count"] * DELAY_MS * 1e6 / 2
    assert daemon.call("diff", slow, against=daemon.call("profile", slow))["verdict"] == "same"

    inside = next(scene.fs.path.iterdir())
    shown = daemon.iolens("diff", inside, *scene.slow).stdout
    assert re.search(rf"^read on {scene.fs} is slower.*: \S+s lost\.$", shown, re.M), shown
    assert "Cause: disk grew most" in shown
    printed = json.loads(daemon.iolens("diff", scene.fs, "op=read", *scene.slow, "--json").stdout)
    assert printed["changes"][0]["now"] == change["now"]
    # Ticks are not evenly spaced, so the same length may take in one more of them.
    before = printed["before"]
    assert before["end"] == pytest.approx(scene.middle, abs=0.01, rel=0)
    assert printed["changes"][0]["before"]["count"] == daemon.row(
        "fs.latency", **profile(before["start"], before["end"]))["count"]


def test_diff_does_not_take_the_time_before_the_daemon_for_idle(daemon, scene):
    done = daemon.iolens("diff", f"fsid={daemon.filesystem(scene.fs)['fsid']}", *scene.slow,
                         "--before", "7d")
    assert "Cannot tell" in done.stdout and "lost" not in done.stdout
    assert "nothing was measured in the earlier window" in done.stderr


@pytest.mark.parametrize("words, said", [
    (["--before", "soon"], "such as 1h"),
    (["--before", "10s"], "overlap"),
    (["--before", "1d", "--against", "x"], "not both"),
    (["io=direct"], "filter by `op`"),
    (["op=nap"], "unknown"),
])
def test_diff_refuses(daemon, words, said):
    done = daemon.iolens("diff", *words, check=False)
    assert (done.returncode, done.stdout) == (2, "") and said in done.stderr


def test_a_report_stands_alone(daemon, scene):
    done = daemon.iolens("report", scene.fs, *scene.slow)
    head, *rest = re.split(r"^== (.*) ==\n", done.stdout, flags=re.M)
    sections = dict(zip(rest[::2], rest[1::2]))
    assert done.stderr == ""
    assert os.uname().nodename in head and os.uname().release in head
    assert f"read on {scene.fs}" in sections["Findings"] and "disk" in sections["Findings"]
    assert [row["TYPE"] for row in read_table(sections["Filesystems"], "MOUNT")] == ["ext4"]
    assert [row["DISK"] for row in read_table(sections["Disks"], "DISK")] == [scene.fs.disk.name]
    [reads] = (row for row in read_table(sections["Filesystem calls"], "MOUNT")
               if row["OP"] == "read")
    assert int(reads["COUNT"]) == daemon.row(
        "fs.latency", where={**scene.fs.where, "op": "read"}, start=scene.middle + .01,
        end=scene.end - .01)["count"]
    assert f"{scene.fs}/" in sections["The slowest calls"]
    assert f"{scene.fs}/" not in daemon.iolens("report", scene.fs, *scene.slow, "--redact").stdout

    early = daemon.iolens("report", "--window", "2d").stdout
    assert re.search(r"^- measured for only \S+ of the 2d", early.split("== Not measured ==")[1],
                     re.M)


def test_waits_requests_and_holders_are_shown_and_csv_keeps_its_columns(daemon, scene, cleanup):
    def vary(result):
        held, waited, queued = result["calls"][:3]
        held["holder"] = {"pid": 77, "app": "tar\x1b", "cgroup": "/backup"}
        waited.update(kind="wait", op="wait", io="", call="flock")
        queued.update(kind="async")
    relay = cleanup(Relay(daemon, slow=vary))
    words = ["slow", scene.fs, "op=read", *scene.slow]
    shown = relay.iolens(*words).stdout
    assert [row["OP"] for row in read_table(shown, "TIME")[:3]] == [
        "read direct", "wait in flock", "read async direct"]
    assert r"  lock held by tar\x1b (pid 77, /backup)" in shown.splitlines()
    rows = list(csv.DictReader(relay.iolens(*words, "--csv").stdout.splitlines()))
    assert list(rows[0])[19:27] == ["cpu", "runq", "disk", "journal", "dirty", "network", "other",
                                    "lock"]
    assert (rows[0]["holder_pid"], rows[1]["call"], rows[2]["kind"]) == ("77", "flock", "async")
    assert sum(int(value) for value in list(rows[0].values())[19:31]) == int(rows[0]["duration"])


def test_a_slow_other_operation_reaches_the_overview_top_and_diff(daemon, new_fs, cleanup):
    fs = new_fs("ext4")
    daemon.wait_monitored(fs)
    ticks(daemon, 3)
    with open(fs / "file", "w") as file, concurrent.futures.ThreadPoolExecutor() as pool:
        start = ticks(daemon, 1)
        with fs.frozen():
            done = pool.submit(os.fchmod, file.fileno(), 0o600)
            wait_for(lambda: any(call["op"] == "setattr" for call in daemon.call(
                "stuck", where=fs.where)["calls"]), "a stuck fchmod")
        done.result()
    daemon.settle()
    assert f"Not in the table: setattr on {fs} took up to" in daemon.iolens(fs).stdout
    assert f"setattr on {fs} is new" in daemon.iolens("diff", fs, f"--start=@{start}").stdout
    terminal = cleanup(Terminal(daemon.socket, "iolens", "top", "--timeout=30", fs, "op=setattr",
                                columns=160, lines=40))
    terminal.shows(rf"^> {fs} +\S+/s +- +- +[\d.]+s +setattr( +[\d.]+s){{2}} ")
    terminal.press("Enter")
    terminal.shows(r"^SLOW CALLS\s+\S+ +\S+s setattr +freeze ")
