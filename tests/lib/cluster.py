# SPDX-License-Identifier: MIT
"""A Kubernetes cluster of one node, in a guest. `prepare` runs on the host, before the boot."""
import json
import os
import secrets
import shutil
import subprocess
from pathlib import Path

from guest import cache
from lib.containers import copy_with_libraries, image_file
from lib.place import BIN, PATIENCE
from lib.system import Resource, new_folder, run, wait_for

VERSION, KERNEL = "1.34", "6.12"
DEBIAN_PACKAGES = ["containerd", "containernetworking-plugins", "etcd-server", "iproute2"]
TOOLS_IMAGE = "localhost/tools:1"
NODE, NODE_ADDRESS = "guest", "10.0.0.1"
SERVER = "https://127.0.0.1:6443"
# Emulation stretches each step to minutes.
SLOW = 900


def debian_programs():
    """Installing these would start their services, so they are only unpacked."""
    return cache.cached("container-runtime", lambda folder: cache.fetch(
        {*DEBIAN_PACKAGES, *cache.missing_on_host(DEBIAN_PACKAGES)}, folder))


def kubernetes_programs():
    return cache.cached(f"kubernetes-{VERSION}", lambda folder: run(
        "micromamba", "create", "--yes", "--prefix", folder / "env", "--channel", "conda-forge",
        *(f"kubernetes-{part}={VERSION}" for part in ("server", "node", "client")),
        timeout=SLOW)) / "env/bin"


def veth_module():
    """The guests' kernels come without network drivers."""
    release = cache.release_of(cache.kernel(KERNEL))

    def fill(folder):
        cache.fetch([f"linux-image-{release}"], folder / "kernel")
        next(folder.rglob("veth.ko.xz")).rename(folder / "veth.ko.xz")
        shutil.rmtree(folder / "kernel")
    return cache.cached(f"veth-{release}", fill) / "veth.ko.xz"


def prepare(images):
    """Fetches the programs, and makes an image with `workload` that also serves as the sandbox."""
    debian_programs()
    kubernetes_programs()
    veth_module()
    work = new_folder()
    copy_with_libraries([BIN / "workload", "/bin/busybox"], work / "context/root")
    (work / "context/Containerfile").write_text(
        'FROM scratch\nCOPY root/ /\nCMD ["/bin/busybox", "sleep", "1d"]\n')
    buildah = ["buildah", "--root", work / "store", "--runroot", work / "run",
               "--storage-driver", "vfs"]
    run(*buildah, "build", "--isolation", "chroot", "--tag", TOOLS_IMAGE, work / "context")
    run(*buildah, "push", TOOLS_IMAGE, f"docker-archive:{images}/tools.tar:{TOOLS_IMAGE}")


