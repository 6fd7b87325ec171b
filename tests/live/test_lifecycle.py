# SPDX-License-Identifier: MIT
"""Starting, stopping, the socket file, and what systemd is told."""
import os
import signal
import socket
import stat
import subprocess
import time

import pytest

from lib.daemon import assert_no_sanitizer_report, run_program
from lib.namespaces import replaced
from lib.place import BIN, PATIENCE
from lib.rpc import Client, request
from lib.system import Resource, wait_for


def refusal_to_start(path):
    done = run_program("iolensd", "--config", "/dev/null", "--socket", path, check=False)
    [message] = done.stderr.splitlines()
    assert done.returncode == 1
    return message


def test_a_live_socket_is_refused(daemon):
    assert "already running" in refusal_to_start(daemon.socket)
    with daemon.connect() as client:
        assert client.call("status")["pid"] == daemon.pid


def test_a_path_that_cannot_be_a_socket_is_left_alone(folder):
    (folder / "file").write_text("precious")
    (folder / "link").symlink_to("file")
    for path in (folder / "file", folder / "link", folder):
        assert "is not a socket" in refusal_to_start(path)
    assert (folder / "link").read_text() == "precious"
    assert "choose a shorter one" in refusal_to_start(folder / ("x" * 108))
    assert "choose another path" in refusal_to_start(folder / "no/such/folder/s")


def test_a_stale_socket_is_replaced_and_a_stop_removes_it(start_daemon, folder, cleanup):
    path = folder / "run/iolens.sock"
    first = start_daemon(socket=path)
    instance = first.call("status")["instance"]
    first.kill()
    assert stat.S_IMODE(path.stat().st_mode) == 0o660

    second = start_daemon(socket=path)
    assert second.call("status")["instance"] != instance
    assert os.readlink(f"/proc/{second.pid}/cwd") == "/"
    subscriber, deaf = cleanup(second.connect()), cleanup(second.connect())
    subscriber.call("subscribe", topic="mounts")
    deaf.send([request("metrics", number) for number in range(64)])
    second.process.terminate()
    assert second.process.wait(PATIENCE) == 0
    assert not path.exists()


def test_the_socket_goes_to_group_iolens(start_daemon, folder):
    (folder / "group").write_text("iolens:x:4242:\n")
    with replaced("/etc/group", folder / "group"):
        assert start_daemon().socket.stat().st_gid == 4242


def test_a_stop_leaves_the_socket_of_a_successor(start_daemon, cleanup):
    daemon = start_daemon()
    daemon.socket.unlink()
    cleanup(socket.socket(socket.AF_UNIX)).bind(os.fspath(daemon.socket))
    daemon.process.send_signal(signal.SIGINT)
    assert daemon.process.wait(PATIENCE) == 0
    assert daemon.socket.exists()


def spawn(cleanup, *command, **options):
    return cleanup(Resource()).spawn(*command, stdin=subprocess.DEVNULL, stderr=subprocess.PIPE,
                                     text=True, **options)


def assert_stops_cleanly(process):
    process.terminate()
    log = process.communicate(timeout=PATIENCE)[1]
    assert process.returncode == 0, log
    assert_no_sanitizer_report(log)


def test_signals_during_the_start_are_not_fatal(folder, cleanup):
    (folder / "conf").write_text("")
    path = folder / "s"
    command = (BIN / "iolensd", "--config", "conf", "--socket", "s")
    process = spawn(cleanup, *command, cwd=folder)
    wait_for(path.exists, "the socket")
    assert_stops_cleanly(process)
    assert not path.exists()

    process = spawn(cleanup, *command, cwd=folder)
    wait_for(path.exists, "the socket")
    (folder / "conf").write_text("[daemon]\nhistory = 1M\n")
    process.send_signal(signal.SIGHUP)
    client = cleanup(Client(path))
    wait_for(lambda: client.call("status")["cost"]["history_budget"] == 1 << 20, "the reload")
    assert_stops_cleanly(process)


def test_the_query_that_activates_it_gets_a_real_answer(folder, cleanup):
    path = folder / "activated.sock"
    process = spawn(cleanup, "systemd-socket-activate", "--listen", path, BIN / "iolensd",
                    "--config", "/dev/null", "--socket", folder / "unused.sock")
    assert "Listening on" in process.stderr.readline()
    asked = time.monotonic()
    client = cleanup(Client(path))
    answer = client.call("query", metric="fs.latency")
    assert 0 < answer["covered"] <= time.monotonic() - asked
    whole = client.call("query", metric="fs.latency", window="total")
    assert whole["covered"] < whole["end"] - whole["start"] - 0.01, "loading is not measuring"
    assert answer["rows"][0]["count"] is not None
    assert not (folder / "unused.sock").exists()
    assert_stops_cleanly(process)
    assert path.exists(), "the socket is systemd's"


def test_systemd_hears_of_each_state_and_the_watchdog_is_fed(start_daemon, folder, cleanup):
    manager = cleanup(socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM))
    manager.bind(os.fspath(folder / "notify"))
    manager.settimeout(PATIENCE)

    def next_state():
        while (message := manager.recv(4096).decode()) == "WATCHDOG=1":
            continue
        return message

    daemon = start_daemon(env={"NOTIFY_SOCKET": os.fspath(folder / "notify"),
                               "WATCHDOG_USEC": "600000"})
    assert next_state().startswith("READY=1\n")
    assert [manager.recv(4096) for _ in range(3)] == [b"WATCHDOG=1"] * 3
    for text, status in [("", "Measuring"), ("wrong", "the config file is wrong")]:
        daemon.config.write_text(text)
        daemon.process.send_signal(signal.SIGHUP)
        assert next_state().startswith("RELOADING=1\nMONOTONIC_USEC=")
        ready = next_state()
        assert ready.startswith("READY=1\n") and ready.endswith(status)
    daemon.process.terminate()
    assert next_state() == "STOPPING=1"
    assert daemon.process.wait(PATIENCE) == 0


@pytest.mark.parametrize("is_journal", [True, False])
def test_only_the_journal_gets_priority_prefixes(folder, is_journal):
    with open(folder / "log", "w") as log:
        status = os.fstat(log.fileno())
        stream = f"{status.st_dev}:{status.st_ino + (not is_journal)}"
        subprocess.run([BIN / "iolensd", "--wrong"], stderr=log, env={"JOURNAL_STREAM": stream})
    assert (folder / "log").read_text().startswith("<3>unknown" if is_journal else "iolensd: ")


def test_missed_ticks_are_counted_and_their_time_is_covered(start_daemon):
    daemon = start_daemon()
    first = daemon.call("status")
    daemon.process.send_signal(signal.SIGSTOP)
    time.sleep(2.6)
    daemon.process.send_signal(signal.SIGCONT)
    daemon.settle()
    last = daemon.call("status")
    assert last["cost"]["late_ticks"] > first["cost"]["late_ticks"]
    assert last["cost"]["ticks"] - first["cost"]["ticks"] < last["uptime"] - first["uptime"]
    assert daemon.query("self.cpu", window=600)["covered"] > 2.5
