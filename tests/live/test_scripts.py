# SPDX-License-Identifier: MIT
"""`iolens check`, `iolens line`, and the examples in docs/examples."""
import json
import re

import pytest
from lib.daemon import run_program
from lib.filesystems import mount_new
from lib.place import REPO
from lib.relay import Relay
from lib.system import new_folder, run, wait_for
from lib.terminal import Terminal, client_environment
from lib.workload import Workload, run_workload

EXAMPLES = REPO / "docs/examples"
OK, WARNING, CRITICAL, UNKNOWN = range(4)
STATES = ["OK", "WARNING", "CRITICAL", "UNKNOWN"]
NUMBER = r"\d+(\.\d+)?"
RANGE = rf"(@?(~:|{NUMBER}:)?({NUMBER})?)"
PERFORMANCE = rf"( \w+=(U|{NUMBER}(s|B|%)?);{RANGE};{RANGE};0(;100)?)+"
DURATION = r"[\d.]+[num]?s"


@pytest.fixture(scope="module")
def fs(daemon):
    """Has had 200 fsyncs, and 5 writes of 4 KiB from `fs.app`."""
    path = new_folder() / "my data"
    path.mkdir()
    with mount_new("ext4", path=path) as mount:
        daemon.wait_monitored(mount)
        mount.app = run_workload(mount.new_folder(), "pwrite:5:4096", "fsync:200").name
        daemon.settle()
        yield mount


@pytest.fixture
def calm(daemon, cleanup):
    """The daemon, without whatever else on this host is stuck or lost."""
    return cleanup(Relay(daemon, query=lambda result: result.update(lost=0, unattributed=0)))


def check(source, *words):
    """The state and the first line, which must be that of a monitoring plugin."""
    done = source.iolens("check", "--window", "1h", "--timeout", "30", *words, check=False)
    line = done.stdout.splitlines()[0]
    assert re.fullmatch(rf"IOLENS {STATES[done.returncode]} - [^|]+( \|{PERFORMANCE})?", line)
    assert done.stderr == ""
    return done.returncode, line


def test_check_takes_the_options_of_the_monitoring_plugins(calm, fs):
    figure = ("fs.latency", "count", fs, f"app={fs.app}", "op=fsync")
    for options, state in [("-w 199 -c 200 -t 30", WARNING), ("-w100 -c199", CRITICAL),
                           ("--warning=200 --critical 300", OK),
                           ("--warning 1 -c @1:300", CRITICAL)]:
        assert check(calm, *figure, *options.split())[0] == state, options
    assert "count=200;199;200;0" in check(calm, *figure, "-w", "199", "-c", "200")[1]
    assert "--timeout takes" in check(calm, *figure, "-t", "soon")[1]
    assert calm.iolens("check", "-V").stdout == calm.iolens("--version").stdout


@pytest.mark.parametrize("limits, state", [
    ("", OK), ("--warn 200", OK), ("--warn 199", WARNING), ("--warn 1 --crit 199", CRITICAL),
    ("--crit 200:", OK), ("--crit 201:", CRITICAL), ("--warn ~:199", WARNING),
    ("--warn 100:0.2k", OK), ("--warn 201:300", WARNING), ("--crit @200:300", CRITICAL),
    ("--crit @0:199", OK), ("--warn 5:1", UNKNOWN), ("--warn 10ms", UNKNOWN), ("--warn :", UNKNOWN),
])
def test_ranges(calm, fs, limits, state):
    assert check(calm, "fs.latency", "count", fs, "op=fsync", *limits.split())[0] == state


def test_a_mount_point_may_end_in_a_slash(calm, fs):
    assert check(calm, "fs.latency", "p99", f"mount={fs}/", "--crit", "1h")[0] == OK


def test_thresholds_are_durations_sizes_or_percentages(calm, daemon, fs):
    state, line = check(calm, "fs.latency", "p99", fs, "op=fsync", "--warn=1ns", "--crit=1.5m")
    p99 = daemon.row("fs.latency", where={**fs.where, "op": "fsync"}, window=3600)["p99"]
    seconds = re.search(r"p99=([\d.]+)s;0.000000001;90;0 count=200;", line)[1]
    assert (state, round(float(seconds) * 1e9)) == (WARNING, p99)

    state, line = check(calm, "fs.bytes", "sum", fs, f"app={fs.app}",
                        "--warn", "19K", "--crit", "20KiB")
    assert state == WARNING and "is 20.0KiB" in line and "sum=20480B;19456;20480;0" in line

    share = ("fs.latency", "over_share", fs, "op=fsync", "--warn", "1%", "--crit", "5%")
    assert check(calm, *share, "--over", "1h")[0] == OK
    state, line = check(calm, *share, "--over", "1ns")
    assert state == CRITICAL and "over_share=100%;1;5;0;100" in line
    assert check(calm, *share, "--over", "1ns", "--crit", "5")[0] == UNKNOWN


