# SPDX-License-Identifier: MIT
"""Units, containers, processes, files and disks, named as people name them."""
import json
import os
import re
import secrets

import pytest
from lib.cgroups import Cgroup
from lib.daemon import connected_as
from lib.disks import SlowDisk
from lib.filesystems import mount_new
from lib.relay import Relay
from lib.system import new_folder, run, unique, wait_for
from lib.terminal import read_table
from lib.workload import Workload, run_workload

HOUR = ("--window", "1h")
STRANGER = 61003


@pytest.fixture(scope="module")
def fs(daemon):
    """`fs.readers` made 3 and 5 slow reads, each of a file in a folder of `fs.folders`."""
    with SlowDisk() as disk, mount_new("ext4", disk=disk) as mount:
        daemon.wait_monitored(mount)
        mount.folders, mount.readers = [mount / "db", mount / "db2"], []
        for folder, count in zip(mount.folders, (3, 5)):
            folder.mkdir()
            with Workload(folder, f"pread:{count}", direct=True) as reader:
                disk.set_delay(20)
                reader.finish()
                disk.set_delay(0)
            mount.readers.append(reader)
        daemon.settle()
        yield mount


def fsyncs(daemon, fs, *filters):
    return int(daemon.iolens("get", "fs.latency", "count", fs, "op=fsync", *filters, *HOUR).stdout)


def slow_reads(daemon, *words, **options):
    shown = daemon.iolens("slow", "op=read", "--json", *words, *HOUR, **options).stdout
    return len(json.loads(shown)["calls"])


def test_a_unit_needs_no_suffix(daemon, fs, cleanup):
    name = unique("pg")
    # A unit is the outermost cgroup that is no slice.
    for unit, count in (name, 3), (f"{name}@15-main", 5), (f"{name}x", 7):
        run_workload(fs.new_folder(), f"fsync:{count}", cgroup=cleanup(Cgroup(f"/{unit}.service")))
    daemon.settle()
    assert fsyncs(daemon, fs, f"unit={name}") == 8
    assert fsyncs(daemon, fs, f"unit={name}.service") == 3
    assert fsyncs(daemon, fs, f"unit={name}@15-main") == 5
    assert fsyncs(daemon, fs, f"unit={name}*", f"unit!={name}") == 7
    assert "unseen" not in daemon.call("why", where={"unit": name})
    [unseen] = daemon.call("why", where={"unit": f"{name}@15.service"})["unseen"]
    assert f"{name}@15-main.service" in unseen["similar"]


def test_an_id_may_be_its_beginning_and_a_name_may_not(daemon, fs, cgroup):
    container, name = secrets.token_hex(32), secrets.token_hex(4)
    pod = f"{secrets.token_hex(4)}-0000-4000-8000-000000000000"
    for path, count in ((f"pod{pod}/docker-{container}.scope", 3), (f"lxc.payload.{name}", 5),
                        (f"lxc.payload.{name}2", 7)):
        run_workload(fs.new_folder(), f"fsync:{count}", cgroup=cgroup.child(path))
    daemon.settle()
    for typed in container[:6], container[:12], container, f"containerd://{container}":
        assert fsyncs(daemon, fs, f"container={typed}") == 3
    assert fsyncs(daemon, fs, f"pod={pod[:10]}") == 3
    assert fsyncs(daemon, fs, f"container={name}") == 5


def test_a_name_that_was_never_seen_is_no_all_clear(daemon, fs, cleanup):
    meant = fs.readers[0].name
    typo = f"app={meant.capitalize()}"
    told = f"{typo} was never seen; did you mean app={meant}"
    why = daemon.iolens("why", fs, typo).stdout
    assert told in why and "Nothing is wrong" not in why
    for words in ([], ["fs"], ["slow"], ["stuck"], ["waits"], ["why", "--csv"],
                  ["hist", "fs.latency"], ["get", "fs.latency", "count"], ["diff", "--window=2s"]):
        assert daemon.iolens(*words, fs, typo).stderr.count(told) == 1, words
        assert "never seen" not in daemon.iolens(*words, fs, f"app={meant}").stderr
    calm = cleanup(Relay(daemon, query=lambda result: result.update(lost=0, unattributed=0)))
    for words in ["fs.latency", "p99"], ["--findings"]:
        first_line = calm.iolens("check", *words, fs, typo, "-t", "30").stdout.splitlines()[0]
        assert first_line.startswith("IOLENS OK") and told in first_line
    either = daemon.iolens("why", fs, typo, f"app={meant}", *HOUR).stdout
    assert told in either and "Nothing can be said" not in either


def test_a_capture_has_seen_what_the_daemon_had(daemon, fs, cgroup, folder):
    name = run_workload(fs.new_folder(), "pwrite:3:1", cgroup=cgroup).name
    daemon.settle()
    daemon.iolens("save", folder / "capture")
    for who in f"app={name}", f"cgroup={cgroup.path}":
        words = ("--from", folder / "capture", "fs", fs)
        assert "never seen" not in daemon.iolens(*words, who).stderr
        assert f"never seen; did you mean {who}" in daemon.iolens(*words, who + "x").stderr


