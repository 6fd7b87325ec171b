# SPDX-License-Identifier: MIT
"""The Debian package and a source install, both from one build of a fresh clone.

Run as a module, it prints the package's path. IOLENS_PACKAGE names a package to test instead.
With `--released` it prints that of the first release, which it builds from the history.
"""
import fcntl
import functools
import os
import shutil
import sys
import tempfile
from pathlib import Path

from lib.place import BIN, PATIENCE, REPO
from lib.system import run

KEPT = BIN.parent / "packaged"
PREFIX = "/opt/io lens"
BUILD_SECONDS = 1800
RELEASED_COMMIT = "7cf790f"


def _build(clone, products):
    package = run(clone / "packaging/deb", timeout=BUILD_SECONDS).stdout.strip()
    shutil.rmtree(products, ignore_errors=True)
    products.mkdir()
    shutil.copy(package, products)
    run("cmake", "--install", clone / "build-deb/work/objects", "--prefix", PREFIX,
        env={**os.environ, "DESTDIR": str(products / "destdir")})


@functools.cache
def products():
    """A folder with the package and `destdir`, kept until a file changes. The clone is gone."""
    with open(BIN.parent / "packaged.lock", "w") as lock, tempfile.TemporaryDirectory() as top:
        fcntl.flock(lock, fcntl.LOCK_EX)
        # A commit of the working tree, so that changes are tested before they are committed.
        origin, clone = Path(top, "origin"), Path(top, "clone")
        git = ["git", "--git-dir", origin, "--work-tree", REPO, "-c", "commit.gpgSign=false",
               "-c", "user.name=test", "-c", "user.email=test@localhost"]
        run("git", "init", "--bare", origin)
        run(*git, "add", "--all", cwd=REPO)
        tree, stamp = run(*git, "write-tree").stdout, KEPT / "tree"
        if not stamp.exists() or stamp.read_text() != tree:
            run(*git, "commit", "--no-verify", "--message", "The working tree")
            run("git", "clone", origin, clone)
            _build(clone, KEPT)
            stamp.write_text(tree)
    run("chown", "-R", f"--reference={REPO}", KEPT)
    return KEPT


def debian_package():
    return Path(os.environ.get("IOLENS_PACKAGE") or next(products().glob("*.deb"))).resolve()


def released_package():
    kept = BIN.parent / "released.deb"
    if not kept.exists():
        with tempfile.TemporaryDirectory() as clone:
            run("git", "-c", "safe.directory=*", "clone", "--no-checkout", REPO, clone)
            run("git", "checkout", RELEASED_COMMIT, cwd=clone)
            shutil.copy(run(f"{clone}/packaging/deb", timeout=BUILD_SECONDS).stdout.strip(), kept)
    return kept


def install_package(package=None, answers=""):
    """Only for guests. Returns what dpkg asked or warned of."""
    # What the host has, to keep services from starting and to index man pages, would be in the way.
    for path in ("/usr/sbin/policy-rc.d", "/var/lib/man-db/auto-update"):
        Path(path).unlink(missing_ok=True)
    return run("dpkg", "--install", package or debian_package(), input=answers,
               timeout=PATIENCE * 2).stderr


if __name__ == "__main__":
    print(released_package() if "--released" in sys.argv else debian_package())