def test_too_little_data(calm, fs):
    slow = ("fs.latency", "p99", fs, "op=fsync", "--crit", "1ns")
    assert check(calm, *slow, "--min-count", "200")[0] == CRITICAL
    assert check(calm, *slow, "--min-count", "201")[0] == OK
    assert check(calm, *slow, "--min-count", "201", "--no-data", "unknown")[0] == UNKNOWN
    state, line = check(calm, *slow, "app=nobody")
    assert state == OK and "has no data" in line and "p99=U;" in line
    for state, name in enumerate(STATES):
        assert check(calm, *slow, "app=nobody", "--no-data", name.lower())[0] == state


def test_what_cannot_be_judged_is_unknown(calm, daemon, fs, new_fs, folder):
    def unknown(*words):
        state, line = check(calm, *words, "--no-data", "ok")
        assert state == UNKNOWN
        return line

    assert "not measured" in unknown("fs.latency", "p99", folder)
    assert "not measured" in unknown("dcache.hit_ratio", "value", fs)
    assert "measured" in unknown("fs.latency", "p99", fs, "--end", "-20h")
    assert "No such file" in unknown("fs.latency", "p99", "mount=/dtaa")
    assert "unknown metric" in unknown("fs.latncy", "p99")
    assert "p99" in unknown("fs.latency", "p98")
    assert "unknown option" in check(calm, "fs.latency", "p99", "--frob")[1]
    assert "no daemon" in unknown("fs.latency", "p99", "--socket", folder / "absent")

    gone = new_fs("ext4")
    daemon.wait_monitored(gone)
    run_workload(gone.new_folder(), "fsync:3")
    gone.unmount()
    daemon.settle()
    assert "is not mounted" in unknown("fs.latency", "p99", gone)
    assert "is not mounted" in unknown("fs.latency", "p99", gone, fs)
    assert "mounted" in unknown("fs.latency", "p99", f"mount={gone}*", f"device={gone.source}")


@pytest.mark.parametrize("field, amount, by_app, state", [
    ("lost", 2, False, OK), ("lost", 3, False, UNKNOWN),
    ("unattributed", 2, True, OK), ("unattributed", 3, True, UNKNOWN),
    ("unattributed", 150, False, OK),
])
def test_over_one_percent_missing_is_unknown(calm, fs, field, amount, by_app, state):
    missing = {"lost": 0, "unattributed": 0, field: amount}
    calm.edits["query"] = lambda result: result.update(missing)
    who = [f"app={fs.app}"] if by_app else []
    assert check(calm, "fs.latency", "p99", fs, "op=fsync", *who, "--crit", "1h")[0] == state
    if field == "lost":
        assert check(calm, "fs.errors", "sum", fs, "op=fsync", "--crit", "0")[0] == state


def test_a_stuck_call_is_critical_however_quiet_the_histogram(calm, daemon, fs, new_fs):
    hung = new_fs("ext4")
    daemon.wait_monitored(hung)
    quiet = ("fs.latency", "p99", "op=read", "app=nobody", "--crit", "1h")
    with Workload(hung.new_folder(), "pwrite:1:4096") as work:
        with hung.frozen():
            work.go()
            wait_for(lambda: check(calm, *quiet, hung)[0] == CRITICAL)
            assert check(calm, *quiet, fs)[0] == OK
            assert check(calm, *quiet)[0] == CRITICAL
            calm.edits["query"] = lambda result: result.update(lost=1000)
            state, line = check(calm, *quiet, hung)
            assert state == CRITICAL and f"1 stuck on {hung}" in line and work.name in line
        work.finish()
    calm.edits["query"] = lambda result: result.update(lost=0, unattributed=0)
    wait_for(lambda: check(calm, *quiet, hung)[0] == OK)


def test_a_task_stuck_on_an_unknown_filesystem_is_at_least_a_warning(calm, fs):
    calm.edits["stuck"] = lambda result: result["calls"].append(
        {"age": 5_000_000_000, "mount": None, "op": None, "app": "ls"})
    state, line = check(calm, "fs.latency", "p99", fs, "--crit", "1h")
    assert state == WARNING and "unknown filesystem, the oldest for 5.00s (ls)" in line
    assert check(calm, "fs.latency", "p99", fs, "--crit", "1ns")[0] == CRITICAL
    assert check(calm, "self.memory", "value")[0] == OK


