# SPDX-License-Identifier: MIT
"""`iolens files` and `iolens procs`, and their panes in `top`."""
import csv
import json
import os
import re

import pytest
from lib.daemon import Daemon
from lib.disks import SlowDisk
from lib.filesystems import mount_new
from lib.relay import Relay
from lib.terminal import Terminal, read_table
from lib.workload import Workload

HOUR = ("--window", "1h")
ODD = "a\x1b[2J,b"


@pytest.fixture(scope="module")
def counting():
    with Daemon("--enable", "files,processes") as daemon:
        yield daemon


@pytest.fixture(scope="module")
def fs(counting):
    """`fs.readers` made 11 and 3 slow reads of 4 KiB, of a file in each of `fs.folders`."""
    with SlowDisk() as disk, mount_new("ext4", disk=disk) as mount:
        counting.wait_monitored(mount)
        mount.folders, mount.readers = [mount / "db", mount / ODD], []
        for folder, count in zip(mount.folders, (11, 3)):
            folder.mkdir()
            with Workload(folder, f"pread:{count}:4096", direct=True) as reader:
                disk.set_delay(60)
                reader.finish()
                disk.set_delay(0)
            mount.readers.append(reader)
        mount.apps = [f"app={reader.name}" for reader in mount.readers]
        counting.settle()
        counting.settle()
        yield mount


def test_files_lists_the_heaviest_first(counting, fs):
    done = counting.iolens("files", fs, *fs.apps, *HOUR)
    first, second = read_table(done.stdout.replace("\n  ", "\n"), "TIME")[:2]
    assert (first["FILE"], first["READ"]) == (f"{fs}/db/data.0", "44.0KiB")
    assert (first["APP"], first["PID"]) == (fs.readers[0].name, str(fs.readers[0].pid))
    assert (second["FILE"], second["READ"]) == (rf"{fs}/a\x1b[2J,b/data.0", "12.0KiB")
    assert "\x1b" not in done.stdout and "short by" not in done.stderr

    def rows(*words):
        shown = counting.iolens("files", *fs.apps, *words, "--csv", *HOUR).stdout
        return {row["path"]: int(row["read_bytes"]) for row in csv.DictReader(shown.splitlines())
                if row["path"]}

    assert rows(fs / "db") == rows(fs / "db/data.0") == {f"{fs}/db/data.0": 11 * 4096}
    assert rows(fs / "db", "--by", "dir") == {f"{fs}/db": 11 * 4096}
    assert rows(fs, "--limit", "1") == {f"{fs}/db/data.0": 11 * 4096, "(other)": 3 * 4096}
    assert "data.0" not in counting.iolens("files", fs, "--redact", *HOUR).stdout


def test_a_folder_that_is_not_measured_is_no_empty_list(counting, folder):
    done = counting.iolens("files", folder, check=False)
    assert (done.returncode, done.stdout) == (1, "") and "not measured" in done.stderr


def test_procs_names_user_parent_and_cause(counting, fs):
    reader = fs.readers[0]
    row = read_table(counting.iolens("procs", fs, *fs.apps, *HOUR).stdout, "PID")[0]
    assert (row["PID"], row["PPID"], row["USER"]) == (str(reader.pid), str(os.getpid()), "root")
    assert row["READ"] == "44.0KiB" and row["CAUSE"].startswith("disk")
    listed = json.loads(counting.iolens("procs", f"pid={reader.pid}", "--threads", "--json",
                                        *HOUR).stdout)["processes"]
    assert listed and all(row["tid"] and row["pid"] == reader.pid for row in listed)


def test_an_error_is_stated(counting, fs):
    with Relay(counting, files=lambda result: result["max_error"].update(time=5_000_000)) as relay:
        assert "a row may be short by up to 5.00ms" in relay.iolens("files", fs).stderr


@pytest.mark.parametrize("command", ["files", "procs"])
def test_a_row_takes_one_line_of_80_columns(counting, fs, cleanup, command):
    terminal = cleanup(Terminal(counting.socket, "iolens", command, fs, *HOUR, lines=60))
    assert re.search(r"s .* 44\.0KiB ", terminal.shows("^exit 0"))
    assert max(len(line.rstrip()) for line in
               terminal.tmux("capture-pane", "-p", "-J").splitlines()) <= 80


def test_top_has_their_panes(counting, fs, cleanup):
    reader = fs.readers[0]
    terminal = cleanup(Terminal(counting.socket, "iolens", "top", "--timeout=30", fs, *fs.apps,
                                *HOUR))
    terminal.press("p")
    terminal.shows(rf"^UNIT (.*\n)+PROCESS .*\n> {reader.pid} (.*\n)+FILE .*\n  \S*db/data.0 ")
    terminal.press("Enter")
    terminal.shows(rf"^PROCESS {reader.pid} .*\nSLOW CALLS\n(  .* read .*\n){{11}}")
    terminal.press("f", "Enter")
    terminal.shows(r"^FILE \S*db/data.0\nSLOW CALLS\n(  .* read .*\n){11}")


def test_they_offer_to_turn_their_collector_on(start_daemon, cleanup):
    own = start_daemon()
    done = own.iolens("procs", check=False)
    assert done.returncode == 1 and "sudo iolens enable processes --for 10m" in done.stderr
    for reply, state in ("n", "off"), ("y", "on"):
        with Terminal(own.socket, "iolens", "files", lines=60) as terminal:
            terminal.shows(r"Turn it on for 10m\? \[y/N\]")
            terminal.press(reply, "Enter")
            terminal.shows("^Files, (.*\n)+exit 0" if reply == "y" else "^exit 1")
        assert own.collector("files")["state"] == state
    assert own.collector("files")["until"]

    terminal = cleanup(Terminal(own.socket, "iolens", "top", "--timeout=30"))
    terminal.press("p")
    terminal.shows("^PROCESS .*\n  Not measured: its collector is off")
    terminal.press("e")
    terminal.shows(r"^PROCESS .*\n> \d+ ")
    assert own.collector("processes")["until"]
