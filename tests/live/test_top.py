# SPDX-License-Identifier: MIT
"""`iolens top` in tmux."""
import re
import time

import pytest
from lib.crowds import write_as_many
from lib.disks import SlowDisk
from lib.system import new_folder, run, unique
from lib.terminal import Terminal
from lib.workload import Workload, run_workload

SPARK, SHADE = "[▁-█]", "[░▒▓█]"


@pytest.fixture
def top(daemon, cleanup):
    def start(*words, socket=daemon.socket, **options):
        return cleanup(Terminal(socket, "iolens", "top", "--timeout", "30", *words, **options))
    return start


def named_fs(daemon, new_fs, name, **options):
    path = new_folder() / name
    path.mkdir()
    fs = new_fs("ext4", path=path, **options)
    daemon.wait_monitored(fs)
    return fs


def apps_in_order(screen):
    return re.findall(r"^[> ] (\w+)-", screen[screen.index("\nAPP"):], re.MULTILINE)


def test_panes_sort_filter_and_resize(daemon, new_fs, top):
    fs = named_fs(daemon, new_fs, "data")
    for name, count in ("few", 3), ("many", 300), ("mid", 30):
        run_workload(fs.new_folder(), f"pwrite:{count}:4096", name=unique(name + "-"))
    daemon.settle()
    terminal = top(fs, "app=*-*-*", "--window", "10m")
    screen = terminal.shows(rf"^> \S*data +\S+/s +0B/s +\S+B/s +\S+s +(write|open) +\S+s .*{SPARK}")
    assert screen.startswith("LIVE  10m until")
    assert re.search(rf"^DISK .*\n  {fs.disk.name} ", screen, re.MULTILINE)
    assert screen.splitlines()[23].startswith("q quit")

    terminal.press("s", "s")
    assert apps_in_order(terminal.shows(r"^APP \^")) == ["few", "many", "mid"]
    terminal.press("s")
    assert apps_in_order(terminal.shows("^APP +RATE v")) == ["many", "mid", "few"]
    terminal.press("r")
    assert apps_in_order(terminal.shows(r"^APP +RATE \^")) == ["few", "mid", "many"]
    terminal.press("r", "s", "s")
    assert apps_in_order(terminal.shows("^APP .* WRITE v")) == ["many", "mid", "few"]
    terminal.press("/", "MID-", "Enter")
    assert apps_in_order(terminal.shows("^Filter: MID-  ", absent="asking")) == ["mid"]
    terminal.press("Escape")
    terminal.shows("many-")

    terminal.resize(140, 40)
    assert terminal.shows(f"^> {fs} (.*\n)+q quit").splitlines()[39].startswith("q quit")
    terminal.resize(50, 12)
    terminal.shows("^APP.* WRITE v +WORST +P99$")
    terminal.resize(10, 3)
    terminal.shows("^Needs")
    terminal.resize(80, 24)
    terminal.press("?")
    terminal.shows("move half a window")
    terminal.press("Space", "q")
    terminal.shows("^exit 0")


def test_enter_opens_heat_map_why_and_slow_calls(daemon, new_fs, cleanup, top):
    disk = cleanup(SlowDisk())
    fs = named_fs(daemon, new_fs, "slow", disk=disk)
    with Workload(fs.new_folder(), "pread:12:4096", direct=True) as work:
        disk.set_delay(40)
        work.finish()
    daemon.settle()
    terminal = top(fs, f"app={work.name}", "--window", "5m")
    terminal.shows(r"^> \S*slow ")
    terminal.press("Enter")
    screen = terminal.shows(f"^FILESYSTEM {fs}\ncount 12 ")
    assert re.search(rf"^<= *[\d.]+m?s \|.*{SHADE}", screen, re.MULTILINE)
    assert re.search(r"^WHY\n  \S", screen, re.MULTILINE)
    terminal.press("NPage")
    terminal.shows(rf"^  [\d:]+ +[\d.]+m?s read +disk +{work.name} ")
    terminal.press("Escape")
    terminal.shows("^DISK ")
    terminal.press("Down", "Enter")
    terminal.shows(f"^DISK {disk.name}\ncount [1-9]")


