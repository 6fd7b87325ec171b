# SPDX-License-Identifier: MIT
"""The image is built here, and a guest runs it with the tests in tests/containers."""
import os
import shutil

import pytest

from lib import cluster
from lib.containers import build_image, pod_template
from lib.dashboards import unpacked
from lib.place import BIN, REPO
from lib.system import run

pytestmark = pytest.mark.unsanitized


@pytest.fixture(scope="module")
def images(tmp_path_factory):
    folder = tmp_path_factory.mktemp("images")
    build_image(folder)
    return folder


def run_in_guest(name, *options, **environment):
    """Not with -s: what the tests leave running would hold the output open, and the guest up."""
    done = run(REPO / "tests/guest/run", *options, REPO / "tests/containers" / name, "-xv", "-rA",
               env={**os.environ, **{key: str(value) for key, value in environment.items()}},
               check=False, timeout=3600)
    print(done.stdout, done.stderr)
    assert done.returncode == 0


def test_the_manifest_names_this_versions_image(images):
    version = run(BIN / "iolensd", "--version").stdout.split()[-1]
    names = {container["image"] for container in pod_template()["spec"]["containers"]}
    assert names == {f"localhost/iolens:{version}"}
    assert names.pop() in run("tar", "-xOf", images / "iolens.tar", "manifest.json").stdout
    assert (images / "iolens.tar").stat().st_size < 30 << 20


@pytest.mark.long
def test_under_podman(images):
    unpacked("prometheus", "usr/bin/prometheus")
    run_in_guest("test_podman.py", "--systemd", IOLENS_IMAGES=images)


class TestUnderKubernetes:
    """conda-forge has its programs, so this applies only where micromamba is installed."""
    __test__ = bool(shutil.which("micromamba"))

    @pytest.mark.long
    def test_on_a_cluster_of_one_node(self, images):
        cluster.prepare(images)
        run_in_guest("test_kubernetes.py", "--kernel", cluster.KERNEL, "--memory", "6G",
                     IOLENS_IMAGES=images)
