# SPDX-License-Identifier: MIT
"""What answering costs at 1 and 10 times the clients, patterns and cgroups. Prints JSON."""
import json
import os
import resource
import subprocess
import sys
from pathlib import Path

from footprint import cpu_ns
from growth import measure, scratch_removed
from lib.cgroups import Cgroup
from lib.crowds import write_as_many
from lib.daemon import Daemon
from lib.namespaces import bind_many, private_mounts
from lib.place import BIN
from lib.rpc import request
from lib.system import Resource
from lib.workload import run_workload

ROOMY = "[daemon]\nrows = 65536\n"


def memory_mib(pid, field):
    status = Path(f"/proc/{pid}/status").read_text()
    return int(status.partition(f"{field}:")[2].split()[0]) / 1024


def daemon_cost(daemon, ask, times=1):
    """CPU time for each asking, the peak of memory meanwhile, and the longest turn ever."""
    Path(f"/proc/{daemon.pid}/clear_refs").write_text("5")
    before = cpu_ns(daemon.pid)
    for _ in range(times):
        ask()
    return {"cpu_ms": (cpu_ns(daemon.pid) - before) / 1e6 / times,
            "mib": memory_mib(daemon.pid, "VmHWM"),
            "turn_ms": daemon.call("status")["cost"]["longest_turn_cpu"] / 1e6}


def with_clients(fs, count):
    """Each asks for 1,000 rows of 30 points, which is 4 MiB."""
    def ask():
        for client in clients:
            client.send(heavy)
        for client in clients:
            assert client.receive_line().count(b'"labels":{"app"') == 1000

    resource.setrlimit(resource.RLIMIT_NOFILE, resource.getrlimit(resource.RLIMIT_NOFILE)[1:] * 2)
    with Daemon(config=ROOMY) as daemon, Resource() as made:
        daemon.wait_monitored(fs)
        write_as_many(fs / "file", [f"app{number}" for number in range(1000)])
        daemon.settle()
        heavy = request("query", 1, metric="fs.latency", by=["app"], step=1, window=30,
                        where={**fs.where, "op": "write"}, end=daemon.query("self.cpu")["end"])
        clients = [made.enter_context(daemon.connect()) for _ in range(count)]
        return daemon_cost(daemon, ask)


def with_patterns(fs, count):
    """`slow`, with one and a half bind mounts for each wildcard. Only the last of each match."""
    with private_mounts():
        points = bind_many(fs, count * 3 // 2)
        patterns = [f"*/pods/{number:08x}-*" for number in range(count - 1)] + [f"*{points[-1]}"]
        with (Daemon(config="[slow]\nfsync = 1us\n") as daemon,
              daemon.connect(check_schemas=False) as client):
            daemon.wait_monitored(fs)
            run_workload(fs, "fsync:100")
            daemon.settle()
            assert client.call("slow", where={"mount": patterns})["calls"]
            return daemon_cost(daemon, lambda: client.call("slow", where={"mount": patterns}), 50)


def with_cgroups(*words):
    def load(fs, count):
        with Daemon(config=ROOMY) as daemon, Cgroup() as top:
            daemon.wait_monitored(fs)
            write_as_many(fs / "file", ["app"], [top.child(f"pod{n}") for n in range(count)])
            daemon.settle()
            client = subprocess.Popen([BIN / "iolens", "--socket", daemon.socket, "--timeout", "60",
                                       *words], stdout=subprocess.PIPE, stderr=subprocess.DEVNULL)
            lines = sum(top.path.encode() in line for line in client.stdout)
            _, status, usage = os.wait4(client.pid, 0)
            assert status == 0 and lines >= count
            return {"cpu_ms": (usage.ru_utime + usage.ru_stime) * 1e3,
                    "mib": usage.ru_maxrss / 1024,
                    "turn_ms": daemon.call("status")["cost"]["longest_turn_cpu"] / 1e6}

    return load


LOADS = {
    "daemon: heavy clients": (50, with_clients),
    "daemon: wildcards in slow": (100, with_patterns),
    "iolens fs --by cgroup: cgroups": (200, with_cgroups("fs", "--by", "cgroup")),
    "iolens prometheus --who: cgroups": (200, with_cgroups("prometheus", "--who")),
}

if __name__ == "__main__":
    with scratch_removed():
        print(json.dumps({name: [measure(size * times, load) for times in (1, 10)]
                          for name, (size, load) in LOADS.items()
                          if name in sys.argv or not sys.argv[1:]}))
