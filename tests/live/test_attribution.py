# SPDX-License-Identifier: MIT
"""Who made a call: apps, cgroups and the labels that come from them; collectors on and off."""
import os

import pytest

from lib import bpf
from lib.cgroups import Cgroup
from lib.place import BIN
from lib.system import run, unique, wait_for
from lib.workload import Workload, run_workload

MIB = 1 << 20
CONTAINER = "3f4a9c1e7b2d" + "0123456789abcdef" * 3 + "89ab"
POD = "8d2f6c1a-47b3-4e0d-9a55-0c1f2e3d4b5a"
POD_IN_UNIT = POD.replace("-", "_")

# A cgroup's path, and its unit, pod and container.
LAYOUTS = {
    "system.slice/etcd.service": ("etcd.service", "", ""),
    "system.slice/db@main.service/workers": ("db@main.service", "", ""),
    f"system.slice/docker-{CONTAINER}.scope": (f"docker-{CONTAINER}.scope", "", CONTAINER),
    f"docker/{CONTAINER}": ("", "", CONTAINER),
    f"machine.slice/libpod-{CONTAINER}.scope/container":
        (f"libpod-{CONTAINER}.scope", "", CONTAINER),
    f"kubepods/burstable/pod{POD}/{CONTAINER}": ("", POD, CONTAINER),
    f"kubepods.slice/kubepods-pod{POD_IN_UNIT}.slice/cri-containerd-{CONTAINER}.scope":
        (f"cri-containerd-{CONTAINER}.scope", POD, CONTAINER),
    "plain": ("", "", ""),
}


@pytest.mark.guest_only(kernel="6.12")
def test_unit_pod_and_container_come_from_the_cgroup(daemon, shared_fs, cleanup):
    """In a guest, where these paths are free."""
    fs, app = shared_fs(), unique("who")
    daemon.wait_monitored(fs)
    for path in LAYOUTS:
        run_workload(fs.new_folder(), "pread:3", name=app, cgroup=cleanup(Cgroup(f"/{path}")))
    daemon.settle()
    rows = daemon.calls(["cgroup", "unit", "pod", "container"], app=app)
    assert {path: (unit, pod, container[:12]) for path, unit, pod, container in rows} == {
        f"/{path}": (unit, pod, container[:12])
        for path, (unit, pod, container) in LAYOUTS.items()}
    assert daemon.calls(app=app, pod=POD) == {"read": 6}
    assert daemon.calls(app=app, unit="etcd.*") == {"read": 3}


def test_apps_group_by_process_name_and_by_cgroup(start_daemon, shared_fs, cgroup):
    fs, prefix = shared_fs(), unique("db")
    daemon = start_daemon(config=f"[apps]\ndatabase = {prefix}* {cgroup.path}/etcd*\n")
    daemon.wait_monitored(fs)
    run_workload(fs.new_folder(), "pread:3", name=prefix + "x", cgroup=cgroup.child("other"))
    run_workload(fs.new_folder(), "pread:5", cgroup=cgroup.child("etcd.service"))
    apart = run_workload(fs.new_folder(), "pread:7", cgroup=cgroup.child("web"))
    daemon.settle()
    assert daemon.calls("app", cgroup=f"{cgroup.path}/*") == {"database": 8, apart.name: 7}


def test_process_names_are_escaped_reversibly(daemon, shared_fs, cgroup):
    for name in (b"(other)", b"a\xff\x1b\n", "é".encode() * 8):
        run_workload(shared_fs().new_folder(), "pread:3", name=os.fsdecode(name), cgroup=cgroup)
    daemon.settle()
    # The kernel keeps 15 bytes of a name, which cuts the last letter in half.
    assert daemon.calls("app", cgroup=cgroup.path) == {
        "\\x28other)": 3, "a\\xff\x1b\n": 3, "é" * 7 + "\\xc3": 3}


@pytest.mark.guest
def test_who_follows_exec_and_a_move_between_cgroups(daemon, shared_fs, cgroup):
    fs, first, second = shared_fs(), cgroup.child("first"), cgroup.child("second")
    daemon.wait_monitored(fs)
    run("sh", "-ec", 'exec >"$0"; echo 0 >"$1/cgroup.procs"; printf a; '
        'echo 0 >"$2/cgroup.procs"; printf bb; exec /usr/bin/printf cccc',
        fs.new_folder() / "file", first.folder, second.folder)
    daemon.settle()
    where = {**fs.where, "cgroup": f"{cgroup.path}/*"}
    assert daemon.table("fs.bytes", "sum", ["cgroup", "app"], where=where) == {
        (first.path, "sh"): 1, (second.path, "sh"): 2, (second.path, "printf"): 4}


