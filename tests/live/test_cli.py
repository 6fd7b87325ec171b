# SPDX-License-Identifier: MIT
"""`iolens`: its views and figures against a known workload."""
import contextlib
import csv
import datetime
import io
import json
import os
import re
import signal
import subprocess
import time
import unicodedata
import zoneinfo

import pytest
from lib.daemon import run_program
from lib.disks import LoopDisk
from lib.filesystems import mount_new
from lib.place import BIN, PATIENCE
from lib.relay import Relay
from lib.system import new_folder, run, unique, wait_for
from lib.terminal import Terminal, client_environment, read_table
from lib.workload import Spinner, Workload, run_workload

HOUR = ("--window", "1h")


@pytest.fixture(scope="module")
def fs(daemon):
    """Has had 5 writes of 4 KiB, 7 reads of 1 KiB and 37 fsyncs from `fs.app`."""
    with mount_new("ext4") as mount:
        daemon.wait_monitored(mount)
        mount.app = run_workload(mount.new_folder(), "pwrite:5:4096", "pread:7:1024",
                                 "fsync:37").name
        mount.filters = (f"mount={mount}", f"app={mount.app}")
        daemon.settle()
        yield mount


def by(rows, heading):
    return {row[heading]: row for row in rows}


def read_csv(text):
    return list(csv.DictReader(io.StringIO(text)))


def test_get_prints_one_bare_number(daemon, fs):
    def get(*words):
        return daemon.iolens("get", *words, *fs.filters, *HOUR).stdout

    assert get("fs.latency", "count", "op=fsync") == "37\n"
    assert get("fs.latency", "count", "op=fsync", "op=read") == "44\n"
    assert get("fs.bytes", "sum", "op!=read") == "20480\n"
    assert get("fs.latency", "over", "op=fsync", "--over", "1ns") == "37\n"
    assert float(get("fs.latency", "over_share", "op=fsync", "--over=1h")) == 0
    row = daemon.row("fs.latency", where={**fs.where, "app": fs.app, "op": "fsync"}, window=3600)
    assert get("fs.latency", "p99", "op=fsync") == f"{row['p99']}\n"


def test_no_data_is_null_and_zero_is_zero(daemon, fs):
    idle = (f"mount={fs}", "app=nobody", "op=read")
    assert daemon.iolens("get", "fs.latency", "p99", *idle).stdout == "null\n"
    assert daemon.iolens("get", "fs.latency", "p99", *idle, "--default", "-1").stdout == "-1\n"
    assert daemon.iolens("get", "fs.latency", "count", *idle, "--default", "9").stdout == "0\n"


def test_get_makes_one_request(daemon, fs, cleanup):
    relay = cleanup(Relay(daemon))
    relay.iolens("get", "fs.latency", "p99", f"mount={fs}")
    assert [request["method"] for request in relay.requests] == ["query"]


def test_integers_are_printed_in_full(daemon, fs, cleanup):
    huge = 9_007_199_254_740_993
    relay = cleanup(Relay(daemon, query=lambda result: result["rows"][0].update(sum=huge)))
    assert relay.iolens("get", "fs.bytes", "sum").stdout == f"{huge}\n"
    assert relay.iolens("line", "{fs.bytes sum raw}", "--timeout", "30").stdout == f"{huge}\n"
    assert json.loads(relay.iolens("query", "fs.bytes", "--json").stdout)["rows"][0]["sum"] == huge
    assert read_csv(relay.iolens("query", "fs.bytes", "--csv").stdout)[0]["sum"] == str(huge)


