# SPDX-License-Identifier: MIT
"""The client means by a mount point what the daemon does, now and in the past."""
import csv
import json
import re
import types

import pytest

from lib.filesystems import Mount, mount_new
from lib.relay import Relay
from lib.system import Resource, new_folder, wait_for
from lib.terminal import Terminal, read_table
from lib.workload import Workload, run_workload

OK, CRITICAL, UNKNOWN = 0, 2, 3
CLOCK = r"[\d: -]+"


def column(done, first_heading, heading=None):
    return [row[heading or first_heading] for row in read_table(done.stdout, first_heading)]


def test_leaving_out_a_folder_keeps_a_filesystem_that_is_also_bound_there(daemon, new_fs, folder,
                                                                          cleanup):
    pods = new_folder(folder)
    kept, left_out = new_fs("ext4", path=new_folder(folder)), new_fs("ext4", path=new_folder(pods))
    bound = cleanup(Mount("none", kept.path, new_folder(pods), "bind")).mount()
    for mount in kept, left_out, bound:
        daemon.wait_monitored(mount)
    daemon.settle()
    filters = (f"mount={folder}/*", f"mount!={pods}/*")

    listed = csv.DictReader(daemon.iolens("mounts", *filters, "--csv").stdout.splitlines())
    assert [row["mount"] for row in listed] == [str(kept)]
    listed = json.loads(daemon.iolens("mounts", *filters, "--json").stdout)["filesystems"]
    assert [entry["mount"] for entry in listed] == [str(kept)]
    overview = daemon.iolens(*filters)
    assert column(overview, "MOUNT") == [str(kept)]
    assert column(overview, "DISK") == [kept.disk.name]
    assert re.findall(r"^(\S+) on /dev", daemon.iolens("ext4", *filters).stdout, re.M) == [
        str(kept)]
    assert check(daemon, "fs.latency", "count", *filters)[0] == OK
    top = cleanup(Terminal(daemon.socket, "iolens", "top", "--timeout", "30", *filters,
                           columns=160))
    assert str(left_out) not in top.shows(f"^> {kept} ")

    # Named without a wildcard, any of its mount points stands for the whole filesystem.
    assert column(daemon.iolens(f"mount={folder}/*", f"mount!={bound}"), "MOUNT") == [str(left_out)]
    # For scripts, the overview's `mounts` is whole.
    listed = json.loads(daemon.iolens(*filters, "--json").stdout)["mounts"]["filesystems"]
    assert {str(kept), str(left_out)} < {entry["mount"] for entry in listed}


def check(daemon, *words):
    """Without the host's losses and stuck tasks, which are not about these filesystems."""
    with Relay(daemon, query=lambda result: result.update(lost=0)) as relay:
        done = relay.iolens("check", *words, "--timeout", "30", check=False)
    return done.returncode, done.stdout


def now(daemon):
    """Just before the end of a tick that covers all that has happened."""
    daemon.settle()
    return daemon.query("self.cpu", window=1)["end"] - 0.01


@pytest.fixture(scope="module")
def replaced(daemon):
    """`old` had 11 fsyncs and a stuck write in `then`. `new` took its place, and had 5 fsyncs."""
    with Resource() as made:
        old = made.enter_context(mount_new("ext4"))
        daemon.wait_monitored(old)
        start = now(daemon)
        run_workload(old.new_folder(), "fsync:11")
        with Workload(old.new_folder(), "pwrite:1:4096") as writer:
            with old.frozen():
                writer.go()
                wait_for(lambda: daemon.call("stuck", where={"app": writer.name})["calls"])
            writer.finish()
        then = ("--start", f"@{start}", "--end", f"@{now(daemon)}")
        daemon.settle()
        old.unmount()
        new = made.enter_context(mount_new("ext4", path=old.path))
        wait_for(lambda: daemon.wait_monitored(new)["device"] == new.source)
        run_workload(new.new_folder(), "fsync:5")
        daemon.settle()
        yield types.SimpleNamespace(old=old, new=new, then=then, writer=writer.name)


@pytest.mark.parametrize("command", ["overview", "why", "slow", "stuck", "fs", "block", "ext4",
                                     "hist fs.latency", "query fs.latency"])
def test_a_view_says_once_which_unmounted_filesystem_it_is_about(daemon, replaced, command):
    def about(*span):
        text = daemon.iolens(*command.split(), replaced.new, *span).stdout
        return re.findall("^About .*", text, re.M)

    [line] = about(*replaced.then)
    assert re.fullmatch(
        rf"About {replaced.old} \(ext4 on {replaced.old.source}, unmounted at {CLOCK}\)\.", line)
    assert about("--window", "1h") == []


def test_a_path_stands_for_what_was_there_in_the_span(daemon, replaced):
    for path in replaced.new, replaced.new.new_folder():
        get = ("get", "fs.latency", "count", "op=fsync", path)
        assert daemon.iolens(*get, *replaced.then).stdout == "11\n"
        assert daemon.iolens(*get, "--window", "1h").stdout == "5\n"
        assert daemon.iolens("line", "{fs.latency count op=fsync}", path, *replaced.then,
                             "--timeout", "30").stdout == "11\n"
        overview = daemon.iolens(path, *replaced.then)
        assert column(overview, "MOUNT") == [f"{replaced.old} (unmounted)"]
        assert column(overview, "DISK") == [replaced.old.disk.name]
        assert column(daemon.iolens("stuck", path, f"app={replaced.writer}", *replaced.then),
                      "SINCE", "OP") == ["write"]
    rows = daemon.iolens("fs", replaced.new, "op=fsync", *replaced.then, "--csv").stdout
    assert [row["count"] for row in csv.DictReader(rows.splitlines())] == ["11"]
    idle = daemon.iolens(replaced.new, "op=read", *replaced.then)
    assert column(idle, "MOUNT", "CALLS") == ["0/s"]


def test_check_judges_what_was_there_in_the_span(daemon, replaced):
    words = ("fs.latency", "count", "op=fsync", replaced.new)
    state, text = check(daemon, *words, *replaced.then)
    assert state == CRITICAL and replaced.writer in text and " count=11;" in text
    state, text = check(daemon, *words, "--window", "1h")
    assert state == OK and " count=5;" in text
    assert check(daemon, *words, f"device={replaced.old.source}", "--window", "1h")[0] == UNKNOWN


def test_earlier_mounts_of_the_same_filesystem_are_added_in_and_named(daemon, new_fs):
    fs = new_fs("ext4")
    first = daemon.wait_monitored(fs)["fsid"]
    run_workload(fs.new_folder(), "fsync:7")
    fs.remount()
    wait_for(lambda: daemon.wait_monitored(fs)["fsid"] != first)
    run_workload(fs.new_folder(), "fsync:3")
    daemon.settle()
    done = daemon.iolens("fs", fs, "op=fsync")
    assert column(done, "MOUNT", "COUNT") == ["10"]
    assert re.findall(rf"\(ext4 on {fs.source}, (unmounted at|mounted now)", done.stdout) == [
        "unmounted at", "mounted now"]
    assert check(daemon, "fs.latency", "count", fs)[0] == OK

    fs.unmount()
    wait_for(lambda: not daemon.filesystem(fs))
    state, text = check(daemon, "fs.latency", "count", fs)
    assert state == UNKNOWN and f"{fs} is not mounted" in text
    assert "unmounted at" in column(daemon.iolens("mounts", fs), "MOUNT", "MONITORED")[-1]