def row_of(screen, heading):
    """A pane's first row, by its headings."""
    names, cells = re.search(rf"^{heading} (.*)\n[> ] \S+ (.*)", screen, re.MULTILINE).groups()
    return dict(zip(names.replace(" v", "").replace("P99 HISTORY", "").split(), cells.split()))


def test_a_row_shows_its_worst_operation_and_a_disk_its_load(daemon, new_fs, cleanup, top):
    fs = named_fs(daemon, new_fs, "mixed", disk=cleanup(SlowDisk()))
    other = named_fs(daemon, new_fs, "other")
    name = unique("db")
    run_workload(other.new_folder(), "fsync:3", name=unique("stray"))
    with Workload(fs.new_folder(), "pread:4:4096", direct=True, name=name) as work:
        run("sync", "--file-system", fs.path)
        run_workload(fs.new_folder(), "pwrite:3000:1", name=name)
        start = daemon.query("self.cpu", after=daemon.mark())["end"]
        fs.disk.set_delay(250)
        work.finish()
        fs.disk.set_delay(0)
    daemon.settle()
    where = {"disk": fs.disk.name}
    busy, latency = (daemon.row(metric, where=where, start=start)["sum"]
                     for metric in ("block.busy", "block.latency"))
    assert 0.9e9 < busy < 1.1 * latency + 0.1e9

    terminal = top(fs, other, "--window", "5m", columns=130)
    terminal.shows("stray")
    terminal.press("/", "/mixed", "Enter")
    screen = terminal.shows("^Filter: /mixed  ", absent="asking")
    assert "stray" not in screen and f"  {other.disk.name} " not in screen
    assert re.search(rf"^  {name} .* read +\S+s ", screen, re.MULTILINE)
    row = row_of(screen, "FILESYSTEM")
    assert re.fullmatch(r"([2-9]\d\dms|[\d.]+s)", row["P99"]) and row["WORST"] == "read"
    assert re.search(rf"^  {fs.disk.name} .* [<\d]+% +[\d.]+ +\w+ +\S+s \d+% \S+", screen, re.M)
    terminal.press("Enter")
    terminal.shows("^p99 of read ")


def test_keys_answer_while_the_daemon_does_not(start_daemon, new_fs, top):
    own, fs = start_daemon(), new_fs("ext4")
    own.wait_monitored(fs)
    write_as_many(fs.new_folder() / "file", [f"crowd-{number}" for number in range(900)])
    own.settle()
    terminal = top(fs, "app=crowd-*", "--timeout", "1h", socket=own.socket)
    terminal.shows(r"^APP 1-\d+/200 (.*\n)+.*long lists")
    terminal.press("/", "crowd-", "89", "Enter")
    terminal.shows(r"^APP 1-\d+/11 |(^  crowd-89.*\n){11}", absent="asking")
    with own.stopped():
        terminal.press("+")
        terminal.shows(r"\ALIVE  5m until .*\(asking\)")
        terminal.resize(40, 12)
        terminal.press("?")
        terminal.shows("^KEYS", absent="a dotted one")
        terminal.press(*["NPage"] * 5)
        terminal.shows("a dotted|dotted one|WHAT IS MISSING", absent="^KEYS")
        terminal.press("Escape")
        terminal.shows(r"\(asking\)(.*\n)+FILESYSTEM")
        terminal.press("q")
        terminal.shows("^exit 0")