def test_fs_joins_bytes_and_errors_to_latency(daemon, fs):
    words = ("fs", fs, f"app={fs.app}", *HOUR)
    rows = by(read_table(daemon.iolens(*words).stdout, "MOUNT"), "OP")
    assert {op: row["COUNT"] for op, row in rows.items()} == {
        "write": "5", "read": "7", "fsync": "37"}
    assert (rows["write"]["ERRORS"], rows["fsync"]["BYTES"]) == ("0", "-")
    assert re.fullmatch(r"[\d.]+[num]?s", rows["fsync"]["P99"])

    # With a fixed end, a tick between the two queries cannot change what a rate divides by.
    end = daemon.query("self.cpu")["end"] - 0.01
    text = daemon.iolens(*words, "--by", "app", "--end", f"@{end}", "--csv").stdout
    write = by(read_csv(text), "op")["write"]
    assert write["app"] == fs.app
    assert float(write["bytes"]) / float(write["rate"]) == pytest.approx(4096, rel=0.001)
    result = json.loads(daemon.iolens(*words, "--sort", "count", "--limit", "1", "--json").stdout)
    assert [(row["labels"]["op"], row["count"]) for row in result["rows"]] == [("fsync", 37)]


def test_fs_counts_errors(daemon, new_fs):
    small = new_fs("ext4", size_mib=8)
    daemon.wait_monitored(small)
    with open(small / "full", "wb", buffering=0) as file, pytest.raises(OSError, match="space"):
        while True:
            file.write(bytes(1 << 20))
    daemon.settle()
    rows = by(read_table(daemon.iolens("fs", small).stdout, "MOUNT"), "OP")
    assert rows["write"]["ERRORS"] == "1"
    assert read_table(daemon.iolens(small).stdout, "MOUNT")[0]["ERRORS"] == "1"


def test_overview_lists_idle_filesystems_and_disks(daemon, fs, new_fs):
    idle = new_fs("ext4")
    daemon.wait_monitored(idle)
    daemon.settle()
    text = daemon.iolens(*HOUR).stdout
    rows = by(read_table(text, "MOUNT"), "MOUNT")
    assert (rows[str(idle)]["CALLS"], rows[str(idle)]["FSYNC_P99"]) == ("0/s", "-")
    assert rows[str(fs)]["FSYNC_P99"].endswith("s")
    assert {fs.disk.name, idle.disk.name} <= set(by(read_table(text, "DISK"), "DISK"))

    text = daemon.iolens(fs, "op=fsync", *HOUR).stdout
    [row] = read_table(text, "MOUNT")
    assert (row["READ"], row["WRITE"]) == ("-", "-")
    assert [row["DISK"] for row in read_table(text, "DISK")] == [fs.disk.name]
    results = json.loads(daemon.iolens("--json").stdout)
    assert "calls" in results["stuck"] and results["block.latency"]["kind"] == "histogram"


def test_overview_shows_what_is_stuck_first(daemon, new_fs):
    hung = new_fs("ext4")
    daemon.wait_monitored(hung)
    with Workload(hung.new_folder(), "pwrite:1:4096") as work, hung.frozen():
        work.go()
        text = wait_for(lambda: work.name in (shown := daemon.iolens(hung).stdout) and shown)
    assert text.startswith("Stuck for over a second")
    call = by(read_table(text, "AGE"), "APP")[work.name]
    assert (call["MOUNT"], call["OP"]) == (str(hung), "write")


def test_query_lists_points_and_buckets(daemon, fs):
    words = ("query", "fs.latency", *fs.filters, "op=fsync", "--window", "5m")
    points = read_csv(daemon.iolens(*words, "--step", "10s", "--csv").stdout)
    assert sum(int(point["count"] or 0) for point in points) == 37
    assert [float(p["time"]) for p in points] == sorted({float(p["time"]) for p in points})
    buckets = read_csv(daemon.iolens(*words, "--buckets", "--csv").stdout)
    assert sum(int(bucket["count"]) for bucket in buckets) == 37
    [row] = read_table(daemon.iolens(*words, "--by", "op", "--over", "1ns").stdout, "OP")
    assert (row["COUNT"], row["OVER"], row["OVER_SHARE"]) == ("37", "37", "100%")


def counts_in_bars(text):
    return [int(count) for count in re.findall(r" : +(\d+) \|[* ]{40}\|$", text, re.MULTILINE)]


