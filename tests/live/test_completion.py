# SPDX-License-Identifier: MIT
"""The installed completions, with Tab pressed in real shells."""
import itertools
import os

import pytest
from lib.filesystems import mount_new
from lib.place import BIN
from lib.system import new_folder, run, wait_for
from lib.terminal import Terminal

pytestmark = pytest.mark.unsanitized

AWKWARD_NAME = "data, 'a' \"b\" $(c):d=e"
# Each defines `show`, which writes its last argument to the file `shown`.
STARTUP = {
    "bash": """PS1='ready> '
        source {share}/bash-completion/completions/iolens
        show() {{ printf '%s\\n' "${{@: -1}}" >>shown; }}""",
    "zsh": """PS1='ready> '
        fpath=({share}/zsh/site-functions $fpath)
        autoload -U compinit; compinit -u -D; bindkey -e
        show() {{ print -r -- "${{@[-1]}}" >>shown; }}""",
    "fish": """function fish_prompt; echo -n 'ready> '; end
        set fish_complete_path {share}/fish/vendor_completions.d
        set fish_autosuggestion_enabled 0
        function show; printf '%s\\n' $argv[-1] >>shown; end""",
}


@pytest.fixture(scope="module")
def share():
    prefix = new_folder()
    run("cmake", "--install", BIN.parent, "--prefix", prefix)
    return prefix / "share"


@pytest.fixture(scope="module")
def awkward(daemon):
    path = new_folder() / AWKWARD_NAME
    path.mkdir()
    with mount_new(path=path, size_mib=32) as fs:
        daemon.wait_monitored(fs)
        yield fs


@pytest.fixture
def candidates(share, daemon):
    def ask(*words):
        found = run(share / "iolens/candidates", BIN / "iolens", "--socket", daemon.socket, *words)
        assert found.stderr == ""
        return [line.split("\t")[0] for line in found.stdout.splitlines()]
    return ask


@pytest.mark.parametrize("shell", STARTUP)
def test_tab_completes(shell, share, daemon, awkward, folder, cleanup):
    startup = folder / ".zshrc"
    startup.write_text(f"cd {folder}\n" + STARTUP[shell].format(share=share))
    (folder / "my-file").touch()
    # Without this, fish would start to make completions from every man page.
    (folder / ".local/share/fish/generated_completions").mkdir(parents=True)
    command = {"bash": ["--rcfile", startup], "zsh": ["--no-globalrcs"],
               "fish": ["--init-command", f"source {startup}"]}[shell]
    terminal = cleanup(Terminal(daemon.socket, "env", "-u", "XDG_DATA_HOME", f"HOME={folder}",
                                f"ZDOTDIR={folder}", shell, *command, columns=200))
    terminal.shows("^ready>")
    start = f"{awkward.path.parent}/da"
    expected = {
        "iolens stu\t": "stuck",
        "iolens --window 5m check --min\t": "--min-count",
        "iolens web --metr\t": "--metrics-only",
        "iolens get fs.lat\t": "fs.latency",
        "iolens get fs.latency me\t": "mean",
        "iolens fs fst\text4": "fstype=ext4",
        "iolens fs op=fs\t": "op=fsync",
        "iolens fs --by app,cg\t": "app,cgroup",
        f"iolens why {start}\t": str(awkward),
        f"iolens query fs.bytes mount={start}\t": f"mount={awkward}",
        "iolens prometheus --output my-\t": "my-file",
        "iolensd --hooks kp\t": "kprobe",
    }
    if shell == "bash":
        expected |= {f"iolens why {quote}{start}\t": str(awkward) for quote in "'\""}
    shown = folder / "shown"
    shown.touch()
    for count, line in zip(itertools.count(1), expected):
        terminal.press("-l", f"{line}\x01show \r")
        wait_for(lambda: shown.read_text().count("\n") == count, f"{line!r} to run")
    assert dict(zip(expected, shown.read_text().splitlines())) == expected


def test_candidates_suit_the_command_and_the_metric(candidates, daemon):
    metrics = daemon.call("metrics")["metrics"]
    assert candidates("query", "") == [metric["name"] for metric in metrics]
    assert candidates("hist", "") == [metric["name"] for metric in metrics
                                      if metric["kind"] == "histogram"]
    assert candidates("get", "fs.bytes", "") == ["sum", "rate"]
    assert candidates("query", "block.size", "") == ["disk=", "op="]
    assert candidates("query", "fs.latency", "--sort=p9") == [
        "--sort=p90", "--sort=p95", "--sort=p99", "--sort=p999"]
    assert candidates("slow", "p") == ["persistentvolume=", "pod=", "pod_name=", "pid="]
    assert candidates("procs", "--sort", "cp") == ["cpu_time"]
    assert candidates("files", "--by", "d") == ["dir"]
    assert candidates("files", "dir=/pro") == ["dir=/proc"]
    assert candidates("check", "-w", "1", "fs.latency", "p5") == ["p50"]
    assert candidates("fs", "io!=d") == ["io!=direct"]
    assert candidates("enable", "") == [
        entry["name"] for entry in daemon.call("status")["collectors"] if entry["name"] != "self"]
    assert candidates("status", "") == []
    assert candidates("help", "wh") == ["why"]


def test_without_a_daemon_commands_still_complete_in_silence(share, folder):
    def ask(*words):
        done = run(share / "iolens/candidates", BIN / "iolens", *words,
                   env={**os.environ, "IOLENS_SOCKET": str(folder / "none")})
        return done.stdout + done.stderr
    assert ask("moun").startswith("mounts\tList")
    assert ask("get", "") == ""