def test_line_fills_in_its_fields(calm, fs):
    template = (f"{{{{ {{fs.latency count op=fsync}} {{fs.bytes sum app={fs.app}}}"
                f" {{fs.bytes sum app={fs.app} raw}} {{fs.latency p99 app=nobody}}"
                f" {{ fs.latency over_share op=fsync over=1ns window=total mount='{fs}' }} }}}}")
    done = calm.iolens("line", template, fs, "op=write", "--window", "1h", "--timeout", "30")
    assert (done.stdout, done.stderr) == ("{ 200 20.0KiB 20480 - 100% }\n", "")
    assert [request["method"] for request in calm.requests] == ["query"] * 5


def test_line_shows_a_placeholder_for_what_it_cannot_answer(daemon, fs, folder):
    template = "n={fs.latency count op=fsync} hits {dcache.hit_ratio value}"
    done = daemon.iolens("line", template, fs, "--window", "1h", "--timeout", "30", check=False)
    assert (done.returncode, done.stdout) == (1, "n=200 hits ?\n")
    assert "not measured" in done.stderr
    done = run_program("iolens", "line", template, "--placeholder", "n/a", "--socket",
                       folder / "absent", check=False)
    assert done.stdout == "n=n/a hits n/a\n"


@pytest.fixture
def busy(daemon):
    """Has had 25 fsyncs within the last second."""
    with mount_new("ext4") as mount:
        daemon.wait_monitored(mount)
        run_workload(mount.new_folder(), "fsync:25")
        daemon.settle()
        yield mount


def run_example(source, *command, **options):
    return run(*command, env=client_environment(source.socket), **options)


def test_examples_for_scripts(calm, daemon, busy, folder):
    def waybar():
        shown = json.loads(run_example(calm, EXAMPLES / "waybar.sh", busy).stdout)
        return shown["class"] != "unknown" and "?" not in shown["text"] and shown

    shown = wait_for(waybar)
    assert re.fullmatch(f"fsync {DURATION}", shown["text"])
    assert shown["tooltip"].startswith(f"IOLENS {shown['class'].upper()} - ")
    absent = json.loads(run_example(calm, EXAMPLES / "waybar.sh", folder).stdout)
    assert (absent["text"], absent["class"]) == ("fsync ?", "unknown")

    wait_for(lambda: re.match(rf"Last hour: \S+B read, \S+B written, fsync p99 {DURATION}\n",
                              run_example(calm, EXAMPLES / "motd.sh").stdout))

    assert re.search(r"^fsync\t25\t\d+$", run_example(daemon, EXAMPLES / "socat.sh", busy).stdout,
                     re.MULTILINE)
    refused = run_example(daemon, EXAMPLES / "socat.sh", "/dtaa", check=False)
    assert refused.returncode == 1 and "/dtaa" in refused.stderr


def test_the_nagios_example(calm, busy):
    config = (EXAMPLES / "nagios.cfg").read_text()
    command = re.search(r"command_line\s+(.*)", config)[1]
    _, _, _, *limits = re.search(r"check_command\s+(.*)", config)[1].split("!")

    def state(over):
        arguments = [str(busy), over, *limits]
        line = re.sub(r"\$ARG(\d)\$", lambda macro: arguments[int(macro[1]) - 1], command)
        return run_example(calm, "sh", "-c", line, check=False).returncode

    assert (state("1h"), state("1ns")) == (OK, CRITICAL)


def test_the_prompt_example(daemon, busy, cleanup):
    shell = cleanup(Terminal(daemon.socket, "bash", "--rcfile", EXAMPLES / "prompt.bash"))
    shell.press(f"cd {busy}", "Enter")

    def prompted():
        run_workload(busy.new_folder(), "fsync:1")
        shell.press("Enter")
        return re.search(rf"^\[fsync {DURATION}\] {busy}#", shell.screen(), re.MULTILINE)

    wait_for(prompted)
    shell.press("cd /proc", "Enter")
    shell.shows(r"^\[fsync \?\] /proc#$", absent="iolens:")


def test_the_tmux_example(daemon, busy, cleanup):
    inner = cleanup(Terminal(daemon.socket, "cat", config=EXAMPLES / "tmux.conf"))
    outer = cleanup(Terminal(daemon.socket, "tmux", "-S", inner.server, "attach"))
    outer.shows(rf"write \S+B/s fsync {DURATION}$")
