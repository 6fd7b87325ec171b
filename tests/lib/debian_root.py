# SPDX-License-Identifier: MIT
"""A minimal installation of a Debian release, to run commands in as a new user of iolens would."""
import os
import tempfile
from pathlib import Path

from guest.cache import CACHE, cached
from lib.namespaces import private_mounts
from lib.system import Resource, run

SLOW_STEP_SECONDS = 1800
# The mounts end with their namespace, so none can be left behind or be removed with the root.
ENTER = """
root=$1
shift
mount --bind "$root" "$root"
while [ "$1" != -- ]; do
    mkdir -p "$root$2"
    mount --rbind "$1" "$root$2"
    shift 2
done
shift
exec chroot "$root" "$@"
"""


def mirror():
    """Where this machine gets its own Debian packages."""
    sites = run("apt-get", "indextargets", "--format", "$(REPO_URI)", "Label: Debian",
                "Identifier: Packages").stdout.split()
    assert sites, "apt knows no Debian mirror: run apt-get update"
    return sites[0]


def pristine(release):
    with private_mounts():
        return cached(f"debian-{release}", lambda root: run(
            "debootstrap", "--variant=minbase", release, root, mirror(), timeout=SLOW_STEP_SECONDS))


class DebianRoot(Resource):
    """A copy of the cached root, at `path`, which is removed on close."""

    def __init__(self, release):
        super().__init__()
        original = pristine(release)
        self.path = Path(self.enter_context(tempfile.TemporaryDirectory(dir=CACHE)), "root")
        with self.building():
            run("cp", "--archive", "--reflink=auto", original, self.path)
            # apt in there must reach the mirror the way that this machine does.
            run("cp", "--dereference", "/etc/resolv.conf", "/etc/hosts", self.path / "etc")

    def run(self, *command, mounts=()):
        """`mounts` maps folders of this machine to where the command sees them."""
        shared = {"/proc": "/proc", "/sys": "/sys", "/dev": "/dev", **dict(mounts)}
        proxies = {name: value for name, value in os.environ.items()
                   if name.lower().endswith("_proxy")}
        with private_mounts():
            return run("unshare", "--mount", "sh", "-ec", ENTER, "enter", self.path,
                       *(word for pair in shared.items() for word in pair), "--", *command,
                       env={"PATH": "/usr/sbin:/usr/bin:/sbin:/bin", **proxies},
                       timeout=SLOW_STEP_SECONDS)
