# SPDX-License-Identifier: MIT
"""The verifier refuses one program: the daemon starts, the rest is exact, and the hole is named."""
import json
import os

import pytest

from lib import bpf
from lib.daemon import run_program
from lib.disks import FuseDisk
from lib.place import BIN
from lib.system import wait_for
from lib.workload import Workload, run_workload

# The sanitizers' own library must be the first to be loaded.
pytestmark = pytest.mark.unsanitized

ESSENTIAL = {"iolens_census", "iolens_retire"}
ON_EVERY_CALL = {"iolens_enter", "iolens_enter_ol", "iolens_exit", "perf_enter", "perf_exit"}
OF_THE_CORE = ["iolens_switch", "iolens_stuck", "iolens_charge", "iolens_waits", "iolens_contend",
               "iolens_mkdir"]


def refusing(program):
    return {"LD_PRELOAD": str(BIN / "librefuse.so"), "REFUSED_PROGRAM": program}


def check_without(program, daemon, fs, cgroup):
    times_calls = program not in ON_EVERY_CALL
    if times_calls:
        daemon.wait_monitored(fs)
    own = cgroup.child(program)
    work = run_workload(fs.new_folder(), "pwrite:5:4096", "fsync:7", "pread:11", cgroup=own)
    daemon.settle()
    if times_calls:
        assert daemon.calls(app=work.name, cgroup=own.path) == {"write": 5, "fsync": 7, "read": 11}
    else:
        assert daemon.row("cpu.usage", where={"app": work.name})["sum"] > 0
    words = f"the kernel refused the program {program}"
    status = " ".join(daemon.iolens("status").stdout.split())
    assert words in status
    assert "invalid func unknown#9999" in status and "install the kernel's updates" in status
    assert words in json.dumps(daemon.call("why", where=fs.where)["unmeasured"])


@pytest.mark.parametrize("program", [*OF_THE_CORE, "mark_unlink", "iolens_audit", "iolens_exit"])
def test_a_refused_program_costs_only_its_feature(start_daemon, shared_fs, cgroup, program):
    check_without(program, start_daemon(env=refusing(program)), shared_fs(), cgroup)


@pytest.mark.long
def test_every_program_is_refused_in_turn(start_daemon, shared_fs, cgroup):
    for kind in ("ext4", "xfs"):
        shared_fs(kind)
    with start_daemon() as whole:
        programs = bpf.attached_program_names(whole.pid) - ESSENTIAL
    assert len(programs) > 20
    for program in sorted(programs):
        with start_daemon(env=refusing(program)) as daemon:
            check_without(program, daemon, shared_fs("xfs" if "xfs" in program else "ext4"), cgroup)


@pytest.mark.guest_only
@pytest.mark.parametrize("hooks, program", [("fentry", "enter_fsync_0"), ("kprobe", "probe_fsync")])
def test_a_refused_function_hook_costs_one_operation(start_daemon, shared_fs, hooks, program):
    fs = shared_fs()
    daemon = start_daemon(hooks=hooks, env=refusing(program),
                          config="[filesystems]\nxfs = off\nbtrfs = off\nfuse = off\nnfs = off\n")
    daemon.wait_monitored(fs)
    work = run_workload(fs.new_folder(), "pwrite:5:4096", "fsync:7", "pread:11")
    daemon.settle()
    assert daemon.calls(app=work.name) == {"write": 5, "read": 11}
    words = f"the kernel refused the program {program}"
    assert words in str(daemon.refusal("query", metric="fs.latency",
                                       where={**fs.where, "op": "fsync"}))
    assert words in json.dumps(daemon.call("why", where=fs.where)["unmeasured"])


def test_without_the_switch_hook_a_wait_is_not_called_cpu(start_daemon, new_fs, cleanup):
    daemon = start_daemon(env=refusing("iolens_switch"))
    fs = new_fs(disk=cleanup(FuseDisk()))
    daemon.wait_monitored(fs)
    with Workload(fs.new_folder(), "pread:1", direct=True) as reader:
        fs.disk.hold()
        try:
            reader.go()
            wait_for(lambda: daemon.call("stuck", where={"app": reader.name})["calls"], "the hang")
        finally:
            fs.disk.release()
        reader.finish()
    daemon.settle()
    assert list(daemon.table("fs.time", "sum", "cause", where={"app": reader.name})) == ["other"]
    [slow] = daemon.call("slow", where={"app": reader.name})["calls"]
    assert slow["causes"]["other"] == slow["duration"]


def test_an_essential_program_ends_the_daemon_with_the_verifiers_words(folder):
    done = run_program("iolensd", "--socket", folder / "socket", "--config", os.devnull,
                       env=refusing("iolens_census"), check=False)
    assert done.returncode == 1
    assert 'refused the program iolens_census ("invalid func unknown#9999")' in done.stderr
