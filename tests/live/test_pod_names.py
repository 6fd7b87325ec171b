# SPDX-License-Identifier: MIT
"""Kubernetes' names for pods and volumes, from a tree that is laid out as the kubelet's."""
import json
import subprocess
import time
import uuid

import pytest

from lib.daemon import Daemon, connected_as, run_program
from lib.disks import FuseDisk
from lib.kubelet import KubeletTree
from lib.place import BIN, PATIENCE
from lib.recorder import Recorder
from lib.recordings import Replay, unpacked
from lib.rpc import RpcError
from lib.slowdown import ticks
from lib.system import Resource, new_folder, run, unique, wait_for
from lib.workload import Workload, run_workload

BY = ["namespace", "pod_name"]
UID = "8d2f6c1a-47b3-4e0d-9a55-0c1f2e3d4b5a"


@pytest.fixture(scope="module")
def node():
    """Its own daemon, since a listing replaces the last one."""
    with Daemon() as daemon:
        yield daemon


@pytest.fixture
def tree(cgroup):
    with KubeletTree(cgroup) as made:
        yield made


def fsyncs(source, app, by=BY, **where):
    rows = source.call("query", metric="fs.latency", by=by, window=590,
                       where={"app": app, "op": "fsync", **where})["rows"]
    return {tuple(row["labels"][label] for label in by): row["count"]
            for row in rows if row["count"]}


def test_a_name_is_refused_until_pods_are_listed(daemon, shared_fs):
    fs = shared_fs("ext4")
    daemon.wait_monitored(fs)
    for key in ("where", "not"):
        refusal = daemon.refusal("query", {"metric": "fs.latency", key: {"namespace": "shop"}})
        assert refusal.kind == "not_measured" and "iolens name-pods" in str(refusal)
    assert any("iolens name-pods" in entry["reason"]
               for entry in daemon.query("fs.latency", by=BY)["unmeasured"])
    assert daemon.iolens("check", "fs.latency", "p99", fs, "pod_name=db-0", "--crit", "1s",
                         check=False).returncode == 3


def test_pods_are_named_exactly(node, tree, shared_fs):
    fs, app = shared_fs("ext4"), unique("app")
    node.wait_monitored(fs)
    pods = [tree.add_pod("shop", "db-0"), tree.add_pod("shop", "web.v2-7d9f", "cgroupfs"),
            tree.add_pod("staging", "db-0"), tree.add_pod("0", "pod" + UID),
            tree.add_pod("kube-system", "etcd-node-1.example", static=True),
            tree.add_pod("n" * 63, "p" * 154)]
    unlisted = tree.add_pod("shop", "unlisted")
    unlisted.logs.rmdir()
    for stranger in ("lost+found", "a_b", f"_x_{UID}", f"a_b_c_{UID}", f"A_b_{UID}", "a_b_123",
                     f"a_\x1b[2J_{UID}", f"a_\udcff_{UID}", f"(other)_b_{unlisted.uid}"):
        (tree.logs / stranger).mkdir()
    for count, cgroup in enumerate([tree.cgroup.child("plain"), unlisted.cgroup,
                                    *(pod.cgroup for pod in pods)], 1):
        run_workload(fs.new_folder(), f"fsync:{count}", name=app, cgroup=cgroup)
    # After the work: a name applies to all that its pod has done.
    assert node.iolens("name-pods", tree.logs, "--once").stdout.startswith("Named 6 pods")
    node.settle()

    assert fsyncs(node, app) == {
        ("", ""): 1, ("(unknown)", "(unknown)"): 2,
        **{(pod.namespace, pod.name): count for count, pod in enumerate(pods, 3)}}
    assert fsyncs(node, app, ["pod_name"], namespace="shop") == {("db-0",): 3, ("web.v2-7d9f",): 4}
    assert fsyncs(node, app, ["pod"], pod_name="db-*") == {(pods[0].uid,): 3, (pods[2].uid,): 5}
    assert "staging" in node.iolens("fs", fs, "pod_name=db-0", "--by", "namespace").stdout
    for method, more in (("query", {"metric": "fs.latency"}), ("slow", {}), ("stuck", {})):
        refusal = node.refusal(method, where={"pod_name": "unlisted"}, **more)
        assert "no such pod" in str(refusal)
    assert "pod_name" not in node.iolens("prometheus", "--who").stdout


def test_a_volume_is_named_only_if_it_is_the_whole_filesystem(node, new_fs, tree):
    pod, other, app = tree.add_pod("shop", "db-0"), tree.add_pod("shop", "db-1"), unique("app")
    csi, local, partly, twice, scratch = filesystems = [new_fs("ext4") for _ in range(5)]
    claim = tree.mount(csi, pod)
    tree.mount(csi, other, name=claim)
    tree.mount(local, pod, "local-volume", "mount")
    part = tree.mount(partly.new_folder(), pod, "local-volume")
    tree.mount(twice, pod, "nfs")
    tree.mount(twice, other, "nfs")
    tree.mount(scratch, pod, "empty-dir")
    for count, fs in enumerate(filesystems, 1):
        node.wait_monitored(fs)
        run_workload(fs.new_folder(), f"fsync:{count}", name=app)
    node.settle()
    expected = {(claim,): 1, ("mount",): 2, ("(shared)",): 3 + 4, ("",): 5}
    assert fsyncs(node, app, ["persistentvolume"]) == expected
    assert [node.filesystem(fs)["persistentvolume"] for fs in (csi, scratch)] == [claim, None]
    assert node.refusal("query", metric="fs.latency",
                        where={"persistentvolume": part}).kind == "not_mounted"
    assert "persistentvolume" not in node.iolens("prometheus").stdout

    tree.close()
    csi.unmount()
    node.settle()
    assert fsyncs(node, app, ["persistentvolume"]) == expected
    assert fsyncs(node, app, ["mount"], persistentvolume=claim) == {(str(csi),): 1}


