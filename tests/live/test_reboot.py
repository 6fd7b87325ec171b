# SPDX-License-Identifier: MIT
"""The package under systemd, in a guest whose power is cut. The guest runs lib/power_cut.py."""
import json
import os
import sys

import pytest

from lib.disks import new_image
from lib.package import debian_package
from lib.place import REPO
from lib.system import run

GUEST_STOPPED_EARLY = 125


@pytest.mark.long
@pytest.mark.unsanitized
def test_after_a_power_cut_why_names_the_cause_and_counts_add_up(tmp_path):
    disk = new_image(tmp_path, 64)
    run("mkfs.ext4", "-q", disk)

    def boot(step, exit_code):
        done = run(REPO / "tests/guest/run", "--kernel", "6.1", "--boot", "systemd", "--disk", disk,
                   "--results", tmp_path, "--exec", sys.executable, "-m", "lib.power_cut", step,
                   cwd=REPO / "tests", env={**os.environ, "IOLENS_PACKAGE": str(debian_package())},
                   check=False, timeout=1800)
        assert done.returncode == exit_code, done.stdout + done.stderr
        return json.loads((tmp_path / f"{step}.json").read_text())

    before = boot("before", GUEST_STOPPED_EARLY)
    after = boot("after", 0)
    print(after["why"])

    assert f"read on {before['mount']}" in after["why"] and "waiting for the disk" in after["why"]
    # The FUSE filesystem that backs the disk has a finding of its own.
    [finding] = (finding for finding in after["findings"]
                 if (finding["mount"], finding["op"]) == (before["mount"], "read"))
    assert finding["cause"] == "disk"
    assert finding["waiters"][0]["app"] == "victim"
    older = sum(moment < before["cut"] - 60 for moment in before["fsyncs"])
    assert 0 < older <= after["survived"] <= len(before["fsyncs"])
    assert after["both_boots"] == after["survived"] + 1000