def test_hist_puts_a_power_of_two_in_the_bar_that_ends_with_it(daemon, fs, cleanup):
    assert sum(counts_in_bars(daemon.iolens("hist", "fs.latency", *fs.filters, *HOUR).stdout)) == 49
    buckets = [[4096, 1000], [4352, 1], [32768, 3]]
    relay = cleanup(Relay(daemon, query=lambda result: (
        result.update(unit="bytes"), result["rows"][0].update(count=1004, buckets=buckets))))
    text = relay.iolens("hist", "fs.latency").stdout
    assert counts_in_bars(text) == [1000, 1, 0, 3]
    assert re.search(r"2.00KiB -> 4.00KiB +: +1000 \|\*{40}\|\n.* 1 \|\* ", text)


def test_hist_live_counts_from_its_start_to_ctrl_c(daemon, fs):
    name, folder = unique("live"), fs.new_folder()
    run_workload(folder, "fsync:5", name=name)
    command = [BIN / "iolens", "hist", "fs.latency", f"app={name}", "op=fsync", "--live"]
    with subprocess.Popen(command, env=client_environment(daemon.socket), text=True,
                          stdout=subprocess.PIPE, stderr=subprocess.PIPE) as hist:
        assert "Ctrl-C" in hist.stderr.readline()
        run_workload(fs.new_folder(), "fsync:23", name=name)
        hist.send_signal(signal.SIGINT)
        text, _ = hist.communicate(timeout=PATIENCE)
    assert (hist.returncode, sum(counts_in_bars(text))) == (0, 23)


def test_block_shows_the_disk_beneath_a_path(daemon, new_fs):
    quiet = new_fs("ext4", options="noatime")
    with Workload(quiet.new_folder(), "pread:41:8192", direct=True) as work:
        daemon.settle()
        start = time.time()
        work.finish()
    daemon.settle()
    text = daemon.iolens("block", quiet, "op=read", "--start", f"@{start}").stdout
    [row] = read_table(text, "DISK")
    assert (row["DISK"], row["SIZE_P50"], row["ERRORS"]) == (quiet.disk.name, "8.00KiB", "0")
    assert int(row["COUNT"]) >= 41


def test_runq_shows_who_waits_and_who_runs(daemon, cgroup):
    with Spinner(cgroup).go(), Spinner(cgroup).go():
        daemon.settle()
        daemon.settle()
    [row] = read_table(daemon.iolens("runq", f"cgroup={cgroup.path}").stdout, "CGROUP")
    assert row["CGROUP"] == cgroup.path and int(row["COUNT"]) > 0
    assert re.fullmatch(r"[\d.]+%", row["CPU"]) and row["CPU"] != "0%"


def test_ext4_shows_the_write_path_on_one_scale(daemon, new_fs, cleanup):
    disk = cleanup(LoopDisk(64))
    run("dd", "if=/dev/zero", f"of={disk.device}", "bs=1M", "count=64", "oflag=direct")
    daemon.settle()
    fresh = new_fs("ext4", disk=disk)
    daemon.wait_monitored(fresh)
    with open(fresh / "file", "wb", buffering=0) as file:
        file.write(bytes(8 << 20))
        os.fsync(file.fileno())
    daemon.settle()
    text = daemon.iolens("ext4", fresh).stdout
    stages = by(read_table(text, "WRITTEN BY"), "WRITTEN BY")
    assert list(stages) == ["application", "writeback", "journal", f"device {fresh.disk.name}"]
    assert stages["application"]["BYTES"] == stages["writeback"]["BYTES"] == "8.00MiB"
    assert 0 < len(stages["journal"]["SCALE"]) < len(stages["application"]["SCALE"])
    of_all = daemon.iolens("ext4").stdout.partition(f"{fresh} on ")[2]
    for shown in text, of_all:
        # Without what its disk was given before the mount.
        assert 8 <= float(read_table(shown, "WRITTEN BY")[-1]["BYTES"].removesuffix("MiB")) < 32
    assert min(int(phase["COUNT"]) for phase in read_table(text, "PHASE")) > 0
    assert by(read_table(text, "STAT"), "STAT")["writeback_bytes"]["SUM"] == "8.00MiB"
    [row] = read_table(daemon.iolens("query", "ext4.stats", f"mount={fresh}", "--by", "stat",
                                     "stat=writeback_bytes").stdout, "STAT")
    assert row["SUM"] == "8.00MiB"