def test_restarted_service_is_one_row(daemon, shared_fs, cgroup):
    app = unique("svc")
    for count in (3, 5):
        with cgroup.child("db.service") as service:
            run_workload(shared_fs().new_folder(), f"pread:{count}", name=app, cgroup=service)
    daemon.settle()
    assert daemon.calls("cgroup", app=app) == {service.path: 8}


@pytest.mark.parametrize("section", ["daemon", "fs"])
def test_attribution_off_leaves_who_empty_and_totals_exact(start_daemon, new_fs, section):
    daemon = start_daemon(config=f"[{section}]\nattribution = off\n")
    fs = new_fs(size_mib=16)
    daemon.wait_monitored(fs)
    run_workload(fs, "pread:37", threads=2)
    daemon.settle()
    assert daemon.calls(["cgroup", "app"], **fs.where, op="read") == {("", ""): 74}
    assert not daemon.collector("fs")["attribution"]
    assert daemon.collector("sched")["attribution"] == (section == "fs")


@pytest.mark.guest(kernel="6.1")
def test_disabled_collector_has_no_programs_and_gives_no_zeros(start_daemon, shared_fs):
    fs = shared_fs()
    daemon = start_daemon()
    daemon.wait_monitored(fs)
    links_when_on = len(bpf.links(daemon.pid))
    work = run_workload(fs.new_folder(), "pread:3")
    daemon.settle()

    assert daemon.call("disable", collector="fs")["state"] == "off"
    wait_for(lambda: len(bpf.links(daemon.pid)) < links_when_on, "its programs to go")
    mark = daemon.mark()
    run_workload(fs.new_folder(), "pread:5", name=work.name)
    daemon.settle()
    assert daemon.refusal("query", metric="fs.latency", after=mark).kind == "not_measured"
    assert daemon.row("cpu.usage", after=mark)["sum"] > 0

    with Workload(fs.new_folder(), "pread:7", name=work.name) as at_once:
        enabled = daemon.call("enable", collector="fs")
        at_once.finish()
    assert enabled["state"] == "on" and "being attached" not in str(enabled)
    daemon.settle()
    assert daemon.calls(app=work.name) == {"read": 10}


def test_timed_enable_ends_by_itself(start_daemon):
    daemon = start_daemon("--disable", "sched")
    assert daemon.refusal("query", metric="runq.latency").kind == "not_measured"
    assert daemon.call("enable", {"collector": "sched", "for": 3})["until"]
    wait_for(lambda: daemon.row("runq.latency")["count"], "waits to be counted")
    wait_for(lambda: daemon.collector("sched")["state"] == "off", "the time to run out")


@pytest.mark.parametrize("kind, count", [
    ("cgroups", 600), ("processes", 2000),
    pytest.param("cgroups", 20_000, marks=pytest.mark.long),
    pytest.param("processes", 100_000, marks=pytest.mark.long)])
@pytest.mark.alone
@pytest.mark.unsanitized
def test_churn_leaves_totals_exact_and_memory_level(start_daemon, new_fs, cgroup, kind, count):
    daemon = start_daemon(config="[daemon]\nhistory = 2M\n")
    fs = new_fs(size_mib=16)
    daemon.wait_monitored(fs)
    memory = []
    for _ in range(4):
        run(BIN / "churn", kind, count // 4, fs / "file", cgroup.folder, timeout=1200)
        daemon.settle()
        memory.append(daemon.memory_besides_history())
    print(f"resident besides history: {[round(size / MIB, 1) for size in memory]} MiB")
    answer = daemon.query("fs.latency", where={**fs.where, "op": "write"}, window="total")
    assert (answer["rows"][0]["count"], answer["lost"]) == (count, 0)
    assert memory[-1] - memory[1] < 4 * MIB

    latecomer = cgroup.child("latecomer")
    work = run_workload(fs, "pread:11", cgroup=latecomer)
    daemon.settle()
    assert daemon.table("fs.latency", "count", ["cgroup", "app"], window=30,
                        where={**fs.where, "op": "read"}) == {(latecomer.path, work.name): 11}
