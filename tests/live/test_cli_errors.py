# SPDX-License-Identifier: MIT
"""`iolens` when it cannot answer: one message with the cause and the remedy, and no figures."""
import os
import re
import shlex
import signal
import socket
import threading

import pytest
from lib.daemon import run_program
from lib.namespaces import replaced
from lib.place import BIN
from lib.system import run

NOBODY = {"user": 65534, "group": 65534, "extra_groups": []}


def assert_refused(done, code, *phrases):
    assert (done.returncode, done.stdout) == (code, ""), done
    [message] = done.stderr.splitlines()
    assert message.startswith("iolens: ") and all(phrase in message for phrase in phrases), message


def commands():
    listing = run_program("iolens", "--help").stdout.split("Commands:\n")[1].split("\n\n")[0]
    return [line.split()[0] for line in listing.splitlines()]


def test_every_command_has_help_with_examples():
    assert {"overview", "fs", "check", "line", "top"} <= set(commands())
    for command in commands():
        text = run_program("iolens", command, "--help").stdout
        assert text.startswith(f"Usage: iolens {command}")
        assert re.search(r"\nExamples:\n.*iolens", text, re.DOTALL), command
        assert run_program("iolens", "help", command).stdout == text
    assert re.fullmatch(r"iolens \d+\.\d+\.\d+\n", run_program("iolens", "--version").stdout)


@pytest.mark.parametrize("line, phrase", [
    ("frobnicate", 'unknown command "frobnicate"'),
    ("wyh", "did you mean iolens why?"),
    ("fs --windwo 5m", "did you mean --window?"),
    ("status --since 14:05", "does not take --start"),
    ("metrics fs.latncy", "did you mean fs.latency?"),
    ("slow pid=me", "a process's number"),
    ("slow colour=red", "pid, file, dir"),
    ("fs --frob", "unknown option --frob"),
    ("fs --window", "--window needs"),
    ("fs --window soon", "such as 90s"),
    ("fs --window 0", "such as 90s"),
    ("fs --start 25:00", "such as 14:05"),
    ("fs --end 2026-02-30T00:00:00Z", "such as 14:05"),
    ("fs --timeout never", "--timeout takes"),
    ("fs --limit many", "--limit takes"),
    ("fs --json --csv", "not both"),
    ("fs colour=red", "colour"),
    ("fs op=fsnyc", "fsync"),
    ("status --window 5m", "does not take --window"),
    ("status extra", "unexpected argument"),
    ("mounts op=read", "fstype"),
    ("metrics fs.latncy", "iolens metrics"),
    ("query", "takes METRIC"),
    ("query fs.latncy", "fs.latency"),
    ("query fs.latency --step 1ms", "1s or more"),
    ("query fs.latency --over 4K", "is in ns"),
    ("get fs.latency", "takes METRIC STAT"),
    ("get fs.latency p98", "p99"),
    ("get fs.bytes p99", "sum, rate"),
    ("hist fs.bytes", "histogram"),
    ("hist fs.latency --live --window 5m", "--live"),
    ("line '{fs.latency p99'", "not closed"),
    ("line '{fs.latency}'", "METRIC STAT"),
    ("line '{fs.latency p99 slow}'", "not a filter"),
    ("enable nothing", "dcache"),
    ("enable dcache --for ever", "--for takes"),
])
def test_wrong_usage(daemon, line, phrase):
    assert_refused(daemon.iolens(*shlex.split(line), check=False), 2, phrase)


def test_no_daemon(folder):
    with socket.socket(socket.AF_UNIX) as stale:
        stale.bind(str(folder / "stale"))
    for path in folder / "absent", folder / "stale":
        for words in [], ["fs"], ["cache"], ["mounts"], ["get", "fs.latency", "p99"]:
            assert_refused(run_program("iolens", *words, "--socket", path, check=False), 1,
                           f"no daemon at {path}", "systemctl start iolens")


