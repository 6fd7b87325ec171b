# SPDX-License-Identifier: MIT
"""From the package of 1.0.0 to this one, under systemd."""
import json
from pathlib import Path

import pytest
from lib.package import install_package, released_package
from lib.place import PATIENCE
from lib.system import run, wait_for
from lib.workload import run_workload

pytestmark = [pytest.mark.guest_only(boot="systemd"), pytest.mark.long]

CONFIG = Path("/etc/iolens/iolens.conf")
SETTINGS = "[dcache]\nenabled = on\n[slow]\nfsync = 25ms\n[apps]\nworkers = work*\n"


def ask(*words):
    return json.loads(run("/usr/bin/iolens", "--timeout", PATIENCE, *words, "--json").stdout)


def test_an_edited_config_is_kept_and_the_recorder_starts(new_fs, request):
    run("userdel", "iolens-record", check=False)
    request.addfinalizer(lambda: run("dpkg", "--purge", "iolens", timeout=PATIENCE * 2))
    install_package(released_package())
    assert ask("status")["version"] == "1.0.0"
    CONFIG.write_text(SETTINGS)

    assert "Modified (by you or by a script)" in install_package(answers="\n")
    status = ask("status")
    assert CONFIG.read_text() == SETTINGS and status["version"] != "1.0.0"
    states = {entry["name"]: entry["state"] for entry in status["collectors"]}
    assert (states["dcache"], states["waits"], states["pagecache"]) == ("on", "on", "off")
    wait_for(lambda: [entry for entry in ask("status")["recorders"] if entry["bytes"]],
             "the recorder")
    assert run("systemctl", "is-enabled", "iolens.service").stdout == "enabled\n"

    fs = new_fs(size_mib=16)
    wait_for(lambda: any(entry["mount"] == str(fs) and entry["monitored"]
                         for entry in ask("mounts")["filesystems"]), f"{fs} to be monitored")
    run_workload(fs.new_folder(), "pwrite:5:4096", "fsync:37")
    wait_for(lambda: ask("query", "fs.latency", f"mount={fs}", "app=workers", "op=fsync",
                         "--window", "total")["rows"][0]["count"] == 37, "the calls of `workers`")