def test_names_outlive_their_pods(node, new_fs, tree, folder, cleanup):
    fs, app, archive = new_fs("ext4"), unique("app"), new_folder()
    node.wait_monitored(fs)
    recorder = cleanup(Recorder(archive, node.socket))
    pod = tree.add_pod("payroll", "salaries-0")
    claim = tree.mount(fs, pod)
    node.iolens("name-pods", tree.logs, "--once")
    run_workload(fs.new_folder(), "fsync:37", name=app, cgroup=pod.cgroup)
    node.settle()
    pod.logs.rmdir()
    tree.close()
    node.iolens("name-pods", tree.logs, "--once")
    recorder.wait_archived(app, fsync=37)
    recorder.stop()
    node.iolens("save", folder / "plain")
    node.iolens("save", folder / "anonymous", "--anonymize")

    by, expected = [*BY, "persistentvolume"], {("payroll", "salaries-0", claim): 37}
    assert fsyncs(node, app, by) == expected
    for source in (archive, folder / "plain"):
        with Replay(source) as replay:
            assert fsyncs(replay, app, by, namespace="payroll") == expected
    text = unpacked(folder / "anonymous").decode()
    assert [name for name in ("payroll", "salaries", claim, pod.uid[:8]) if name in text] == []
    with Replay(folder / "anonymous") as replay:
        [aliases] = (names for names, count in fsyncs(replay, "*", by, namespace="x*").items()
                     if count == 37)
    assert all(alias[0] == "x" and alias[1:].isdigit() for alias in aliases), aliases


def test_why_names_the_pods_and_the_volume(node, new_fs, tree, cleanup):
    fs = new_fs("ext4", disk=cleanup(FuseDisk()))
    victim, noisy = tree.add_pod("shop", "db-0"), tree.add_pod("batch", "backup-x7k2p")
    claim = tree.mount(fs, victim)
    node.iolens("name-pods", tree.logs, "--once")
    node.wait_monitored(fs)
    with (Workload(fs.new_folder(), "pread:0:4096", direct=True, pause=20_000,
                   cgroup=victim.cgroup) as reader,
          Workload(fs.new_folder(), "pwrite:0:65536", direct=True, threads=8,
                   cgroup=noisy.cgroup) as writer):
        run("sync", "--file-system", fs.path)
        fs.disk.set_delay(10)
        reader.go()
        ticks(node, 4)
        start = time.time()
        writer.go()
        ticks(node, 5)
        answer = node.call("why", start=start,
                           where={"persistentvolume": claim, "namespace": "shop"})
        fs.disk.set_delay(0)
    finding = answer["findings"][0]
    assert finding["persistentvolume"] == claim
    assert [(entry["namespace"], entry["pod_name"])
            for entry in finding["waiters"] + finding["neighbours"]] == [
        ("shop", "db-0"), ("batch", "backup-x7k2p")], json.dumps(finding, indent=1)
    for words in (f"read on persistent volume {claim}", f"{reader.name} in pod shop/db-0",
                  f"{writer.name} in pod batch/backup-x7k2p"):
        assert words in json.dumps(answer), json.dumps(answer, indent=1)


def test_only_root_may_name_pods_and_only_with_sound_names(node):
    sound = {"pod": UID, "namespace": "a", "pod_name": "refused"}
    with connected_as(node, 4001) as member, pytest.raises(RpcError, match="only root"):
        member.call("name_pods", pods=[sound])
    for params in ({}, {"pods": {}}, {"pods": [sound, 1]}, {"pods": [sound], "more": 1},
                   *({"pods": [sound, {**sound, key: value}]} for key in sound
                     for value in ("", "(other)", "a\n", "a" * 256, 7, None))):
        assert node.refusal("name_pods", params).kind == "invalid_params", params
    assert node.refusal("slow", where={"pod_name": "refused"}).kind == "not_measured"
    done = node.iolens("name-pods", "/no/such/folder", check=False)
    assert done.returncode and "cannot list /no/such/folder" in done.stderr


def test_too_many_pods_are_refused_and_do_no_lasting_harm(node, tree):
    for number in range(4097):
        (tree.logs / f"many_pod-{number}_{uuid.uuid4()}").mkdir()
    assert "at most 4096 pods" in node.iolens("name-pods", tree.logs, "--once", check=False).stderr
    next(tree.logs.iterdir()).rmdir()
    wait_for(lambda: node.iolens("name-pods", tree.logs, "--once", check=False).returncode == 0)
    run_program("iolens", "name-pods", new_folder(), "--once", "--socket", node.socket)


def knows(daemon, name):
    return daemon.iolens("slow", f"pod_name={name}", check=False).returncode == 0


def test_the_lister_waits_for_a_daemon_and_follows_the_folder(tree, folder, cleanup):
    socket = folder / "socket"
    tree.add_pod("shop", "first")
    lister = cleanup(Resource()).spawn(BIN / "iolens", "name-pods", tree.logs, "--socket", socket,
                                       stderr=subprocess.PIPE, text=True)
    assert "still trying" in lister.stderr.readline()
    for name in ("second", "third"):
        with Daemon(socket=socket) as daemon:
            wait_for(lambda: knows(daemon, "first"))
            tree.add_pod("shop", name)
            wait_for(lambda: knows(daemon, name))
    lister.terminate()
    assert lister.wait(PATIENCE) == 0