def test_permissions(start_daemon, folder):
    own = start_daemon()
    # The build tree may be closed to other users.
    run("cp", BIN / "iolens", folder)

    def as_nobody(*words):
        return run(folder / "iolens", "--socket", own.socket, *words, check=False, **NOBODY)

    assert_refused(as_nobody(), 1, "no permission", "usermod -aG iolens")
    os.chown(own.socket, 0, NOBODY["group"])
    assert as_nobody("status").returncode == 0
    assert_refused(as_nobody("enable", "pagecache"), 1, "root")
    assert_refused(run(folder / "iolens", "top", check=False, env={"PATH": "/nowhere"}), 1,
                   "cannot run iolens-top")


def test_a_stopped_daemon_and_a_collector_that_is_off(start_daemon):
    own = start_daemon("--disable", "fs")
    for words in ["fs"], ["hist", "fs.latency"], ["get", "fs.latency", "count", "--default", "0"]:
        assert_refused(own.iolens(*words, check=False), 1, "not measured", "enable fs")
    own.process.send_signal(signal.SIGSTOP)
    assert_refused(own.iolens("--timeout", "100ms", check=False), 1, "did not answer within 100ms")
    done = own.iolens("line", "p99 {fs.latency p99}", check=False)
    assert (done.returncode, done.stdout) == (1, "p99 ?\n")


@pytest.mark.parametrize("reply, phrase", [(b"HTTP/1.1 400\n", "is not iolensd"),
                                           (b'{"jsonrpc":"2.0","id":1,"res', "closed")])
def test_something_else_on_the_socket(folder, reply, phrase):
    def answer():
        with listener.accept()[0] as peer:
            peer.recv(4096)
            peer.sendall(reply)

    with socket.create_server(str(folder / "other"), family=socket.AF_UNIX) as listener:
        threading.Thread(target=answer, daemon=True).start()
        assert_refused(run_program("iolens", "status", "--socket", folder / "other", check=False),
                       1, phrase)


def test_a_mistyped_mount(daemon):
    for words in (["/dtaa"], ["fs", "/dtaa"], ["block", "/dtaa"], ["mounts", "/dtaa"],
                  ["get", "fs.latency", "count", "mount=/dtaa"], ["fs", "/", "/dtaa"],
                  ["fs", "mount!=/dtaa"]):
        assert_refused(daemon.iolens(*words, check=False), 1, "/dtaa: No such file",
                       "iolens mounts")


def test_an_unmonitored_filesystem(daemon, folder):
    for words in [folder], ["fs", folder], ["get", "fs.latency", "count", f"mount={folder}"]:
        assert_refused(daemon.iolens(*words, check=False), 1, "not measured", "type of filesystem")


def test_a_filesystem_that_failed_to_mount_is_not_its_parent(daemon, shared_fs, folder):
    empty = shared_fs("ext4").new_folder()
    (folder / "fstab").write_text(f"/dev/absent {empty} ext4 nofail 0 0\n")
    with replaced("/etc/fstab", folder / "fstab"):
        done = daemon.iolens("fs", empty, check=False)
    assert_refused(done, 1, "/etc/fstab", "not mounted")


def test_a_dead_mount_cannot_hang_the_client(daemon, new_fs):
    dead = new_fs("fuse")
    daemon.wait_monitored(dead)
    os.kill(dead.server.pid, signal.SIGSTOP)
    try:
        done = daemon.iolens("fs", dead / "unseen", "--timeout", "2s", check=False)
        by_mount_point = daemon.iolens("get", "fs.latency", "count", dead, "op=fsync")
    finally:
        os.kill(dead.server.pid, signal.SIGCONT)
    assert_refused(done, 1, "took over 2.00s", "mount point")
    assert by_mount_point.stdout == "0\n"


def test_output_that_cannot_be_written(daemon):
    done = run("sh", "-c", '"$0" --socket "$1" status >/dev/full', BIN / "iolens", daemon.socket,
               check=False)
    assert_refused(done, 1, "cannot write", "No space")
