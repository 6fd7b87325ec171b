# SPDX-License-Identifier: MIT
"""Many clients, and clients that misbehave: the daemon keeps its tick and its exact totals."""
import json
import os
import resource
import select
import signal

import pytest

from lib.crowds import write_as_many
from lib.daemon import Daemon
from lib.place import SANITIZED
from lib.rpc import request
from lib.system import unique, wait_for
from lib.workload import Workload, run_workload

APPS = 1500


def descriptors(daemon):
    return len(os.listdir(f"/proc/{daemon.pid}/fd"))


def clients(daemon):
    return daemon.call("status")["cost"]["clients"]


def is_readable(client, timeout=0):
    poller = select.poll()
    poller.register(client.socket, select.POLLIN)
    return bool(poller.poll(timeout * 1000))


@pytest.fixture(scope="module", autouse=True)
def enough_descriptors():
    most = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))


@pytest.fixture(scope="module")
def busy(shared_fs):
    """A daemon with many series, and `busy.heavy`: a query whose answer is megabytes."""
    fs, prefix = shared_fs(), unique("m") + "."
    with Daemon(config="[daemon]\nrows = 16384\n") as daemon:
        daemon.wait_monitored(fs)
        started = daemon.call("status")["time"]
        write_as_many(fs.new_folder() / "file", [f"{prefix}{number}" for number in range(APPS)])
        daemon.settle()
        daemon.heavy = {"metric": "fs.latency", "by": ["app", "cgroup", "mount"], "buckets": True,
                        "where": {**fs.where, "app": f"{prefix}*", "op": "write"}, "step": 1,
                        "start": started - 10, "end": daemon.query("self.cpu")["end"]}
        yield daemon


def test_500_pollers_each_see_every_call_once(start_daemon, shared_fs, cgroup, cleanup):
    fs = shared_fs()
    daemon = start_daemon()
    daemon.wait_monitored(fs)
    workload = cleanup(Workload(fs.new_folder(), "pread:100003", cgroup=cgroup, threads=2))
    where = {"mount": fs, "op": "read", "cgroup": cgroup.path}
    pollers = [cleanup(daemon.connect()) for _ in range(500)]
    cursors = [daemon.mark()] * len(pollers)
    counts = [0] * len(pollers)

    def poll_all():
        for poller, cursor in zip(pollers, cursors):
            poller.send(request("query", 1, metric="fs.latency", where=where, after=cursor))
        for index, poller in enumerate(pollers):
            answer = poller.receive()["result"]
            cursors[index] = answer["cursor"]
            counts[index] += answer["rows"][0]["count"] or 0

    workload.go()
    last_tick = daemon.ticks() + 2
    while daemon.ticks() < last_tick:
        poll_all()
    workload.finish()
    daemon.settle()
    poll_all()
    assert set(counts) == {2 * 100003}

    pollers += [cleanup(daemon.connect()) for _ in range(11)]
    assert pollers[-1].call("status")["cost"]["clients"] == 512
    assert "512 clients" in cleanup(daemon.connect()).receive()["error"]["message"]


def test_a_light_query_overtakes_heavy_ones(busy, cleanup):
    heavy = [cleanup(busy.connect()) for _ in range(8)]
    light = cleanup(busy.connect())
    wait_for(lambda: clients(busy) == 10, "all to be connected")
    # Paused, so that all the requests arrive together. The daemon's own clock gives the order.
    busy.process.send_signal(signal.SIGSTOP)
    for client in heavy:
        client.send([request("query", 1, **busy.heavy), request("status", 2)])
    light.send([request("query", 1, metric="self.cpu"), request("status", 2)])
    busy.process.send_signal(signal.SIGCONT)
    light_done = light.receive()[1]["result"]["uptime"]
    for client in heavy:
        answer, status = (reply["result"] for reply in client.receive())
        assert len(answer["rows"]) == APPS and status["uptime"] > light_done


@pytest.mark.every_build
def test_clients_that_never_read_hold_bounded_memory_and_lose_nothing(busy, cleanup):
    line = json.dumps(request("metrics", 1)).encode() + b"\n"
    before = busy.call("status")["cost"]["memory"]
    deaf = [cleanup(busy.connect()) for _ in range(50)]
    for client in deaf:
        client.send(line * 1000)
    busy.settle()
    busy.settle()
    if not SANITIZED:
        assert busy.call("status")["cost"]["memory"] - before < 16 << 20
    assert all("result" in deaf[0].receive() for _ in range(1000))


def test_the_longest_stalled_client_is_dropped_when_replies_pile_up(start_daemon, cleanup):
    daemon = start_daemon(config="[daemon]\nmax_reply = 64K\nmax_request = 1M\n")
    line = json.dumps(request("status", "x" * 900_000)).encode() + b"\n"
    deaf = [cleanup(daemon.connect()) for _ in range(14)]
    for client in deaf:
        client.send(line)
        wait_for(lambda: is_readable(client), "a reply to start")
    assert f"disconnected pid {os.getpid()}" in daemon.log()
    assert deaf[-1].receive()["id"] == "x" * 900_000
    with pytest.raises(json.JSONDecodeError):
        deaf[0].receive()


def test_a_request_may_come_a_byte_at_a_time(daemon, cleanup):
    client = cleanup(daemon.connect())
    for byte in json.dumps(request("status", "é"), ensure_ascii=False).encode():
        client.send(bytes([byte]))
        daemon.ticks()
    assert not is_readable(client)
    client.send(b"\n")
    assert client.receive()["id"] == "é"


def test_clients_that_vanish_leave_nothing_behind(busy):
    wait_for(lambda: clients(busy) == 1, "earlier clients to be gone")
    before = descriptors(busy)
    heavy = request("query", 1, **busy.heavy)
    last_words = [b"", b'{"jsonrpc":', heavy, [heavy] * 64,
                  request("subscribe", 1, params=busy.heavy)]
    for message in last_words * 40:
        with busy.connect() as client:
            client.send(message)
    for message in last_words[2:] * 3:
        with busy.connect() as client:
            client.send(message)
            assert client.socket.recv(1)
    wait_for(lambda: clients(busy) == 1 and descriptors(busy) <= before, "their descriptors")
    with busy.connect(check_schemas=False) as client:
        assert len(client.call("query", busy.heavy)["rows"]) == APPS


def test_clients_cannot_use_up_the_descriptors(start_daemon, new_fs, cleanup):
    daemon = start_daemon(wrapper=["prlimit", "--nofile=400"])
    flood = [cleanup(daemon.connect()) for _ in range(500)]
    assert "limit on open files" in flood[-1].receive()["error"]["message"]
    fs = new_fs()
    daemon.wait_monitored(fs)
    run_workload(fs, "fsync:7")
    daemon.settle()
    assert daemon.row("fs.latency", where={"mount": fs, "op": "fsync"})["count"] == 7
    for client in flood:
        client.close()
    wait_for(lambda: clients(daemon) == 1, "the clients to be gone")

    # With no descriptor left at all, a new client waits instead of being lost.
    resource.prlimit(daemon.pid, resource.RLIMIT_NOFILE, (3, 400))
    late = cleanup(daemon.connect())
    wait_for(lambda: "cannot accept clients" in daemon.log(), "the warning")
    resource.prlimit(daemon.pid, resource.RLIMIT_NOFILE, (400, 400))
    assert late.call("status")["cost"]["clients"] == 2