def test_slow_picks_a_process_a_file_or_a_folder(daemon, fs, cleanup):
    (db, db2), (first, second) = fs.folders, fs.readers
    assert slow_reads(daemon, f"pid={first.pid}") == 3
    assert slow_reads(daemon, f"pid={first.pid}", f"pid={second.pid}", "--redact") == 8
    assert slow_reads(daemon, fs, f"pid!={first.pid}") == 5
    assert slow_reads(daemon, f"file={db2}/data.0") == 5
    assert slow_reads(daemon, f"file={db2}") == 0
    assert slow_reads(daemon, f"dir={db}/") == 3
    assert slow_reads(daemon, f"dir={fs}", f"dir!={db}") == 5
    assert slow_reads(daemon, f"file={fs}/*.0") == 8
    assert slow_reads(daemon, "file=data.0", cwd=db) == 3

    link, bound = new_folder() / "link", new_folder()
    link.symlink_to(db)
    assert slow_reads(daemon, f"dir={link}") == 3
    run("mount", "--bind", db2, bound)
    try:
        wait_for(lambda: daemon.filesystem(bound), "the bind mount")
        assert slow_reads(daemon, f"file={bound}/data.0") == 5
    finally:
        run("umount", bound)


def test_a_filter_tells_a_stranger_nothing(daemon, fs):
    with connected_as(daemon, STRANGER) as stranger:
        def ask(**filters):
            filters["where"] = {**fs.where, "op": "read", **filters.get("where", {})}
            answer = stranger.call("slow", window=3600, **filters)
            return len(answer["calls"]), answer["undecided"]

        for right, wrong in (({"pid": fs.readers[0].pid}, {"pid": 1}),
                             ({"dir": str(fs.folders[0])}, {"dir": "/absent"}),
                             ({"file": "*/data.0"}, {"file": "*/absent"})):
            assert ask(where=right) == ask(where=wrong) == (0, 8)
            assert ask(**{"not": right}) == ask(**{"not": wrong}) == (8, 0)


def test_stuck_takes_the_same_filters(daemon, fs):
    folder = fs.new_folder()
    with Workload(folder, "pread:1", direct=True) as reader:
        fs.disk.hold()
        try:
            reader.go()
            wait_for(lambda: daemon.call("stuck", where={"pid": reader.pid})["count"] == 1)
            [row] = read_table(daemon.iolens("stuck", f"dir={folder}").stdout, "SINCE")
            assert row["PID"] == str(reader.pid)
            assert daemon.call("stuck", where={"file": f"{folder}/other"})["calls"] == []
        finally:
            fs.disk.release()
        reader.finish()


def test_a_path_that_means_its_filesystem_says_so(daemon, fs):
    file = fs.folders[0] / "data.0"
    told = f"{file} stands for its whole filesystem, {fs}."
    for command in "slow", "stuck", "why", "fs", "overview":
        assert daemon.iolens(command, file).stdout.count(told) == 1, command
        assert "stands for" not in daemon.iolens(command, fs).stdout
    shown = daemon.iolens("slow", file).stdout
    assert shown.startswith(f"Slow calls with mount={fs},") and "use file= or dir=" in shown


def test_a_device_is_that_disk_or_its_filesystem(daemon, fs, folder):
    name, device = fs.disk.name, f"/dev/{fs.disk.name}"
    os.symlink(device, folder / "by-id")
    daemon.iolens("save", folder / "capture")
    for words in ([device], [folder / "by-id"], [f"disk={device}"],
                  [device, "--from", folder / "capture"]):
        shown = daemon.iolens("block", *words, *HOUR).stdout
        assert f"Disk requests with disk={name}," in shown
        assert {row["DISK"] for row in read_table(shown, "DISK")} == {name}
    assert re.match(f"Filesystem calls with mount={fs},", daemon.iolens("fs", device).stdout)
    overview = daemon.iolens(device, *HOUR).stdout
    assert [row["MOUNT"] for row in read_table(overview, "MOUNT")] == [str(fs)]
    assert [row["DISK"] for row in read_table(overview, "DISK")] == [name]
    assert "not both" in daemon.iolens("block", device, "/", check=False).stderr


def test_since_until_and_p95(daemon, fs):
    words = ("get", "fs.latency", "p95", fs, "op=read", f"app={fs.readers[0].name}")
    row = daemon.row("fs.latency", where={**fs.where, "op": "read", "app": fs.readers[0].name},
                     window=3600)
    assert row["p90"] <= row["p95"] <= row["p99"]
    assert daemon.iolens(*words, "--since", "1 hour ago", "--until=now").stdout == f"{row['p95']}\n"
    assert "P95" in daemon.iolens("query", "fs.latency", "--sort", "p95").stdout