def test_one_key_leads_to_the_culprits_process_and_file(daemon, new_fs, cleanup, cgroup, top):
    fs = named_fs(daemon, new_fs, "db", disk=cleanup(SlowDisk()))
    dump = fs / "dump"
    dump.mkdir()
    with (Workload(fs.new_folder(), "pread:0", direct=True, pause=20_000, name=unique("db"),
                   cgroup=cgroup.child("db")) as victim,
          Workload(dump, "pread:0:262144", direct=True, threads=8, file_size=1 << 20,
                   name=unique("backup"), cgroup=cgroup.child("backup")) as backup):
        run("sync", "--file-system", fs.path)
        fs.disk.set_delay(10)
        victim.go()
        for _ in range(5):
            daemon.settle()
        backup.go()
        terminal = top(fs, f"app={victim.name}")
        terminal.shows(rf"\ALIVE .*\n(?s:.*){backup.name}(?s:.*)w shows .*\nFILESYSTEM")
        terminal.press("w")
        terminal.shows(rf"Culprit: {backup.name}, pid {backup.pid}, file\s+{dump}/data\.\d")
        terminal.shows(rf"Victim: {victim.name}, pid {victim.pid}, file")
        fs.disk.set_delay(0)


def test_keys_move_through_history(daemon, new_fs, top):
    fs = named_fs(daemon, new_fs, "past")
    for _ in range(6):
        daemon.settle()
    terminal = top(fs, "op=fsync")
    terminal.shows(r"^> \S*past +0/s")
    worked = int(time.time()) - 1
    run_workload(fs.new_folder(), "fsync:9")
    terminal.press("Enter")
    terminal.shows("^count 9 ")
    terminal.press("Left")
    terminal.shows("^HISTORY  1m until", absent="^count 9 ")
    terminal.press("n", "+")
    terminal.shows(r"\ALIVE  5m until(.*\n)+count 9 ")
    terminal.press("t", "soon", "Enter")
    terminal.shows("^No such time")
    terminal.press("-", "-", "t", f"@{worked - 6:.0f}", "Enter")
    terminal.shows(rf"\AHISTORY  10s until .*{time.strftime('%T', time.localtime(worked - 1))}",
                   absent="asking|^count 9 ")


def test_a_stuck_call_is_on_top(daemon, new_fs, top):
    fs = named_fs(daemon, new_fs, "hung")
    terminal = top(fs, columns=120)
    with Workload(fs.new_folder(), "pwrite:1:4096") as work, fs.frozen():
        work.go()
        terminal.shows(r"^\d+ stuck, the oldest for (.*\n)+FILESYSTEM .*\n> \S*hung \(STUCK\)")
    terminal.shows("hung", absent="STUCK")


@pytest.mark.parametrize("locale, shown", [("C.UTF-8", "日本"), ("C", r"\xe6\x97\xa5\xe6\x9c\xac")])
def test_names_stay_inert(daemon, new_fs, top, locale, shown):
    fs = new_fs("ext4")
    daemon.wait_monitored(fs)
    run_workload(fs.new_folder(), "fsync:3", name="\x1b[2J%s\n日本")
    terminal = top(fs, columns=160, env={"LC_ALL": locale})
    terminal.shows(re.escape(rf"  \x1b[2J%s\x0a{shown} ") + r" +\S+/s")


def test_it_outlasts_the_daemon(start_daemon, new_fs, folder, top):
    first, fs = new_fs("ext4"), new_fs("ext4")
    terminal = top(fs, "op=fsync", socket=folder / "iolens.sock")
    terminal.shows("^no daemon at", absent="FILESYSTEM")
    own = start_daemon("--disable", "block", socket=folder / "iolens.sock")
    run_workload(fs.new_folder(), "fsync:5")
    terminal.shows("^DISK .*\n  block.latency is not measured")
    terminal.shows("^> .*/s")
    terminal.press("Enter")
    terminal.shows("^count 5 ")

    own.kill()
    terminal.shows("^no daemon at", absent="count")
    # The next run numbers the filesystems differently.
    first.unmount()
    start_daemon(socket=folder / "iolens.sock")
    run_workload(fs.new_folder(), "fsync:7")
    terminal.shows(f"^FILESYSTEM {fs}\ncount 7 ")


def test_it_refuses_a_pipe_and_a_wrong_filter(daemon, top):
    done = daemon.iolens("top", check=False)
    assert done.returncode == 1 and "needs a terminal" in done.stderr
    top("colour=red").shows(r"^iolens: .*colour(.*\n)+exit 2")
