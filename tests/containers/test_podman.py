# SPDX-License-Identifier: MIT
"""Podman runs the DaemonSet's pod. tests/live/test_containers.py starts this guest."""
import json
import subprocess
import types
from pathlib import Path

import pytest
import yaml

from lib.containers import (assert_has_the_manifests_privileges, copy_with_libraries, image_file,
                            pod_template)
from lib.dashboards import Prometheus, free_port
from lib.place import BIN, PATIENCE
from lib.rpc import Client
from lib.system import Resource, new_folder, run, scratch, wait_for

pytestmark = pytest.mark.guest_only

SPEC = pod_template()["spec"]


def podman(*arguments, **options):
    return run("podman", "--root", scratch() / "store", "--runtime", "runc", "--cgroup-manager",
               "systemd", "--events-backend", "none", *arguments, timeout=PATIENCE * 3, **options)


def inspect(container):
    return json.loads(podman("inspect", container).stdout)[0]


@pytest.fixture(scope="module")
def pod():
    """Podman 4.3 knows no DaemonSet, so it is given the pod. `pids` are its containers'."""
    run("modprobe", "ext4")
    Path("/var/log/pods").mkdir(exist_ok=True)
    # Podman 4.3 passes over hostPID.
    assert SPEC["hostPID"]
    Path("/etc/containers/containers.conf").write_text('[containers]\npidns = "host"\n')
    podman("load", "--input", image_file("iolens"))
    # It would want to publish the port, which needs a network.
    spec = {**SPEC, "containers": [{**container, "ports": []} for container in SPEC["containers"]]}
    podman("kube", "play", "--network=none", "--log-driver=k8s-file", "-", input=yaml.safe_dump(
        {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "iolens"}, "spec": spec}))
    pids = {container["name"]: inspect(f"iolens-{container['name']}")["State"]["Pid"]
            for container in SPEC["containers"]}
    socket = Path(f"/proc/{pids['daemon']}/root/run/iolens/iolens.sock")
    wait_for(socket.exists, "the daemon's socket")
    with Client(socket) as client:
        yield types.SimpleNamespace(pids=pids, call=client.call)


def iolens(*arguments, **options):
    return podman("exec", "iolens-daemon", "iolens", *arguments, **options).stdout


@pytest.fixture(scope="module")
def work(pod, shared_fs):
    """A second container makes 5 writes and 37 fsyncs on `fs`."""
    fs = shared_fs("ext4")
    wait_for(lambda: any(entry["mount"] == str(fs) and entry["monitored"]
                         for entry in pod.call("mounts")["filesystems"]))
    podman("run", "--name=worker", "--network=none", "--interactive", f"--volume={fs}:/data",
           "--rootfs", copy_with_libraries([BIN / "workload"], new_folder()),
           "/bin/workload", "--name", "worker", "/data", "pwrite:5:4096", "fsync:37", input="\n")
    ticks = pod.call("status")["cost"]["ticks"]
    wait_for(lambda: pod.call("status")["cost"]["ticks"] > ticks, "a tick")
    return types.SimpleNamespace(fs=fs, container=inspect("worker")["Id"])


def test_each_container_has_exactly_the_manifests_privileges(pod):
    for container in SPEC["containers"]:
        assert_has_the_manifests_privileges(container, pod.pids[container["name"]])


def test_they_are_enough_for_all_that_it_measures(pod, work):
    status = pod.call("status")
    assert status["cost"]["locked"] and {"journal", "dirty"} <= set(status["causes"])
    assert "unavailable" not in [entry["state"] for entry in status["collectors"]]
    assert [entry["hooks"] for entry in pod.call("mounts")["filesystems"]
            if entry["mount"] == str(work.fs)] == ["fentry"]
    with work.fs.frozen():
        writer = subprocess.Popen(["touch", work.fs / "file"])
        wait_for(lambda: writer.pid in [call["pid"] for call in pod.call("stuck")["calls"]])
    assert writer.wait(PATIENCE) == 0


def test_the_memory_request_covers_the_maps(pod):
    cgroup = Path(f"/proc/{pod.pids['daemon']}/cgroup").read_text().strip().removeprefix("0::")
    used, peak = (int(Path(f"/sys/fs/cgroup{cgroup}/memory.{name}").read_text())
                  for name in ("current", "peak"))
    cost = pod.call("status")["cost"]
    print(f"{used >> 20} MiB, at most {peak >> 20}, with maps of {cost['map_memory'] >> 20}")
    request = SPEC["containers"][0]["resources"]["requests"]["memory"]
    assert cost["map_memory"] < used <= peak < int(request.removesuffix("Mi")) << 20


def counts(work, *source):
    answer = iolens(*source, "query", "fs.latency", f"container={work.container}", "app=worker",
                    f"mount={work.fs}", "--by", "op", "--window", "1h", "--json", check=False)
    return answer and {row["labels"]["op"]: row["count"] for row in json.loads(answer)["rows"]}


def test_a_second_containers_work_is_exact_under_its_name(work):
    assert counts(work) == {"write": 5, "fsync": 37}


def test_prometheus_scrapes_it(pod, work, cleanup):
    """Through a relay, since the guest has no network between namespaces."""
    [port] = SPEC["containers"][-1]["ports"]
    target = types.SimpleNamespace(port=free_port())
    cleanup(Resource()).spawn(
        "socat", f"TCP-LISTEN:{target.port},bind=127.0.0.1,fork",
        f"EXEC:nsenter -t {pod.pids['metrics']} -n socat - "
        f"TCP4\\:127.0.0.1\\:{port['containerPort']}")
    prometheus = cleanup(Prometheus({"node": target}))
    fsyncs = f'sum(iolens_fs_latency_seconds_count{{mount="{work.fs}",op="fsync"}})'
    expected = pod.call("query", metric="fs.latency", where={**work.fs.where, "op": "fsync"},
                        window="total")["rows"][0]["count"]
    assert wait_for(lambda: prometheus.query(fsyncs), "a scrape") == {None: expected}
    assert expected >= 37


def test_the_archive_is_on_the_host(work):
    podman("stop", "iolens-recorder")
    assert list(Path("/var/lib/iolens").glob("*.iolens"))
    assert counts(work, "--from", "/var/lib/iolens") == {"write": 5, "fsync": 37}
