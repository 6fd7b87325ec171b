# SPDX-License-Identifier: MIT
"""`packaging/try`, on a machine that has nothing but a minimal Debian."""
import re

import pytest

from lib.debian_root import DebianRoot
from lib.place import REPO
from lib.system import run
from lib.terminal import read_table
from lib.workload import Workload

pytestmark = [pytest.mark.long, pytest.mark.unsanitized]


def copy_sources(destination):
    """The working tree, without what has been built in it."""
    destination.mkdir()
    names = run("git", "-c", f"safe.directory={REPO}", "ls-files", "-z", "--cached", "--others",
                "--exclude-standard", cwd=REPO).stdout.split("\0")
    run("cp", "--parents", *(name for name in names if (REPO / name).is_file()), destination,
        cwd=REPO)


def test_it_shows_live_figures_on_debian_13(new_fs, cleanup):
    debian, fs = cleanup(DebianRoot("trixie")), new_fs("ext4")
    assert (debian.path / "etc/debian_version").read_text().startswith("13.")
    copy_sources(debian.path / "iolens")
    # It reads a hundred times a second, until it is closed.
    cleanup(Workload(fs.new_folder(), "pread:0:4096", pause=10_000)).go()

    shown = debian.run("/iolens/packaging/try", mounts={fs.path: "/data"}).stdout
    [row] = (row for row in read_table(shown, "MOUNT") if row["MOUNT"] == "/data")
    assert row["TYPE"] == "ext4" and 0 < float(row["CALLS"].removesuffix("/s")) < 110, shown
    assert row["READ"].endswith("KiB/s") and re.fullmatch(r"[\d.]+[num]s", row["READ_P99"]), shown
    assert fs.disk.name in [row["DISK"] for row in read_table(shown, "DISK")], shown
