# SPDX-License-Identifier: MIT
"""Users share the daemon's connections, time and memory, and the greedy wait their turn."""
import json
import os
import re
import resource
import select
from pathlib import Path

import pytest

from lib.crowds import write_as_many
from lib.daemon import Daemon, connected_as
from lib.namespaces import replaced
from lib.place import SANITIZED
from lib.rpc import RpcError, request
from lib.system import unique, wait_for

ALICE, BOB, RECORDER = 61021, 61022, 61023
MIB = 1 << 20
APPS = 600
PLACES = 40
RESERVE = 16


@pytest.fixture(scope="module", autouse=True)
def enough_descriptors():
    most = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))


@pytest.fixture(scope="module")
def busy(shared_fs):
    """A daemon with little room, and `busy.heavy`: a query that needs megabytes."""
    fs, prefix = shared_fs(), unique("m") + "."
    with Daemon(config="[daemon]\nrows = 16384\nmax_work = 4M\nmax_reply = 4M\n") as daemon:
        daemon.wait_monitored(fs)
        write_as_many(fs.new_folder() / "file", [f"{prefix}{number}" for number in range(APPS)])
        daemon.settle()
        daemon.following = {"metric": "fs.latency", "by": ["app"], "step": 1, "window": 30,
                            "where": {**fs.where, "app": f"{prefix}*", "op": "write"}}
        daemon.heavy = {**daemon.following, "end": daemon.query("self.cpu")["end"]}
        yield daemon


def peak_memory(daemon):
    status = Path(f"/proc/{daemon.pid}/status").read_text()
    return int(re.search(r"VmHWM:\s+(\d+)", status)[1]) << 10


def send_together(daemon, requests):
    """While the daemon is paused, so that it finds them all waiting."""
    for client, _ in requests:
        client.send(request("status", 0))
        client.receive_line()
    with daemon.stopped():
        for client, message in requests:
            client.send(message)


def is_answered(client):
    poller = select.poll()
    poller.register(client.socket, select.POLLIN)
    return bool(poller.poll(0))


@pytest.mark.every_build
def test_200_heavy_clients_wait_their_turn_in_bounded_memory(busy, cleanup):
    clients = [cleanup(busy.connect(check_schemas=False)) for _ in range(200)]
    Path(f"/proc/{busy.pid}/clear_refs").write_text("5")
    before = peak_memory(busy)
    send_together(busy, [(client, request("query", 1, **busy.heavy)) for client in clients])
    for client in clients:
        reply = client.receive_line()
        assert len(reply) > MIB and reply.count(b'"labels":{"app"') == APPS
    # Unbounded, their replies alone would be 400 MiB.
    assert SANITIZED or peak_memory(busy) - before < 48 * MIB


def test_one_who_reads_many_large_replies_in_turn_is_not_cut_off(start_daemon, shared_fs, cleanup):
    """With the default limits many are made at once, and they end in another order."""
    fs, daemon = shared_fs(), start_daemon(config="[daemon]\nrows = 16384\n")
    daemon.wait_monitored(fs)
    write_as_many(fs.new_folder() / "file", [f"app{number}" for number in range(1000)])
    daemon.settle()
    large = request("query", 1, metric="fs.latency", by=["app"], step=1, window=30,
                    where={**fs.where, "op": "write"}, end=daemon.query("self.cpu")["end"])
    clients = [cleanup(daemon.connect(check_schemas=False)) for _ in range(50)]
    send_together(daemon, [(client, large) for client in clients])
    assert {client.receive_line().count(b'"labels":{"app"') for client in clients} == {1000}


