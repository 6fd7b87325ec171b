# SPDX-License-Identifier: MIT
"""What a person at an 80-column terminal gets: lines that fit, and warnings worth reading."""
import contextlib
import re
import subprocess

import pytest
from lib.disks import SlowDisk
from lib.filesystems import mount_new
from lib.place import BIN
from lib.relay import Relay
from lib.system import Resource, new_folder, unique
from lib.terminal import Terminal, read_table
from lib.workload import Workload, run_workload

HOUR = ("--window", "1h")


def read_slowly(fs, count, **options):
    with Workload(fs.new_folder(), f"pread:{count}", direct=True, **options) as reader:
        fs.disk.set_delay(30)
        reader.finish()
        fs.disk.set_delay(0)
    return reader


@pytest.fixture(scope="module")
def volumes(daemon):
    """Two long mount points that differ only in their middle. The first has had slow reads."""
    top = new_folder()
    with contextlib.ExitStack() as stack:
        mounts = []
        for pod, disk in ("alpha", stack.enter_context(SlowDisk())), ("omega", None):
            path = top / f"var/lib/kubelet/pods/{pod}/volumes/kubernetes.io~csi/claim/mount"
            path.mkdir(parents=True)
            mounts.append(stack.enter_context(mount_new("ext4", path=path, disk=disk)))
            daemon.wait_monitored(mounts[-1])
            run_workload(mounts[-1].new_folder(), "fsync:3")
        read_slowly(mounts[0], 9)
        daemon.settle()
        yield mounts


def shown_at_80(daemon, *words):
    """The lines, none of which the terminal had to wrap."""
    with Terminal(daemon.socket, "iolens", *words, lines=300) as terminal:
        terminal.shows(r"^exit \d")
        lines = terminal.tmux("capture-pane", "-p", "-J").splitlines()
    assert [line for line in lines if len(line.rstrip()) > 80] == []
    return "\n".join(line.rstrip() for line in lines)


@pytest.mark.parametrize("command", ["overview", "fs", "mounts"])
def test_long_names_keep_what_tells_them_apart(daemon, volumes, command):
    rows = read_table(shown_at_80(daemon, command, *volumes), "MOUNT")
    assert {re.search("alph|omeg", row["MOUNT"])[0] for row in rows} == {"alph", "omeg"}
    assert str(volumes[0]) in daemon.iolens(command, *volumes).stdout


def test_a_slow_call_takes_one_line(daemon, volumes):
    rows = read_table(shown_at_80(daemon, "slow", volumes[0], "op=read", *HOUR), "TIME")
    assert len(rows) == 9 and all(row["FILE"].endswith("data.0") for row in rows)


@pytest.mark.parametrize("words", [["metrics", "ext4.stats"], ["fs", "op=absent"],
                                   ["why", "--start=@1700000000", "--window=1m"]])
def test_prose_is_wrapped_at_words(daemon, words):
    piped = daemon.iolens(*words, check=False)
    text = piped.stdout + piped.stderr
    assert max(map(len, text.splitlines())) > 80
    assert shown_at_80(daemon, *words).split()[:-2] == text.split()


def test_a_gap_in_the_hooks_is_told_of_where_it_bears(daemon, volumes):
    fs = volumes[1]
    gaps = [{"labels": {"fstype": "ext4", "op": op}, "partial": False, "reason": "no hook"}
            for op in ("getattr", "rename")]

    def warnings(*words, waits=()):
        def edit(result):
            result.update(covered=60, start=result["end"] - 60, lost=0)
            if result["metric"] == "fs.latency":
                result["unmeasured"] = gaps
            if result["metric"] == "wait.latency":
                result.update(rows=waits or [], covered=0 if waits is None else 60)
        with Relay(daemon, query=edit) as relay:
            return relay.iolens(*words, fs).stderr

    for words in [], ["fs"], ["hist", "fs.latency"], ["get", "fs.latency", "p99"]:
        assert warnings(*words) == ""
        assert "no hook" in warnings(*words, "op=re*")
    assert "no hook" in warnings("query", "fs.latency", "--by", "op")
    blocked = [{"labels": {"mount": str(fs), "call": "renameat2"}, "max": 2_000_000_000}]
    for words in [], ["fs"]:
        assert f"renameat2 on {fs} was blocked for up to 2.00s" in warnings(*words, waits=blocked)
        assert "no hook" in warnings(*words, waits=None)


def test_follow_outlasts_the_daemon(start_daemon, volumes, folder, cleanup):
    fs, name, socket = volumes[0], unique("work"), folder / "iolens.sock"
    first = start_daemon(socket=socket)
    first.wait_monitored(fs)
    terminal = cleanup(Terminal(socket, "iolens", "slow", "--follow", fs, "op=read", f"app={name}"))
    findings = cleanup(Resource()).spawn(BIN / "iolens", "--socket", socket, "why", "--follow",
                                         "--csv", fs, stdout=subprocess.PIPE,
                                         stderr=subprocess.STDOUT, text=True)
    assert findings.stdout.readline().startswith("time")
    terminal.shows("^TIME .* FILE$")
    first.close()
    terminal.shows("the daemon has gone")
    start_daemon(socket=socket).wait_monitored(fs)
    terminal.shows("following again")
    assert any("following again" in line for line in findings.stdout)
    reader = read_slowly(fs, 2, name=name)
    terminal.shows(rf"(^[\d:]+ .* read .* {reader.pid} .*data\.0\n){{2}}")
