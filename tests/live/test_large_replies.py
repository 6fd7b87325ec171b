# SPDX-License-Identifier: MIT
"""Every client takes a reply of any size, and no endless one."""
import contextlib
import csv
import json
import re
import socket
import subprocess
import threading

import pytest

from lib.crowds import write_as_many
from lib.daemon import run_program
from lib.dashboards import Samples, Web
from lib.place import BIN
from lib.relay import Relay
from lib.terminal import Terminal

MIB = 1 << 20
LARGE = 40 * MIB
APPS = 700
PATIENT = ("--timeout", "60")


def test_a_large_answer_reaches_the_command_line(start_daemon, new_fs):
    daemon, fs = start_daemon(config="[daemon]\nrows = 16384\n"), new_fs()
    daemon.wait_monitored(fs)
    write_as_many(fs / "file", [f"app{number}" for number in range(APPS)])
    daemon.settle()
    text = daemon.iolens("query", "fs.latency", fs, "op=write", "--by", "app", "--window", "8m",
                         "--step", "1s", "--json", *PATIENT).stdout
    assert len(text) > LARGE
    assert [row["count"] for row in json.loads(text)["rows"]] == [1] * APPS


def test_exports_and_views_are_whole_past_max_reply(start_daemon, new_fs, cgroup, folder):
    daemon, fs = start_daemon(config="[daemon]\nmax_reply = 64K\nrows = 16384\n"), new_fs()
    daemon.wait_monitored(fs)
    groups = [cgroup.child(f"{number}-{'x' * 200}") for number in range(300)]
    write_as_many(fs / "file", ["one", "two"], groups)
    daemon.settle()
    assert daemon.refusal("query", metric="fs.latency", by=["cgroup"]).kind == "limit"

    samples = Samples(daemon.iolens("prometheus", "--who", *PATIENT).stdout)
    counts = samples.values("iolens_fs_latency_seconds_count", mount=str(fs), op="write")
    assert counts == [1] * 600 and not samples.values("iolens_incomplete")

    daemon.iolens("save", folder / "capture")
    for source in ["--socket", daemon.socket], ["--from", folder / "capture"]:
        table = run_program("iolens", *source, "fs", fs, "op=write", "--by", "cgroup", "--csv",
                            "--window", "9m", *PATIENT).stdout
        rows = list(csv.DictReader(table.splitlines()))
        assert {row["cgroup"] for row in rows} == {group.path for group in groups}
        # Two calls of a byte each. The second figure is joined from another answer.
        for row in rows:
            assert row["count"] == "2"
            assert float(row["bytes"]) == pytest.approx(float(row["rate"]), rel=0.5)


@pytest.mark.parametrize("missing, refused", [("who", "cgroup"), ("all", "op")])
def test_an_incomplete_export_says_so_and_keeps_its_totals(daemon, new_fs, cleanup, missing,
                                                           refused):
    class Refusing(Relay):
        def edit(self, request, reply):
            params = request["params"]
            if params.get("metric") == "fs.bytes" and refused in params["by"]:
                reply = {"jsonrpc": "2.0", "id": reply["id"],
                         "error": {"code": -32004, "message": "too many rows"}}
            return super().edit(request, reply)

    fs = new_fs("ext4", size_mib=32)
    daemon.wait_monitored(fs)
    write_as_many(fs / "file", ["one", "two", "three"])
    daemon.settle()
    done = cleanup(Refusing(daemon)).iolens("prometheus", "--who", *PATIENT, check=False)
    assert done.returncode == 1 and re.search("incomplete.*fs.bytes.*too many rows", done.stderr)
    samples, writes = Samples(done.stdout), {"mount": str(fs), "op": "write"}
    assert samples.values("iolens_up") == samples.values("iolens_incomplete") == [1]
    assert samples.values("iolens_incomplete", metric="fs.bytes", missing=missing) == [1]
    assert samples.values("iolens_fs_bytes_total", **writes) == ([3] if missing == "who" else [])
    assert samples.values("iolens_fs_latency_seconds_count", **writes) == [1, 1, 1]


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