def test_a_greedy_user_does_not_make_others_queue_behind_it(busy, cleanup):
    greedy = [cleanup(connected_as(busy, ALICE)) for _ in range(12)]
    others = [cleanup(connected_as(busy, BOB)), cleanup(busy.connect())]
    narrow = {**busy.heavy, "limit": APPS // 3}
    batch = [request("query", 1, **narrow)] * 3 + [request("status", 2)]
    send_together(busy, [(client, batch) for client in greedy + others])
    # The daemon's own clock gives the order.
    finished = [float(re.search(rb'"uptime":([\d.]+)', client.receive_line())[1])
                for client in others + greedy]
    assert max(finished[:2]) < sorted(finished[2:])[len(greedy) // 2]


def test_a_subscription_that_waits_its_turn_misses_no_tick(busy, cleanup):
    followers = [cleanup(busy.connect(check_schemas=False)) for _ in range(5)]
    params = {**busy.following, "window": 100, "limit": 150}
    for client in followers:
        client.call("subscribe", params=params)
    cursors = [[client.notification()["result"]["cursor"] for client in followers]
               for _ in range(3)]
    late = busy.call("status")["cost"]["late_ticks"]
    for own in zip(*cursors):
        first, second, third = (int(cursor.split("-")[1]) for cursor in own)
        assert first < second < third <= first + 2 + late


def test_a_stream_that_is_not_read_gives_way_to_those_who_wait(busy, cleanup):
    deaf = [cleanup(busy.connect(check_schemas=False)) for _ in range(2)]
    for client in deaf:
        client.call("stream")
        client.send(request("query", 1, **{**busy.heavy, "window": 200}))
    wait_for(lambda: is_answered(deaf[0]) or is_answered(deaf[1]), "a stream to begin")
    with busy.connect(check_schemas=False) as client:
        assert len(client.call("query", busy.heavy)["rows"]) == APPS
    assert f"disconnected pid {os.getpid()}" in busy.log()


def test_subscriptions_have_a_share_of_memory_for_each_user(busy, cleanup):
    large = {"topic": "slow", "params": {"where": {"app": [f"app{n}" for n in range(1000)]}}}
    alice, bob = (cleanup(connected_as(busy, uid)) for uid in (ALICE, BOB))
    with pytest.raises(RpcError, match="max_work"):
        for _ in range(64):
            last = alice.call("subscribe", large)
    bob.call("subscribe", large)
    alice.call("unsubscribe", last)
    alice.call("subscribe", large)


def test_idle_connections_lock_nobody_out(start_daemon, folder, cleanup):
    (folder / "passwd").write_text(f"iolens-record:x:{RECORDER}:{RECORDER}::/:/bin/false\n")
    with replaced("/etc/passwd", folder / "passwd"):
        daemon = start_daemon(config=f"[daemon]\nmax_clients = {PLACES}\n")

    def connect(uid, count):
        """Those that got a place."""
        admitted = []
        for _ in range(count):
            client = cleanup(connected_as(daemon, uid))
            client.send(request("stream", 1))
            if "result" in client.receive():
                admitted.append(client)
        return admitted

    # One user may have all the room there is.
    subscriber, poller, *idle = connect(ALICE, PLACES + 5)
    assert len(idle) == PLACES - 3
    subscriber.call("subscribe", topic="mounts")
    poller.call("status")

    assert len(connect(0, RESERVE - 1) + connect(RECORDER, RESERVE)) == 2 * RESERVE - 1
    assert not any(map(is_answered, idle)), "the reserve costs nobody a place"

    assert len(connect(BOB, PLACES)) == (PLACES - 1) // 2
    displaced = idle[:(PLACES - 1) // 2]
    assert [client for client in idle if is_answered(client)] == displaced
    assert "a user who has fewer" in displaced[0].receive()["error"]["message"]
    assert displaced[0].receive() is None
    for client in subscriber, poller:
        assert client.call("status")["cost"]["clients"] == PLACES + 2 * RESERVE - 1


def test_a_streamed_reply_is_the_same_as_a_whole_one(busy, cleanup):
    def rows(reply):
        return [(row["labels"], [point["count"] for point in row["points"]])
                for row in reply["result"]["rows"]]

    client = cleanup(busy.connect(check_schemas=False))
    client.send(request("query", 1, **busy.heavy))
    whole = client.receive()
    client.send([request("query", number, **busy.heavy) for number in range(3)])
    assert client.receive()[2]["error"]["data"]["kind"] == "limit"
    client.send([request("stream", 0), *(request("query", 1, **busy.heavy) for _ in range(3))])
    streams, *replies = json.loads(client.receive_line())
    assert streams["result"] == {} and [rows(reply) for reply in replies] == [rows(whole)] * 3
