# SPDX-License-Identifier: MIT
"""The image and the manifest, and what a test expects of them under any runtime."""
import os
import re
import shutil
from pathlib import Path

import yaml

from lib.place import BIN, PATIENCE, REPO
from lib.system import run

MANIFEST = REPO / "packaging/container/daemonset.yaml"
CAPABILITIES = {"IPC_LOCK": 14, "SYS_ADMIN": 21, "SYSLOG": 34, "PERFMON": 38, "BPF": 39}


def pod_template():
    [daemonset] = (document for document in yaml.safe_load_all(MANIFEST.read_text())
                   if document["kind"] == "DaemonSet")
    return daemonset["spec"]["template"]


def build_image(folder):
    run(REPO / "packaging/image", folder / "iolens.tar", BIN, timeout=PATIENCE * 5)


def image_file(name):
    """In a guest: one that the host has made for it."""
    return Path(os.environ["IOLENS_IMAGES"], f"{name}.tar")


def copy_with_libraries(programs, root):
    (root / "bin").mkdir(parents=True)
    for program in programs:
        shutil.copy(program, root / "bin")
        for word in run("ldd", program, check=False).stdout.split():
            if word.startswith("/"):
                run("install", "-D", word, f"{root}{word}")
    return root


def assert_has_the_manifests_privileges(container, pid):
    """By the kernel's account of the container's first process."""
    status = dict(re.findall(r"^(\w+):\t(\S+)", Path(f"/proc/{pid}/status").read_text(), re.M))
    context = container["securityContext"]
    granted = sum(1 << CAPABILITIES[name] for name in context["capabilities"].get("add", []))
    assert [int(status[name], 16) for name in ("CapEff", "CapPrm", "CapBnd")] == [granted] * 3
    assert (status["Uid"], status["Gid"]) == (str(context["runAsUser"]), "65532")
    assert status["Seccomp"] == "2" and (granted or status["NoNewPrivs"] == "1")
    assert os.statvfs(f"/proc/{pid}/root").f_flag & os.ST_RDONLY
    assert os.readlink(f"/proc/{pid}/ns/net") != os.readlink("/proc/self/ns/net")