def test_xfs_shows_the_daemons_counters(daemon, shared_fs):
    xfs = shared_fs("xfs")
    daemon.wait_monitored(xfs)
    daemon.settle()
    run_workload(xfs.new_folder(), "pwrite:3:4096", "fsync:3")
    daemon.settle()
    end = daemon.query("xfs.stats", by=["stat"], where=xfs.where)["end"] - 0.01
    counted = daemon.table("xfs.stats", "sum", "stat", where=xfs.where, end=end, window=30)
    text = daemon.iolens("xfs", xfs, "--end", f"@{end}", "--window", "30").stdout
    shown = {row["STAT"]: row["SUM"] for row in read_table(text, "STAT")}
    assert set(shown) == set(counted) != set()
    if daemon.hooks == "syscall":
        assert by(read_table(text, "KIND"), "KIND")["force"]["MEANING"] == "not measured"
    plain = {stat: int(total) for stat, total in shown.items() if total.isdigit()}
    assert "write_calls" in plain and plain.items() <= counted.items()


def test_cache_says_what_is_off_and_enable_turns_it_on(start_daemon, shared_fs):
    own, ext4 = start_daemon(), shared_fs("ext4")
    refused = own.iolens("cache", check=False)
    assert (refused.returncode, refused.stdout) == (1, "")
    assert "enable pagecache" in refused.stderr
    assert re.fullmatch(r"pagecache is on until .*\n",
                        own.iolens("enable", "pagecache", "--for", "5m").stdout)
    work = run_workload(ext4.new_folder(), "pread:13:4096")
    own.settle()
    text = own.iolens("cache", ext4, f"app={work.name}").stdout
    rows = by(read_table(text[text.index("Page cache"):], "APP"), "APP")
    assert list(rows) == ["(all)", work.name]
    assert (rows[work.name]["READS"], rows[work.name]["BYTES"]) == ("13", "52.0KiB")
    assert own.iolens("disable", "pagecache").stdout == "pagecache is off\n"


@pytest.mark.guest_only(kernel="6.12")
def test_cache_shows_dentry_lookups(daemon, shared_fs, cleanup):
    ext4 = shared_fs("ext4")
    daemon.iolens("enable", "dcache")
    cleanup(contextlib.ExitStack()).callback(daemon.iolens, "disable", "dcache")
    folder = os.open(ext4.new_folder(), os.O_DIRECTORY)
    daemon.settle()
    start = time.time()
    for _ in range(40):
        os.access("missing", os.F_OK, dir_fd=folder)
    os.close(folder)
    daemon.settle()
    whole, app = read_table(daemon.iolens("cache", ext4, "--start", f"@{start}").stdout, "APP")
    for row in whole, app:
        assert [row[name] for name in ("REFERENCES", "SLOW", "NOT_FOUND", "HIT_RATIO")] == [
            "40", "1", "40", "97.5%"]


def test_mounts_metrics_and_status(daemon, fs):
    [row] = read_table(daemon.iolens("mounts", fs).stdout, "MOUNT")
    assert (row["TYPE"], row["DEVICE"], row["DISKS"]) == ("ext4", fs.disk.device, fs.disk.name)
    assert "/proc" not in by(read_table(daemon.iolens("mounts").stdout, "MOUNT"), "MOUNT")
    everything = by(read_table(daemon.iolens("mounts", "--all").stdout, "MOUNT"), "MOUNT")
    assert everything["/proc"]["MONITORED"].startswith("no: ")

    names = [metric["name"] for metric in daemon.call("metrics")["metrics"]]
    assert [row["METRIC"] for row in read_table(daemon.iolens("metrics").stdout, "METRIC")] == names
    assert "  read  write  open  fsync" in daemon.iolens("metrics", "fs.latency").stdout

    collectors = by(read_table(daemon.iolens("status").stdout, "NAME"), "NAME")
    assert (collectors["fs"]["STATE"], collectors["fs"]["HOOKS"]) == ("on", daemon.hooks)
    assert json.loads(daemon.iolens("status", "--json").stdout)["pid"] == daemon.pid


