# SPDX-License-Identifier: MIT
"""Paths and pids go only to a user whom /proc would have shown them."""
import ctypes
import json
import os

import pytest

from lib.blocked import Task
from lib.daemon import become, connected_as, set_dumpable
from lib.system import run, wait_for

ALICE, OTHER = 61011, 61012
CLONE_NEWUSER = 0x10000000
PR_SET_KEEPCAPS = 8
libc = ctypes.CDLL(None)


def with_ids(uids=(ALICE,) * 3, gids=(ALICE,) * 3):
    os.setresgid(*gids)
    os.setresuid(*uids)
    set_dumpable(True)


def undumpable():
    become(ALICE)
    set_dumpable(False)


def with_capabilities():
    assert libc.prctl(PR_SET_KEEPCAPS, 1, 0, 0, 0) == 0
    become(ALICE)


def in_her_own_namespace():
    become(ALICE)
    assert libc.unshare(CLONE_NEWUSER) == 0


PROCESSES = {
    "plain": (with_ids, True),
    "in her own namespace": (in_her_own_namespace, True),
    "setuid": (lambda: with_ids(uids=(ALICE, 0, 0)), False),
    "saved uid": (lambda: with_ids(uids=(ALICE, ALICE, OTHER)), False),
    "setgid": (lambda: with_ids(gids=(ALICE, OTHER, OTHER)), False),
    "saved gid": (lambda: with_ids(gids=(ALICE, ALICE, OTHER)), False),
    "another group": (lambda: become(ALICE, OTHER), False),
    "undumpable": (undumpable, False),
    "capable": (with_capabilities, False),
}


def proc_shows(pid):
    return not run("readlink", f"/proc/{pid}/cwd", check=False, user=ALICE, group=ALICE,
                   extra_groups=[]).returncode


@pytest.mark.guest
def test_a_user_sees_the_calls_of_just_the_processes_that_proc_shows(daemon, new_fs, cleanup):
    fs = new_fs(size_mib=32)
    daemon.wait_monitored(fs)

    def writer(name, change):
        def write():
            file = os.open(fs / name, os.O_WRONLY)
            change()
            os.write(file, b"x")

        (fs / name).touch(0o600)
        return cleanup(Task(write))

    tasks = {name: writer(name, change) for name, (change, _) in PROCESSES.items()}
    names = {task.name: name for name, task in tasks.items()}
    allowed = {name for name, (_, shown) in PROCESSES.items() if shown}
    alice = cleanup(connected_as(daemon, ALICE))

    def listed(client, method):
        calls = [call for call in client.call(method, where=fs.where)["calls"]
                 if call["app"] in names]
        return calls if {call["app"] for call in calls} == set(names) else None

    def check(method):
        as_root = wait_for(lambda: listed(daemon, method), f"every call to be {method}")
        assert {call["pid"] for call in as_root} == {task.pid for task in tasks.values()}
        calls = listed(alice, method)
        for field in "path", "pid":
            assert {names[call["app"]] for call in calls if call[field]} <= allowed
        assert {names[call["app"]] for call in calls if not call["redacted"]} == allowed

    with fs.frozen():
        for task in tasks.values():
            task.go()
        check("stuck")
        assert {name for name, task in tasks.items() if proc_shows(task.pid)} == allowed
    for task in tasks.values():
        task.finish()
    check("slow")
    daemon.settle()
    exported = json.dumps(alice.call("export", step=1, start=daemon.call("status")["time"] - 3))
    assert not any(str(fs / name) in exported for name in set(PROCESSES) - allowed)
