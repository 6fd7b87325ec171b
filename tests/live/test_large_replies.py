# SPDX-License-Identifier: MIT
"""Every client takes any reply that `max_reply` allows, and no endless one."""
import contextlib
import json
import socket
import subprocess
import sys
import threading

import pytest

from lib.daemon import run_program
from lib.dashboards import Samples, Web
from lib.place import BIN
from lib.relay import Relay
from lib.system import run, unique
from lib.terminal import Terminal

MIB = 1 << 20
LARGE = 40 * MIB
APPS = 700
MANY_APPS = """
import os, sys
file = os.open(sys.argv[1], os.O_RDWR | os.O_CREAT)
for number in range(int(sys.argv[2])):
    with open("/proc/self/comm", "w") as name:
        name.write(f"app{number}")
    os.pwrite(file, b"x", 0)
"""
PATIENT = ("--timeout", "60")


def test_a_large_answer_reaches_the_command_line(start_daemon, new_fs):
    daemon, fs = start_daemon(config="[daemon]\nmax_reply = 256M\nrows = 16384\n"), new_fs()
    daemon.wait_monitored(fs)
    run(sys.executable, "-c", MANY_APPS, fs / unique("file"), APPS)
    daemon.settle()
    text = daemon.iolens("query", "fs.latency", fs, "op=write", "--by", "app", "--window", "8m",
                         "--step", "1s", "--json", *PATIENT).stdout
    assert len(text) > LARGE
    assert [row["count"] for row in json.loads(text)["rows"]] == [1] * APPS


@pytest.fixture
def wordy(daemon, cleanup):
    """The daemon, with a large `status`, which each of these clients asks for."""
    return cleanup(Relay(daemon, status=lambda result: result.update(padding="x" * LARGE)))


def test_top_takes_a_large_reply(wordy, cleanup):
    cleanup(Terminal(wordy.socket, "iolens", "top", *PATIENT)).shows("^FILESYSTEM")


def test_web_and_prometheus_take_a_large_reply(wordy, cleanup):
    web = cleanup(Web(wordy.socket, *PATIENT))
    assert len(web.api("status")["result"]["padding"]) == LARGE
    for text in web.get("/metrics").text, wordy.iolens("prometheus", *PATIENT).stdout:
        assert Samples(text).values("iolens_up") == [1]


def test_netdata_takes_a_large_reply(wordy):
    command = [BIN / "iolens", "netdata", "--socket", wordy.socket, *PATIENT]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as plugin:
        try:
            next(line for line in plugin.stdout if line.startswith("BEGIN") and "iolens.up" in line)
            assert plugin.stdout.readline().split()[-1] == "1000", "1, in thousandths"
        finally:
            plugin.kill()


@pytest.mark.parametrize("opening, most", [
    (b"", 2 * MIB),
    pytest.param(b'{"jsonrpc":"2.0","id":1,"result":"', 1026 * MIB, marks=pytest.mark.unsanitized),
], ids=["noise", "past_any_max_reply"])
def test_a_line_without_end_is_not_from_iolensd(folder, opening, most):
    sent = 0

    def babble():
        nonlocal sent
        with listener.accept()[0] as peer, contextlib.suppress(ConnectionError):
            peer.sendall(opening)
            while sent <= most:
                sent += peer.send(b"x" * 65536)

    with socket.create_server(str(folder / "other"), family=socket.AF_UNIX) as listener:
        server = threading.Thread(target=babble, daemon=True)
        server.start()
        done = run_program("iolens", "status", "--socket", folder / "other", *PATIENT, check=False)
        server.join()
    assert (done.returncode, done.stdout) == (1, "") and "is not iolensd" in done.stderr
    assert sent <= most
