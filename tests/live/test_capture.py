# SPDX-License-Identifier: MIT
"""A capture of the real daemon answers as the daemon did."""
import os
import time
import types

import pytest

from lib.daemon import Daemon, run_program
from lib.disks import SlowDisk
from lib.filesystems import mount_new
from lib.recordings import Replay, records, series, unpacked
from lib.replies import stall
from lib.system import Resource
from lib.workload import run_workload

TIMES = {"start", "end", "time", "since", "until", "monitored_since", "mounted_at"}


def save(daemon, path, *flags, **options):
    return run_program("iolens-archive", "save", path, "--socket", daemon.socket, *flags, **options)


def assert_alike(ours, theirs, name=None):
    """Each reading of the two clocks may round a time to another millisecond."""
    if isinstance(ours, dict):
        assert ours.keys() == theirs.keys(), name
        for key in ours.keys() - {"cursor"}:
            assert_alike(ours[key], theirs[key], key)
    elif isinstance(ours, list):
        assert len(ours) == len(theirs), name
        for pair in zip(ours, theirs):
            assert_alike(*pair, name)
    elif name in TIMES and isinstance(ours, float):
        assert ours == pytest.approx(theirs, abs=0.0015), name
    else:
        assert ours == theirs, name


@pytest.fixture(scope="module")
def incident():
    with Resource() as made:
        daemon = made.enter_context(Daemon())
        fs = made.enter_context(mount_new(disk=made.enter_context(SlowDisk())))
        daemon.wait_monitored(fs)
        start = time.time()
        work = run_workload(fs.new_folder(), "pwrite:5:4096", "fsync:37")
        stall(daemon, fs)
        tick = daemon.query("self.cpu", window=1)
        span = {"start": int(start) - 0.5, "end": tick["end"] - 0.3}
        daemon.settle()
        yield types.SimpleNamespace(daemon=daemon, fs=fs, work=work, span=span)


def test_every_method_answers_as_it_did_live(incident, tmp_path):
    daemon, asked = incident.daemon, {"where": incident.fs.where, **incident.span}
    save(daemon, tmp_path / "whole")
    questions = [(method, asked) for method in ("why", "slow", "stuck", "mounts")]
    questions += [("metrics", {})]
    questions += [("query", {"metric": metric, "by": by, "step": 1, **asked}) for metric, by in (
        ("fs.latency", ["op", "app"]), ("fs.time", ["cause"]), ("fs.stuck_age", ["op"]),
        ("block.latency", ["disk", "op"]))]
    with Replay(tmp_path / "whole") as replay:
        for method, params in questions:
            ours, theirs = replay.call(method, params), daemon.call(method, params)
            # These are of the present, and of whatever else goes on on the host.
            for answer in ours, theirs:
                answer.pop({"stuck": "time", "mounts": "disks"}.get(method), None)
            assert_alike(ours, theirs)
        assert replay.call("why", asked)["findings"]
        assert replay.call("slow", asked)["calls"][0]["path"]
        status = replay.call("status")
    assert status["instance"] == daemon.call("status")["instance"]
    assert (status["recording"]["gaps"], status["recording"]["damage"]) == ([], [])


def test_the_format_can_be_read_from_its_description(incident, tmp_path):
    save(incident.daemon, tmp_path / "whole")
    steps = [line for line in records(tmp_path / "whole") if line.get("resolution") == 1]
    assert sum(total for step in steps for labels, total in series(step, "fs.bytes")
               if (labels["app"], labels["op"]) == (incident.work.name, "write")
               and str(labels["fsid"]) == incident.daemon.filesystem(incident.fs)["fsid"]
               ) == 5 * 4096


def test_an_anonymized_file_has_the_findings_and_none_of_the_names(incident, tmp_path):
    daemon = incident.daemon
    save(daemon, tmp_path / "named", "--redact")
    save(daemon, tmp_path / "nameless", "--anonymize")
    fs = daemon.filesystem(incident.fs)
    [uuid] = {line["uuid"] for line in records(tmp_path / "named")
              if line.get("kind") == "filesystem" and str(line["fsid"]) == fs["fsid"]}
    names = [os.path.basename(fs["mount"]), incident.work.name, uuid, f'"{os.uname().nodename}"']
    named, nameless = (unpacked(tmp_path / name).decode() for name in ("named", "nameless"))
    assert [(name in named, name in nameless) for name in names] == [(True, False)] * len(names)
    assert not any(f'"{field}":' in named + nameless for field in ("path", "pid", "tid", "inode"))

    def findings(client):
        answer = client.call("why", where={"fsid": fs["fsid"]}, **incident.span)
        return [(found["op"], found["symptom"], found["cause"]) for found in answer["findings"]]

    with Replay(tmp_path / "nameless") as replay:
        assert findings(replay) == findings(daemon) != []
        call = replay.call("slow", where={"fsid": fs["fsid"]}, **incident.span)["calls"][0]
    assert (call["redacted"], call["pid"], call["path"]) == (True, None, None)


def test_a_save_replaces_nothing_unasked_and_a_failed_one_leaves_nothing(incident, tmp_path):
    path = tmp_path / "ticket"
    path.write_text("precious")
    refused = save(incident.daemon, path, check=False)
    assert (refused.returncode, path.read_text()) == (1, "precious")
    assert "--force" in refused.stderr
    failed = save(incident.daemon, tmp_path / "early", "--start", "5", "--end", "9", check=False)
    assert failed.returncode == 1 and "nothing of that span" in failed.stderr
    save(incident.daemon, path, "--force")
    assert records(path)[0]["iolens"] == 1
    assert os.listdir(tmp_path) == ["ticket"]


def test_counts_add_up_from_a_folder_into_the_next_run(incident, tmp_path):
    save(incident.daemon, tmp_path / "1.iolens")
    with Daemon() as later:
        later.wait_monitored(incident.fs)
        run_workload(incident.fs.new_folder(), "fsync:11")
        later.settle()
        with Replay(tmp_path, "--socket", later.socket) as replay:
            answer = replay.call("query", metric="fs.latency", start=incident.span["start"],
                                 where={**incident.fs.where, "op": "fsync"})
            runs = replay.call("status")["recording"]["runs"]
    before = incident.daemon.row("fs.latency", where={**incident.fs.where, "op": "fsync"},
                                 **incident.span)["count"]
    assert before >= 37 and answer["rows"][0]["count"] == before + 11
    assert [run["reboot"] for run in runs] == [False, False]
    assert {gap["reason"] for gap in answer["unmeasured"] if "op" not in gap["labels"]} == {
        "iolensd was restarted"}
