# SPDX-License-Identifier: MIT
"""Notifications for ticks and for mount changes."""
import os
import socket

import pytest

from lib.rpc import RpcError
from lib.system import wait_for
from lib.workload import run_workload

OWN_CPU = {"metric": "self.cpu"}


def test_each_call_is_notified_once_even_after_a_half_close(daemon, shared_fs, cgroup, cleanup):
    fs = shared_fs()
    daemon.wait_monitored(fs)
    client = cleanup(daemon.connect())
    where = {"mount": fs, "op": "fsync", "cgroup": cgroup.path}
    number = client.call("subscribe", {"params": {"metric": "fs.latency", "where": where}})
    client.socket.shutdown(socket.SHUT_WR)
    run_workload(fs.new_folder(), "fsync:37", cgroup=cgroup)
    daemon.settle()
    finished = daemon.query("self.cpu", window=1)["end"]

    ticks = []
    while len(ticks) < 2 or ticks[-1]["end"] < finished:
        notified = client.notification()
        assert notified["subscription"] == number["subscription"]
        ticks.append(notified["result"])
    assert sum(tick["rows"][0]["count"] for tick in ticks) == 37
    for earlier, later in zip(ticks, ticks[1:]):
        assert later["start"] == pytest.approx(earlier["end"], abs=0.1)


def test_unsubscribe_ends_only_that_subscription(daemon, cleanup):
    client = cleanup(daemon.connect())
    first, second = (client.call("subscribe", {"params": OWN_CPU}) for _ in range(2))
    assert daemon.refusal("unsubscribe", first).kind == "invalid_params"
    assert client.call("unsubscribe", first) == first
    assert [client.receive()["params"]["subscription"] for _ in range(2)] == [
        second["subscription"]] * 2


def test_mount_changes_are_notified(daemon, new_fs, cleanup):
    client = cleanup(daemon.connect())
    client.call("subscribe", topic="mounts")
    fs = new_fs()
    fsid = daemon.wait_monitored(fs)["fsid"]
    fs.unmount()

    events = []
    while len(events) < 2:
        event = client.notification()["result"]
        if event["mount"] == os.fspath(fs):
            events.append((event["event"], event["fsid"], event["dropped"]))
    assert events == [("mount", fsid, 0), ("unmount", fsid, 0)]


def test_a_subscription_says_when_nothing_is_measured_and_goes_on(start_daemon, cleanup):
    daemon = start_daemon()
    client = cleanup(daemon.connect())
    client.call("subscribe", {"params": {"metric": "fs.latency"}})
    daemon.call("disable", collector="fs")
    error = wait_for(lambda: client.notification().get("error"), "an error")
    assert error["data"]["kind"] == "not_measured"
    daemon.call("enable", collector="fs")
    wait_for(lambda: client.notification().get("result", {}).get("covered"), "figures again")

    client.close()
    with daemon.connect() as quiet:
        quiet.call("subscribe", topic="mounts")
        quiet.socket.shutdown(socket.SHUT_WR)
        daemon.settle()
        assert daemon.call("status")["cost"]["clients"] == 2
    wait_for(lambda: daemon.call("status")["cost"]["clients"] == 1, "the subscribers to be gone")


@pytest.mark.parametrize("params, words", [
    ({"topic": "ticks"}, "query"),
    ({"topic": 1}, '"topic"'),
    ({"params": [1]}, '"params"'),
    ({}, "metric"),
    (OWN_CPU, "topic, params"),
    ({"params": {"metric": "fs.latenzy"}}, "fs.latency"),
    ({"topic": "mounts", "params": {"where": {}}}, '"where"'),
])
def test_a_wrong_subscription_is_refused(daemon, params, words):
    error = daemon.refusal("subscribe", params)
    assert error.kind == "invalid_params" and words in error.message


def test_a_connection_has_at_most_64(daemon, cleanup):
    client = cleanup(daemon.connect())
    made = [client.call("subscribe", topic="mounts") for _ in range(64)]
    with pytest.raises(RpcError, match="64 subscriptions"):
        client.call("subscribe", topic="mounts")
    client.call("unsubscribe", made[10])
    assert client.call("subscribe", topic="mounts") not in made
