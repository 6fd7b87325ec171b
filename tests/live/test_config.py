# SPDX-License-Identifier: MIT
"""The command line, the config file as people write it, and reloading."""
import re

import pytest

from lib.daemon import run_program
from lib.place import REPO
from lib.workload import run_workload

PLAIN = """\
[daemon]
socket = /run/test.sock
hooks = kprobe
rows = 2048
history = 48M
[dcache]
enabled = on
[block]
enabled = off
[filesystems]
zfs = off
[slow]
read = 500us
fsync = 90s
[apps]
database = postgres* mysqld /system.slice/etcd*
"""


def each_value(template):
    return re.sub("= (.*)", template, PLAIN)


def replaced(*pairs):
    text = PLAIN
    for old, new in pairs:
        assert old in text
        text = text.replace(old, new)
    return text


SPELLINGS = {
    "crlf": PLAIN.replace("\n", "\r\n"),
    "cr": PLAIN.replace("\n", "\r"),
    "bom": "\ufeff" + PLAIN,
    "no last newline": PLAIN.strip(),
    "case": replaced(*[(word, word.upper()) for word in
                       ("daemon", "hooks = kprobe", "enabled = on", "zfs", "fsync = 90s", "apps")]),
    "spaces": re.sub("(?m)^", " \t", each_value(r"\t=   \1  ")).replace("[", "[ "),
    "no spaces": PLAIN.replace(" = ", "="),
    "colons": PLAIN.replace(" = ", ": "),
    "double quotes": each_value(r'= "\1"'),
    "single quotes": each_value(r"= '\1'  # it's quoted"),
    "pasted": each_value("=\u00a0“\\1”"),
    "hash comments": PLAIN.replace("\n", " # a = b\n# [more]\n\n"),
    "semicolon comments": PLAIN.replace("\n", "\t; note\n"),
    "yes": replaced(("= on", "= Yes"), ("= off", "= no")),
    "true": replaced(("= on", "= true"), ("= off", "= False")),
    "one": replaced(("= on", "= 1"), ("= off", "= 0")),
    "units": replaced(("48M", "48 MiB"), ("500us", "500µs"), ("90s", "1.5m"), ("2048", "2,048")),
    "other units": replaced(("48M", "49152kb"), ("500us", "0.5 ms"), ("90s", "1min 30s")),
}


def check(folder, text, *flags, **options):
    path = folder / "iolens.conf"
    path.write_bytes(text if isinstance(text, bytes) else text.encode())
    return run_program("iolensd", "--check-config", "--config", path, *flags, **options)


def test_checking_prints_settings_that_read_back(folder):
    printed = check(folder, PLAIN + 'browser = "Web Content",\n').stdout
    for expected in ("hooks = kprobe\nrows = 2048\nhistory = 48MiB\n", "[dcache]\nenabled = on\n",
                     "[block]\nenabled = off\n", "zfs = off\n", "read = 500us\nwrite = 10ms\n",
                     "fsync = 90s\n", "database = postgres* mysqld /system.slice/etcd*\n"):
        assert expected in printed
    assert check(folder, printed).stdout == printed


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_a_spelling_reads_the_same(folder, spelling):
    assert check(folder, SPELLINGS[spelling]).stdout == check(folder, PLAIN).stdout


def test_the_manual_has_the_defaults_and_valid_examples(folder):
    manual = (REPO / "docs/config.md").read_text()
    defaults = check(folder, "").stdout.split("\n\n")[0]
    for key, value in re.findall(r"(\w+) = (.*)", defaults):
        assert re.search(rf"(?m)^\| `{key}`( †)? \| `?{re.escape(value)}`? \|", manual), key
    for example in re.findall(r"(?s)```ini\n(.*?)```", manual):
        assert "database = " in check(folder, example).stdout


def test_options_override_the_file(folder):
    printed = check(folder, PLAIN, "--hooks", "syscall", "--socket=/s", "--disable", "all",
                    "--enable", "block,xfs").stdout
    assert "socket = /s\n" in printed and "hooks = syscall\n" in printed
    assert re.findall(r"\[(\w+)\]\nenabled = on\nattr", printed) == ["xfs", "block"]


@pytest.mark.parametrize("text, words", [
    ("[slow]\n\nfsync = 50\n", 'iolens.conf:3: fsync cannot be "50"; use a duration with its unit'),
    (PLAIN.encode("utf-16"), "save it as UTF-8"),
    ("#" * 2_000_000, "larger than 1MiB"),
    ("[\x1b[2J]\n", "\\x1b[2J"),
], ids=["value", "utf-16", "huge", "escape"])
def test_a_bad_file_gives_one_message(folder, text, words):
    done = check(folder, text, check=False)
    [message] = done.stderr.splitlines()
    assert (done.returncode, done.stdout) == (1, "") and words in message


@pytest.mark.parametrize("flags, code, words", [
    (["--sokcet", "x"], 2, "unknown option --sokcet"),
    (["--socket"], 2, "--socket needs a value"),
    (["--socket="], 2, "empty path"),
    (["status"], 2, 'unexpected argument "status"'),
    (["--hooks", "uprobe"], 2, "auto, fentry, kprobe, syscall"),
    (["--enable", "fs,cache"], 2, 'unknown collector "cache"'),
    (["--disable", "self"], 2, "cannot be turned off"),
    (["--config", "/nonexistent/iolens.conf"], 1, "No such file"),
    (["--config", "/"], 1, "Is a directory"),
    (["--config", "/dev/null", "--host-root", "/dev/null"], 1, "Not a directory"),
])
def test_a_wrong_option_gives_one_message(flags, code, words):
    done = run_program("iolensd", "--check-config", *flags, check=False)
    [message] = done.stderr.splitlines()
    assert done.returncode == code and words in message


def test_help_and_version(daemon):
    assert "--check-config" in run_program("iolensd", "--help").stdout
    version = daemon.call("status")["version"]
    assert run_program("iolensd", "--version").stdout == f"iolensd {version}\n"


def test_a_reload_keeps_history_and_survives_a_bad_file(start_daemon, shared_fs, cgroup):
    fs = shared_fs()
    daemon = start_daemon("--disable", "block")
    daemon.wait_monitored(fs)
    run_workload(fs.new_folder(), "fsync:11", name="before", cgroup=cgroup)
    daemon.settle()

    daemon.reload("[daemon]\nhistory = 8M\nrows = 99\n[sched]\nenabled = no\n"
                  "[block]\nenabled = yes\n[apps]\ngrouped = after*\n", "reloaded")
    assert re.findall(r"(\w+) keeps its old value", daemon.log()) == ["rows"]
    daemon.reload("[daemon]\nhistory = 4M\nrows = many\n", "the old settings stay")
    assert f"{daemon.config}:3: rows" in daemon.log()

    assert daemon.call("status")["cost"]["history_budget"] == 8 << 20
    assert [daemon.collector(name)["state"] for name in ("sched", "block")] == ["off", "off"]
    daemon.wait_monitored(fs)
    run_workload(fs.new_folder(), "fsync:13", name="after", cgroup=cgroup)
    daemon.settle()
    where = {"mount": fs, "op": "fsync", "cgroup": cgroup.path}
    assert daemon.table("fs.latency", "count", "app", where=where, window=600) == {
        "before": 11, "grouped": 13}