def test_any_path_stands_for_its_filesystem(daemon, shared_fs, folder):
    here, elsewhere, app = shared_fs("ext4"), shared_fs("xfs"), unique("path")
    for mount, count in (here, 37), (elsewhere, 11):
        daemon.wait_monitored(mount)
        run_workload(mount.new_folder(), f"fsync:{count}", name=app)
    daemon.settle()
    inner = here.new_folder()
    (folder / "link").symlink_to(inner)
    for path in inner, f"{here}/", folder / "link", ".", f"../{inner.name}":
        words = ("get", "fs.latency", "count", "op=fsync", f"app={app}", *HOUR)
        assert daemon.iolens(*words, f"mount={path}", cwd=inner).stdout == "37\n"
        assert daemon.iolens(*words, f"mount!={path}", cwd=inner).stdout == "11\n"


def test_a_past_mount_point_keeps_its_history(daemon, new_fs):
    gone = new_fs("ext4")
    daemon.wait_monitored(gone)
    run_workload(gone.new_folder(), "fsync:11")
    gone.unmount()
    gone.path.rmdir()
    daemon.settle()
    assert by(read_table(daemon.iolens("fs", gone).stdout, "MOUNT"), "OP")["fsync"]["COUNT"] == "11"
    assert f"{gone} (unmounted)" in daemon.iolens().stdout


def test_every_way_to_write_a_time(daemon, cleanup):
    relay = cleanup(Relay(daemon))
    zone = "America/New_York"

    def sent(text):
        run_program("iolens", "--socket", relay.socket, "get", "self.cpu", "sum", "--start", text,
                    env={"TZ": zone}, check=False)
        return relay.requests.pop()["params"]["start"]

    assert sent("@1700000000.5") == 1700000000.5
    for text in ("2023-11-14T22:13:20Z", "2023-11-14t23:43:20+01:30", "2023-11-14 17:13:20",
                 "2023-11-14T14:13:20.0-0800"):
        assert sent(text) == 1700000000
    before = time.time()
    assert before <= sent("-1.5h") + 5400 + 0.001 <= time.time() + 0.002
    for hours_ago in 1, 23:
        then = datetime.datetime.fromtimestamp(before // 60 * 60 - hours_ago * 3600,
                                               zoneinfo.ZoneInfo(zone))
        # On the day when the clocks change, that time of day may have come again since.
        latest = datetime.datetime.fromtimestamp(sent(f"{then:%H:%M}"), then.tzinfo)
        assert latest.time() == then.time()
        assert then.timestamp() <= latest.timestamp() <= time.time()


def test_warnings_say_how_complete_an_answer_is(daemon, fs, cleanup):
    def warnings(*words, **fields):
        complete = {"covered": 60, "lost": 0, "unattributed": 0, "unmeasured": [],
                    "start": 1000, "end": 1060}
        with Relay(daemon, query=lambda result: result.update({**complete, **fields})) as relay:
            return relay.iolens("query", "fs.latency", *words).stderr

    assert warnings() == warnings(unattributed=9) == ""
    assert "only 12s of the 1m" in warnings(covered=12, start=1048)
    assert "7 events were lost" in warnings(lost=7)
    for who in "--by=app", "unit=etcd.service", "cgroup!=/":
        assert "9 events of fs.latency lost their cgroup" in warnings(who, unattributed=9)
    gaps = [{"labels": {"op": op}, "partial": False, "reason": "unseen"} for op in ("open", "read")]
    assert "not measured for op=open,read: unseen" in warnings(unmeasured=gaps)
    gaps = [{"labels": {"fstype": fstype, "op": op}, "partial": True, "reason": "unseen"}
            for fstype, op in [("ext4", "rename"), ("nfs", "unlink"), ("nfs", "rename")]]
    assert re.findall("partly measured for (.*):", warnings("--by=op", unmeasured=gaps)) == [
        "fstype=ext4,nfs op=rename", "fstype=nfs op=unlink"]


