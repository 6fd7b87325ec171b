# SPDX-License-Identifier: MIT
"""Folders and cgroups laid out as the kubelet does it, with no kubelet."""
import types
import uuid

from lib.filesystems import Mount
from lib.system import Resource, new_folder, unique


class KubeletTree(Resource):
    """`logs` stands for /var/log/pods, and `root` for /var/lib/kubelet."""

    def __init__(self, cgroup):
        super().__init__()
        self.cgroup, self.logs, self.root = cgroup, new_folder(), new_folder()

    def add_pod(self, namespace, name, driver="systemd", static=False):
        """Its `cgroup` is that of one of its containers."""
        uid = uuid.uuid4().hex if static else str(uuid.uuid4())
        container = uuid.uuid4().hex * 2
        logs = self.logs / f"{namespace}_{name}_{uid}"
        logs.mkdir()
        path = (f"kubepods/burstable/pod{uid}/{container}" if driver == "cgroupfs" else
                f"kubepods.slice/kubepods-pod{uid.replace('-', '_')}.slice/"
                f"cri-containerd-{container}.scope")
        return types.SimpleNamespace(uid=uid, logs=logs, cgroup=self.cgroup.child(path),
                                     namespace=namespace, name=name)

    def mount(self, source, pod, plugin="csi", name=None):
        """Gives a pod a folder as a volume, and returns the volume's name."""
        name = name or unique("pvc-")
        path = self.root / f"pods/{pod.uid}/volumes/kubernetes.io~{plugin}/{name}"
        path = path / "mount" if plugin == "csi" else path
        path.mkdir(parents=True)
        self.enter_context(Mount("none", source, path, "bind").mount())
        return name
