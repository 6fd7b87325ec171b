# SPDX-License-Identifier: MIT
"""The daemon waits neither for its log nor for the disk that holds it, and needs no streams."""
import contextlib
import os
import re
import shutil
import socket
from pathlib import Path

import pytest

from lib.blocked import Task
from lib.cgroups import ROOT
from lib.daemon import Daemon
from lib.disks import SlowDisk
from lib.filesystems import mount_new
from lib.place import BIN, PATIENCE
from lib.relay import Relay
from lib.rpc import Client
from lib.system import Resource, run, wait_for

REFUSALS = 1000


def start_logging_to(log, folder, cleanup):
    """A daemon that logs one line for each client after this one."""
    (folder / "conf").write_text("[daemon]\nmax_clients = 1\n")
    process = cleanup(Resource()).spawn(BIN / "iolensd", "--config", folder / "conf", "--verbose",
                                        "--socket", folder / "s", stderr=log)

    def connect():
        with contextlib.suppress(FileNotFoundError, ConnectionRefusedError):
            return Client(folder / "s")

    client = cleanup(wait_for(connect, "the socket"))
    client.call("status")
    return process, client


def lose_lines(folder, client):
    for _ in range(REFUSALS):
        with Client(folder / "s") as refused:
            assert "error" in refused.receive()
    assert client.call("status")["cost"]["lost_log_lines"] > 0


@pytest.mark.parametrize("kind", ["pipe", "socket"])
def test_a_full_log_loses_counted_lines_and_stops_nothing(kind, folder, cleanup):
    ends = os.pipe() if kind == "pipe" else [end.detach() for end in socket.socketpair()]
    reading, writing = cleanup(open(ends[0], "rb", 0)), cleanup(open(ends[1], "wb", 0))

    def fill():
        os.set_blocking(ends[1], False)
        while writing.write(b"\n" * 512):
            continue
        os.set_blocking(ends[1], True)

    fill()
    process, client = start_logging_to(writing, folder, cleanup)
    lose_lines(folder, client)
    os.set_blocking(ends[0], False)
    log = bytearray()

    def all_are_accounted_for():
        log.extend(reading.readall() or b"")
        said = sum(map(int, re.findall(rb"log lines lost .*: (\d+)\n", log)))
        return said == client.call("status")["cost"]["lost_log_lines"]

    wait_for(all_are_accounted_for, "the log to say what it lost")
    assert log.count(b"refused pid") + client.call("status")["cost"]["lost_log_lines"] >= REFUSALS
    fill()
    process.terminate()
    assert process.wait(PATIENCE) == 0


def test_a_log_file_on_a_frozen_filesystem_stops_nothing(new_fs, folder, cleanup):
    fs = new_fs()
    process, client = start_logging_to(cleanup(open(fs / "log", "wb")), folder, cleanup)
    with fs.frozen():
        lose_lines(folder, client)
    wait_for(lambda: "log lines lost" in (fs / "log").read_text(), "the count")
    process.terminate()
    assert process.wait(PATIENCE) == 0


def test_the_daemon_runs_with_its_streams_closed(start_daemon):
    daemon = start_daemon(wrapper=["sh", "-c", 'exec "$@" <&- >&- 2>&-', "-"])
    assert {os.readlink(f"/proc/{daemon.pid}/fd/{fd}") for fd in range(3)} == {"/dev/null"}
    daemon.stop()


def test_a_client_with_its_output_closed_says_so_and_prints_into_no_socket(daemon, cleanup):
    relay = cleanup(Relay(daemon))
    done = run("sh", "-c", 'exec "$@" >&-', "-", BIN / "iolens", "--socket", relay.socket,
               "status", "--watch", check=False)
    assert done.returncode == 1 and "cannot write the output" in done.stderr
    assert [request["method"] for request in relay.requests] == ["status"]


def test_status_shows_the_longest_turn(daemon):
    daemon.settle()
    status = daemon.call("status")
    for turn in "longest_turn", "longest_turn_cpu":
        assert 0 < status["cost"][turn] < status["uptime"] * 1e9
    assert re.search(r"^Loop: +longest turn \d", daemon.iolens("status").stdout, re.M)


@pytest.mark.unsanitized
def test_without_the_right_to_lock_memory_it_runs_and_says_so(daemon, start_daemon):
    assert daemon.call("status")["cost"]["locked"]
    limited = start_daemon(wrapper=["prlimit", "--memlock=65536", "setpriv", "--bounding-set",
                                    "-ipc_lock"])
    assert not limited.call("status")["cost"]["locked"] and "CAP_IPC_LOCK" in limited.log()


def copy_with_libraries(program, folder):
    libraries = re.findall(r"=> (/\S+)", run("ldd", BIN / program).stdout)
    for path in BIN / program, *libraries:
        shutil.copy(path, folder)
    return {"LD_LIBRARY_PATH": str(folder)}


@pytest.mark.guest_only(kernel="6.12")
def test_it_answers_while_its_own_disk_hangs_and_memory_is_short(folder, cgroup, cleanup):
    disk = cleanup(SlowDisk())
    fs = cleanup(mount_new(disk=disk, size_mib=64))
    of_daemon, of_client = copy_with_libraries("iolensd", fs), copy_with_libraries("iolens", folder)
    (fs / "data").write_bytes(b"x" * 4096)
    os.sync()
    # So that the pages are charged to the daemon's cgroup when it reads them.
    Path("/proc/sys/vm/drop_caches").write_text("1")
    (ROOT / "cgroup.subtree_control").write_text("+memory")
    in_cgroup = ["sh", "-c", 'echo $$ >"$0/cgroup.procs" && exec "$@"', cgroup.folder]
    with (Daemon(program=fs / "iolensd", env=of_daemon, wrapper=in_cgroup) as daemon,
          Task(lambda: (fs / "data").read_bytes()) as reader):
        daemon.wait_monitored(fs)
        disk.hold()
        try:
            # It takes every page that it can, and then fails for want of more.
            with pytest.raises(BlockingIOError):
                (cgroup.folder / "memory.reclaim").write_text("1G")
            reader.go()
            wait_for(lambda: reader.name in run(folder / "iolens", "--socket", daemon.socket,
                                                "stuck", env=of_client).stdout, "the stuck read")
        finally:
            disk.release()
        reader.finish()
    # The child that releases the hooks runs from that disk too.
    wait_for(lambda: not run("umount", fs, check=False).returncode, "the daemon to be gone")
    fs.mounted = False