class Cluster(Resource):
    """Only for guests: it uses the machine's own folders and network. Logs go to /results."""

    def __init__(self):
        super().__init__()
        self.folder, self.servers = new_folder(), {}
        debian = debian_programs()
        self.env = {**os.environ, "KUBECONFIG": str(self.folder / "kubeconfig"),
                    "PATH": f"{os.environ['PATH']}:{debian}/usr/bin:{kubernetes_programs()}"}
        with self.building():
            self._make_room()
            self._start_runtime(debian / "usr/lib/cni")
            self._start_control_plane()
            self._start_kubelet()

    def _start(self, name, *arguments):
        print(f"Starting {name}", flush=True)
        with open(Path(os.environ["IOLENS_RESULTS"], f"{name}.log"), "wb") as log:
            self.servers[name] = self.spawn(name, *map(str, arguments), env=self.env,
                                            stdin=subprocess.DEVNULL, stdout=log, stderr=log)

    def _write(self, name, value):
        (self.folder / name).write_text(value if isinstance(value, str) else json.dumps(value))
        return self.folder / name

    def _make_room(self):
        run("modprobe", "ext4")
        run("insmod", veth_module())
        # The guest's root is an overlay, which can bear no other.
        for path in ("/var/lib/containerd", "/var/lib/kubelet"):
            Path(path).mkdir(exist_ok=True)
            run("mount", "-t", "tmpfs", "-o", "mode=755", "node", path)
        run("mount", "--make-rshared", "/")
        run("/run/busybox", "ip", "address", "add", f"{NODE_ADDRESS}/32", "dev", "lo")
        Path("/etc/machine-id").write_text(secrets.token_hex(16))

    def _start_runtime(self, plugins):
        (self.folder / "cni").mkdir()
        self._write("cni/pods.conflist", {"cniVersion": "1.0.0", "name": "pods", "plugins": [
            {"type": "ptp", "ipam": {"type": "host-local", "subnet": "10.1.0.0/24",
                                     "routes": [{"dst": "0.0.0.0/0"}]}}]})
        self._start("containerd", "--config", self._write("containerd.toml", f"""version = 2
            [plugins."io.containerd.grpc.v1.cri"]
            sandbox_image = "{TOOLS_IMAGE}"
            cni = {{ bin_dir = "{plugins}", conf_dir = "{self.folder}/cni" }}"""))
        self.wait(Path("/run/containerd/containerd.sock").exists, "containerd")
        for name in ("iolens", "tools"):
            run("ctr", "--timeout=0", "--namespace=k8s.io", "images", "import", image_file(name),
                env=self.env, timeout=SLOW)

    def _start_control_plane(self):
        token, key = secrets.token_hex(16), self.folder / "accounts.key"
        run("openssl", "ecparam", "-genkey", "-name", "prime256v1", "-noout", "-out", key)
        self._write("kubeconfig", {
            "apiVersion": "v1", "kind": "Config", "current-context": "test",
            "clusters": [{"name": "test", "cluster": {
                "server": SERVER, "certificate-authority": f"{self.folder}/apiserver.crt"}}],
            "users": [{"name": "test", "user": {"token": token}}],
            "contexts": [{"name": "test", "context": {"cluster": "test", "user": "test"}}]})
        self._start("etcd", f"--data-dir={self.folder}/etcd", "--heartbeat-interval=1000",
                    "--election-timeout=10000")
        self._start("kube-apiserver", "--etcd-servers=http://127.0.0.1:2379",
                    "--bind-address=127.0.0.1", f"--advertise-address={NODE_ADDRESS}",
                    f"--cert-dir={self.folder}", "--service-cluster-ip-range=10.2.0.0/24",
                    f"--service-account-issuer={SERVER}", f"--service-account-key-file={key}",
                    f"--service-account-signing-key-file={key}", "--token-auth-file",
                    self._write("tokens", f"{token},admin,admin,system:masters\n"))
        self.wait(lambda: "Serving securely" in self.log("kube-apiserver")
                  and self.kubectl("get", "--raw=/readyz", check=False) == "ok", "the API server")
        own = [f"--kubeconfig={self.env['KUBECONFIG']}", "--leader-elect=false", "--secure-port=0"]
        self._start("kube-controller-manager", *own,
                    "--controllers=daemonset,serviceaccount,persistentvolume-binder")
        self._start("kube-scheduler", *own)

    def _start_kubelet(self):
        self._start("kubelet", "--kubeconfig", self.env["KUBECONFIG"], "--node-ip", NODE_ADDRESS,
                    "--config", self._write("kubelet.json", {
                        "apiVersion": "kubelet.config.k8s.io/v1beta1",
                        "kind": "KubeletConfiguration", "enableServer": False,
                        "authentication": {"webhook": {"enabled": False}},
                        "authorization": {"mode": "AlwaysAllow"},
                        "cgroupDriver": "cgroupfs", "resolvConf": "",
                        "makeIPTablesUtilChains": False, "localStorageCapacityIsolation": False,
                        "runtimeRequestTimeout": "15m"}))
        self.wait(lambda: " Ready " in self.kubectl("get", "nodes"), "the node")
        # The controller that would do this is left out, since it takes a slow node for a dead one.
        self.kubectl("taint", "node", NODE, "node.kubernetes.io/not-ready-", check=False)

    def log(self, name):
        return Path(os.environ["IOLENS_RESULTS"], f"{name}.log").read_text(errors="replace")

    def wait(self, condition, what):
        def holds():
            for name, server in self.servers.items():
                assert server.poll() is None, f"{name} has ended:\n{self.log(name)[-4000:]}"
            return condition()
        print(f"Waiting for {what}", flush=True)
        return wait_for(holds, what, timeout=SLOW)

    def kubectl(self, *arguments, **options):
        return run("kubectl", *arguments, env=self.env, timeout=PATIENCE * 3, **options).stdout

    def apply(self, *objects):
        self.kubectl("create", "--validate=false", "--filename=-",
                     input=json.dumps({"apiVersion": "v1", "kind": "List", "items": objects}))

    def ready_pod(self, namespace):
        """Waits for the namespace's one pod."""
        self.wait(lambda: self.kubectl("wait", "pod", "--all", "--namespace", namespace,
                                       "--for=condition=Ready", "--timeout=60s", check=False),
                  f"the pod in {namespace}")
        [pod] = json.loads(self.kubectl("get", "pods", "--namespace", namespace,
                                        "--output=json"))["items"]
        return pod
