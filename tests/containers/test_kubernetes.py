# SPDX-License-Identifier: MIT
"""A real API server and kubelet run the manifest. tests/live/test_containers.py starts it."""
import json
import time
import types
import urllib.request
from pathlib import Path

import pytest

from lib.cluster import NODE, TOOLS_IMAGE, Cluster
from lib.containers import MANIFEST, assert_has_the_manifests_privileges, pod_template
from lib.filesystems import mount_new
from lib.place import PATIENCE
from lib.rpc import Client
from lib.system import run, wait_for
from scenes.rigs import ModelDisk

pytestmark = pytest.mark.guest_only


def first_process(pod, name):
    [status] = (entry for entry in pod["status"]["containerStatuses"] if entry["name"] == name)
    assert status["restartCount"] == 0, status
    task = Path("/run/containerd/io.containerd.runtime.v2.task/k8s.io",
                status["containerID"].removeprefix("containerd://"))
    return int((task / "init.pid").read_text())


@pytest.fixture(scope="module")
def cluster():
    with Cluster() as made:
        yield made


@pytest.fixture(scope="module")
def iolens(cluster):
    print(cluster.kubectl("apply", "--validate=strict", "--warnings-as-errors", "-f", MANIFEST))
    pod = cluster.ready_pod("iolens")
    pid = first_process(pod, "daemon")
    with Client(f"/proc/{pid}/root/run/iolens/iolens.sock") as client:
        yield types.SimpleNamespace(pod=pod, call=client.call, run=lambda *arguments: run(
            "nsenter", "--target", pid, "--mount", "/usr/bin/iolens", *arguments).stdout)


def test_the_kubelet_runs_it_with_the_manifests_privileges(iolens):
    for container in pod_template()["spec"]["containers"]:
        assert_has_the_manifests_privileges(container, first_process(iolens.pod, container["name"]))
    [recorder] = wait_for(lambda: iolens.call("status")["recorders"], "the recorder")
    assert recorder["problem"] is None
    with urllib.request.urlopen(f"http://{iolens.pod['status']['podIP']}:10105/metrics",
                                timeout=PATIENCE) as reply:
        assert b"\niolens_up 1\n" in reply.read()


def named(kind, namespace, name, **more):
    return {"apiVersion": "v1", "kind": kind, "metadata": {"namespace": namespace, "name": name},
            **more}


def local_volume(fs):
    room = {"accessModes": ["ReadWriteOnce"], "storageClassName": ""}
    on_the_node = {"required": {"nodeSelectorTerms": [{"matchExpressions": [
        {"key": "kubernetes.io/hostname", "operator": "In", "values": [NODE]}]}]}}
    return [named("PersistentVolume", None, "pv-orders", spec={
                **room, "capacity": {"storage": "1Mi"}, "local": {"path": str(fs)},
                "nodeAffinity": on_the_node}),
            named("PersistentVolumeClaim", "shop", "orders", spec={
                **room, "volumeName": "pv-orders", "resources": {"requests": {"storage": "1Mi"}}})]


def tenant(namespace, name, volume, script):
    return [named("Namespace", None, namespace), named("ServiceAccount", namespace, name),
            named("Pod", namespace, name, spec={
                "serviceAccountName": name, "automountServiceAccountToken": False,
                "volumes": [{"name": "data", **volume}],
                "containers": [{"name": "main", "image": TOOLS_IMAGE,
                                "command": ["/bin/busybox", "sh", "-c", script],
                                "volumeMounts": [{"name": "data", "mountPath": "/data"}]}]})]


def on_cue(arguments):
    """Starts the workload once there is a file named go."""
    return ("{ until [ -e /data/go ]; do /bin/busybox sleep 1; done; echo; /bin/busybox sleep 1d; }"
            f" | /bin/workload --direct {arguments}")


def test_why_names_a_noisy_pod(cluster, iolens):
    """The disk serves one request at a time. The guest ends with the volume still mounted."""
    disk = ModelDisk()
    quiet = mount_new("xfs", disk=disk)
    noisy = quiet.new_folder()
    cluster.apply(
        *tenant("shop", "db-0", {"persistentVolumeClaim": {"claimName": "orders"}},
                on_cue("--name db --pause 50000 /data pread:0:4096")),
        *local_volume(quiet),
        *tenant("batch", "backup", {"hostPath": {"path": str(noisy)}},
                on_cue("--name tar --threads 12 --file-size 131072 /data pread:0:131072")))
    for namespace in ("shop", "batch"):
        cluster.ready_pod(namespace)

    def wait_for_calls(count, **where):
        cluster.wait(lambda: (iolens.call("query", metric="fs.latency", where=where,
                                          window="total")["rows"][0]["count"] or 0) > count, where)
    disk.behave(2, mib_ms=200)
    (quiet / "go").touch()
    wait_for_calls(200, app="db")
    start = time.time()
    (noisy / "go").touch()
    wait_for_calls(800, app="tar")

    answer = iolens.call("why", where={"namespace": "shop", "persistentvolume": "pv-orders"},
                         start=start)
    print(iolens.run("why", "namespace=shop", f"--start=@{start}"))
    print(iolens.run("fs", "--by", "namespace,pod_name,persistentvolume"))
    disk.behave()
    said = json.dumps(answer, indent=1)
    culprit = answer["findings"][0]["neighbours"][0]
    assert (culprit["namespace"], culprit["pod_name"]) == ("batch", "backup"), said
    assert "read on persistent volume pv-orders" in said and "tar in pod batch/backup" in said, said