def test_a_span_before_the_daemon_shows_no_zeros(daemon, fs):
    for view in "overview", "fs", "block", "ext4":
        done = daemon.iolens(view, fs, "--start", "-20h", "--end", "-19h", check=False)
        assert "measured" in done.stderr
        assert not re.search(r"\s0(B|/s|B/s|%)?\s", done.stdout), done.stdout


HOSTILE_MOUNT = "\x1b[2J\n\u009b\u202e\udcff 日本語|*\"'"
HOSTILE_APP = "=A1\x1b[31m,\"\udcfe"


def columns(text):
    return sum(2 if unicodedata.east_asian_width(character) == "W" else 1 for character in text)


def test_names_stay_inert(daemon, fs, new_fs):
    path = new_folder() / HOSTILE_MOUNT
    path.mkdir()
    odd = new_fs("ext4", path=path)
    inner = odd.new_folder()
    run_workload(inner, "fsync:3", name=HOSTILE_APP)
    daemon.settle()
    assert daemon.iolens("get", "fs.latency", "count", "op=fsync", f"mount={inner}",
                         f"app={HOSTILE_APP}").stdout == "3\n"
    for words in ([], ["mounts"], ["fs", "--by", "app"], ["fs", "--by", "app", "--csv"],
                  ["mounts", "--json"], ["hist", "fs.latency", "--by", "mount,app"], ["ext4"],
                  ["check", "fs.latency", "p99", inner], ["fs", str(path).replace("*", "")],
                  ["mounts", inner], [inner]):
        done = daemon.iolens(*words, check=False)
        text = (done.stdout + done.stderr).encode().decode()
        assert "日本語" in text and not re.search("[\0-\t\v-\x1f\x7f-\x9f\u202e]", text), words
    listed = json.loads(daemon.iolens("mounts", "--json").stdout)["filesystems"]
    assert str(path).replace("\udcff", r"\xff") in [entry["mount"] for entry in listed]

    [row] = read_csv(daemon.iolens("query", "fs.latency", inner, "op=fsync", "--by", "app",
                                   "--csv").stdout)
    assert row["app"] == r"""'=A1\x1b[31m,"\xfe"""
    first_table = daemon.iolens("fs", inner, fs, "--by", "app", *HOUR).stdout.split("\n\n")[0]
    lines = first_table[first_table.index("\nMOUNT"):].splitlines()[1:]
    lines = [line for line in lines if not line.startswith("Counted in part")]
    assert len(lines) > 3 and len({columns(line) for line in lines}) == 1
    assert daemon.iolens("check", "fs.latency", "p99", inner, check=False).stdout.count("|") == 1


@pytest.mark.parametrize("no_colour", ["", "1"])
def test_colour_is_for_terminals(daemon, cleanup, no_colour):
    terminal = cleanup(Terminal(daemon.socket, "iolens", "status", lines=200,
                                env={"NO_COLOR": no_colour}))
    terminal.shows("^exit 0")
    assert ("\x1b[" in terminal.screen(colours=True)) == (not no_colour)


def test_a_narrow_terminal_gets_fewer_columns(daemon, fs, cleanup):
    terminal = cleanup(Terminal(daemon.socket, "iolens", "block", fs, *HOUR))
    rows = read_table(terminal.shows("^exit 0"), "DISK")
    assert rows and all("P99" in row and "ERRORS" in row and "RATE" not in row for row in rows)


def test_watch_repeats_and_outlasts_the_daemon(start_daemon, folder):
    socket = folder / "iolens.sock"
    with subprocess.Popen([BIN / "iolens", "status", "--json", "--watch=50ms", "--socket", socket],
                          text=True, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as watch:
        try:
            for _ in range(2):
                own = start_daemon(socket=socket)
                wait_for(lambda: json.loads(watch.stdout.readline())["pid"] == own.pid)
                own.close()
        finally:
            watch.kill()
