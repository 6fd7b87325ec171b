# SPDX-License-Identifier: MIT
"""The daemon follows mounts, and a filesystem's figures are its own."""
import os
import subprocess

import pytest

from lib.filesystems import Mount, devnum
from lib.mount_calls import BIND, mount_by_new_api, mount_by_old_api, unmount
from lib.namespaces import private_mounts
from lib.system import Resource, new_folder, run, wait_for
from lib.workload import run_workload

pytestmark = pytest.mark.guest


@pytest.fixture
def tracing(hooked, shared_fs):
    """Each hook method's daemon, with ext4 already hooked."""
    hooked.wait_monitored(shared_fs("ext4"))
    return hooked


@pytest.fixture
def fs(new_fs, tracing):
    return new_fs("ext4", size_mib=16)


def write_times(path, count):
    with open(path, "wb", buffering=0) as file:
        for _ in range(count):
            file.write(b"x")


def entry_by_fsid(daemon, fsid):
    return next(entry for entry in daemon.call("mounts")["filesystems"] if entry["fsid"] == fsid)


@pytest.mark.parametrize("mount", [mount_by_old_api, mount_by_new_api])
@pytest.mark.every_kernel
def test_first_call_after_a_mount_is_counted_under_it(tracing, fs, mount):
    fs.unmount()
    path = new_folder()
    with tracing.connect() as listener:
        listener.call("subscribe", topic="mounts")
        # The count must not depend on the daemon hearing of the mount first.
        with tracing.stopped():
            mount(fs.source, path, "ext4")
            fs.callback(unmount, path)
            write_times(path / "file", 3)
        while (event := listener.notification()["result"])["mount"] != str(path):
            pass
    assert (event["event"], event["fstype"], event["device"]) == ("mount", "ext4", fs.source)
    tracing.settle()
    assert tracing.calls(["fsid", "devnum"], mount=path, op="write") == {
        (event["fsid"], devnum(fs.source)): 3}
    assert tracing.calls(mount=path, op="open") == {"open": 1}
    assert tracing.call("status")["mount_events"] != "poll"


def test_history_outlives_a_mount_and_each_one_keeps_its_own(tracing, fs):
    first = tracing.wait_monitored(fs)["fsid"]
    write_times(fs / "file", 13)
    fs.unmount()
    wait_for(lambda: not entry_by_fsid(tracing, first)["mounted"], "the unmount to show")
    tracing.settle()
    assert entry_by_fsid(tracing, first)["unmounted_at"]
    assert tracing.calls(**fs.where, op="write") == {"write": 13}

    # The daemon sees none of these in between, and the device number is the same.
    fs.mount()
    second = tracing.wait_monitored(fs)["fsid"]
    with tracing.stopped():
        write_times(fs / "file", 5)
        fs.remount()
        write_times(fs / "file", 7)
    tracing.settle()
    third = tracing.wait_monitored(fs)["fsid"]
    assert tracing.calls("fsid", **fs.where, op="write") == {first: 13, second: 5, third: 7}
    assert tracing.table("fs.latency", "count", "fsid", where={**fs.where, "op": "write"},
                         window="total") == {third: 7}


def test_bind_mounts_are_one_filesystem(tracing, fs):
    inside, alias = fs.new_folder(), new_folder()
    mount_by_old_api(inside, alias, flags=BIND)
    fs.callback(unmount, alias)
    write_times(alias / "a", 3)
    write_times(fs / "b", 5)
    tracing.settle()
    assert sorted(tracing.wait_monitored(alias)["mount_points"]) == sorted([str(fs), str(alias)])
    assert tracing.calls("mount", mount=alias, op="write") == {str(fs): 8}


def test_a_path_picks_the_filesystem_on_top(daemon, shared_fs, new_fs):
    daemon.wait_monitored(shared_fs("ext4"))
    older, path = new_fs(size_mib=16), new_folder()
    beneath = new_fs(size_mib=16, path=path)
    write_times(beneath / "file", 3)
    mount_by_old_api(older, path, flags=BIND)
    try:
        write_times(path / "file", 5)
        daemon.settle()
        assert daemon.calls("mount", mount=path, op="write") == {str(older): 5}
    finally:
        unmount(path)


def test_mount_in_another_namespace_is_counted_and_named(tracing, fs):
    fs.unmount()
    path = new_folder()
    script = 'mount "$0" "$1" && echo mounted && read _ && printf 1234567 >"$1/file" && cat'
    with Resource() as container:
        with private_mounts():
            process = container.spawn("sh", "-c", script, fs.source, path,
                                      stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0)
        assert process.stdout.readline() == b"mounted\n"
        # Nothing has touched it yet, and the host's mountinfo has not changed.
        [entry] = wait_for(lambda: [entry for entry in tracing.call("mounts")["filesystems"]
                                    if entry["mounted"] and entry["container"]
                                    and entry["device"] == fs.source], "the mount to show")
        assert str(path) in entry["mount"] and entry["mount"] != str(path)
        process.communicate(b"\n")
    tracing.settle()
    assert tracing.table("fs.bytes", "sum", "op", where={"fsid": entry["fsid"]}) == {"write": 7}
    wait_for(lambda: not entry_by_fsid(tracing, entry["fsid"])["mounted"], "the unmount to show")


def test_btrfs_subvolumes_are_one_filesystem(daemon, shared_fs, cleanup):
    fs = shared_fs("btrfs")
    daemon.wait_monitored(fs)
    volume = fs.new_folder() / "volume"
    run("btrfs", "subvolume", "create", volume)
    mount = cleanup(Mount("btrfs", fs.source, options=f"subvol={volume.relative_to(fs)}")).mount()
    work = run_workload(mount, "pwrite:19")
    daemon.settle()
    assert daemon.calls("mount", **mount.where, app=work.name) == {str(fs): 19}


def test_mount_point_may_hold_any_bytes(daemon, shared_fs, new_fs):
    daemon.wait_monitored(shared_fs("ext4"))
    parent = new_folder()
    path = parent / os.fsdecode(b"a b\t\n\\#\x1b[31m\xff")
    path.mkdir()
    work = run_workload(new_fs("ext4", size_mib=16, path=path), "pwrite:3")
    daemon.settle()
    assert daemon.calls("mount", app=work.name) == {f"{parent}/a b\t\n\\#\x1b[31m\\xff": 3}


def test_unmonitored_and_mistyped_mounts_are_refused_with_the_cause(daemon, new_fs):
    memory = new_fs("tmpfs")
    entry = wait_for(lambda: daemon.filesystem(memory), "the mount to show")
    assert not entry["monitored"] and "type of filesystem" in entry["reason"]
    refusal = daemon.refusal("query", metric="fs.latency", where=memory.where)
    assert refusal.kind == "not_measured" and entry["reason"] in refusal.message
    refusal = daemon.refusal("query", metric="fs.latency", where={"mount": "/no/such/mount"})
    assert refusal.kind == "not_mounted" and "/no/such/mount" in refusal.message
