# SPDX-License-Identifier: MIT
"""A real reply of every shape, from a daemon that has seen a small incident."""
import collections
import functools
import os

from lib.daemon import Daemon
from lib.disks import SlowDisk
from lib.filesystems import mount_new
from lib.rpc import request
from lib.system import Resource, wait_for
from lib.workload import Workload

# `value` is described by `part` under `$defs` in the file of `schema`.
Reply = collections.namedtuple("Reply", "schema part value")
NOBODY = 65534
METRIC_OF_KIND = {"histogram": "fs.latency", "counter": "fs.bytes", "gauge": "fs.stuck",
                  "ratio": "pagecache.miss_ratio"}


def stall(daemon, fs):
    """One read, which is stuck until the daemon has seen it, and so also slow."""
    with Workload(fs, "pread:1:4096", direct=True) as reader:
        fs.disk.hold()
        reader.go()
        wait_for(lambda: daemon.call("stuck", where={"app": reader.name})["calls"], "a stuck read")
        fs.disk.release()
        reader.finish()
    daemon.settle()


def results(daemon, fs):
    asked = [("status", {}), ("metrics", {}), ("mounts", {}),
             ("disable", {"collector": "sched"}), ("enable", {"collector": "sched"})]
    asked += [(method, {"where": {**fs.where, "op": "read"}, "window": 60})
              for method in ("slow", "stuck", "why")]
    for kind, metric in METRIC_OF_KIND.items():
        extras = {"buckets": True, "over": 1} if kind == "histogram" else {}
        asked.append(("query", {"metric": metric, "where": fs.where, "step": 30, **extras}))
    return [Reply(method, "result", daemon.call(method, params)) for method, params in asked]


def errors(daemon):
    """Of each kind but `internal`, which no request should be able to cause."""
    lines = [b"{\n", {"id": 1}, request("absent", 1), request("query", 1),
             request("query", 1, metric="dcache.lookups"),
             request("query", 1, metric="fs.latency", where={"mount": "/never/mounted"}),
             request("enable", 1, collector="dcache"), [request("status", 1)] * 65]
    daemon.socket.chmod(0o666)
    os.seteuid(NOBODY)
    try:
        client = daemon.connect()
    finally:
        os.seteuid(0)
    with client:
        for line in lines:
            client.send(line)
        return [Reply("error", "error", client.receive()["error"]) for _ in lines]


@functools.cache
def real_replies():
    with Resource() as made:
        daemon = made.enter_context(Daemon("--enable", "pagecache"))
        followers = {topic: made.enter_context(daemon.connect())
                     for topic in ("mounts", "slow", "query")}
        subscribed = followers["mounts"].call("subscribe", topic="mounts")
        fs = made.enter_context(mount_new(disk=made.enter_context(SlowDisk())))
        daemon.wait_monitored(fs)
        followers["slow"].call("subscribe", topic="slow", params={"where": fs.where})
        followers["query"].call("subscribe", params={"metric": "self.cpu"})
        stall(daemon, fs)
        return [*results(daemon, fs), *errors(daemon),
                *(Reply("notify", "params", client.notification())
                  for client in followers.values()),
                Reply("subscribe", "result", subscribed),
                Reply("unsubscribe", "result", followers["mounts"].call("unsubscribe", subscribed))]
