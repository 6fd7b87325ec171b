# SPDX-License-Identifier: MIT
"""`iolens top` in tmux."""
import re

import pytest
from lib.disks import SlowDisk
from lib.system import new_folder, unique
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
    screen = terminal.shows(rf"^> \S*data +\S+/s +\S+B/s( +\S+s){{3}} .*{SPARK}")
    assert screen.startswith("LIVE  10m until")
    assert re.search(rf"^DISK .*\n  {fs.disk.name} ", screen, re.MULTILINE)
    assert screen.splitlines()[23].startswith("q quit")

    terminal.press("s", "s")
    assert apps_in_order(terminal.shows(r"^APP \^")) == ["few", "many", "mid"]
    terminal.press("s")
    assert apps_in_order(terminal.shows("^APP +RATE v")) == ["many", "mid", "few"]
    terminal.press("r")
    assert apps_in_order(terminal.shows(r"^APP +RATE \^")) == ["few", "mid", "many"]
    terminal.press("/", "MI", "Enter")
    assert apps_in_order(terminal.shows("^Filter: MI  ")) == ["mid"]
    terminal.press("Escape")
    terminal.shows("many-")

    terminal.resize(140, 40)
    assert terminal.shows(f"^> {fs} ").splitlines()[39].startswith("q quit")
    terminal.resize(50, 12)
    terminal.shows(r"^APP +RATE \^ +BYTES +P50 +P99$")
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


def test_keys_move_through_history(daemon, new_fs, top):
    fs = named_fs(daemon, new_fs, "past")
    for _ in range(3):
        daemon.settle()
    terminal = top(fs, "op=fsync")
    terminal.shows(r"^> \S*past +0/s")
    run_workload(fs.new_folder(), "fsync:9")
    terminal.press("Enter")
    terminal.shows("^count 9 ")
    terminal.press("Left")
    terminal.shows("^HISTORY  1m until", absent="^count 9 ")
    terminal.press("n", "+")
    terminal.shows(r"\ALIVE  5m until(.*\n)+count 9 ")


def test_a_stuck_call_is_on_top(daemon, new_fs, top):
    fs = named_fs(daemon, new_fs, "hung")
    terminal = top(fs, columns=120)
    with Workload(fs.new_folder(), "pwrite:1:4096") as work, fs.frozen():
        work.go()
        terminal.shows(r"^\d+ stuck, the oldest for .*\n.*\n> \S*hung \(STUCK\)")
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
