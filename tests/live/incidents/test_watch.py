# SPDX-License-Identifier: MIT
"""One incident, as every listener hears of it without asking."""
import csv
import json
import subprocess

import pytest

from lib.daemon import connected_as
from lib.dashboards import Samples, promtool
from lib.place import BIN
from lib.system import Resource, unique
from lib.workload import Workload

NOBODY = 61003


def test_an_incident_is_told_from_its_opening_to_its_end(start_daemon, slow_fs, new_fs, cleanup):
    daemon, other, name = start_daemon(), new_fs(), unique("work")
    daemon.wait_monitored(slow_fs)
    daemon.wait_monitored(other)
    folder, mine = slow_fs.new_folder(), f"app={name}"

    def follow(*words):
        return cleanup(Resource()).spawn(BIN / "iolens", "--socket", daemon.socket, "why",
                                         "--follow", *words, stdout=subprocess.PIPE, text=True)

    def check(path):
        return daemon.iolens("check", path, "--findings", mine, check=False)

    def exported():
        text = daemon.iolens("prometheus").stdout
        promtool("check", "metrics", input=text)
        assert Samples(text).values("iolens_watching") == [1]
        return Samples(text).values("iolens_finding", mount=str(slow_fs), op="read")

    text, as_json, as_csv = (follow(folder, mine, *flag) for flag in ([], ["--json"], ["--csv"]))
    elsewhere = follow(other.path, mine)
    stranger = cleanup(connected_as(daemon, NOBODY))
    stranger.call("subscribe", topic="findings", params={"where": {"app": name}})
    with Workload(folder, "pread:0:4096", direct=True, name=name) as reader:
        slow_fs.disk.set_delay(150)
        reader.go()
        opened = stranger.notification()["result"]
        assert (opened["event"], opened["mount"], opened["op"], opened["cause"]) == (
            "open", str(slow_fs), "read", "disk")
        assert "data.0" not in json.dumps(opened) and f"pid {reader.pid}" not in json.dumps(opened)
        assert [one["id"] for one in daemon.call("findings", where={"app": name})["findings"]] == [
            opened["id"]]
        assert exported() == [1]
        verdict = check(folder)
        assert verdict.returncode in (1, 2) and f"read on {slow_fs}" in verdict.stdout
        assert " findings=1;" in verdict.stdout
        assert " findings=0;" in check(other.path).stdout
        slow_fs.disk.set_delay(0)
        reader.finish()
    while (event := stranger.notification()["result"])["event"] != "end":
        assert (event["event"], event["id"]) == ("change", opened["id"])
    assert (event["id"], event["measured"]) == (opened["id"], True)
    assert exported() == []

    def heard(follower, is_end):
        lines = [follower.stdout.readline()]
        while lines[-1] and not is_end(lines[-1]):
            lines.append(follower.stdout.readline())
        return lines

    lines = heard(text, lambda line: line.split()[1] == "end")
    print(*lines, sep="")
    assert lines[0].split()[1:6] == ["open", opened["id"], "read", "on", str(slow_fs)]
    assert f"read on {slow_fs} (disk) ended at" in lines[-1]
    for events in (list(map(json.loads, heard(as_json, lambda line: '"event":"end"' in line))),
                   list(csv.DictReader(heard(as_csv, lambda line: ",end," in line)))):
        assert (events[0]["event"], events[-1]["event"]) == ("open", "end")
        assert {one["id"] for one in events} == {opened["id"]}
    elsewhere.terminate()
    assert elsewhere.communicate()[0] == ""


@pytest.mark.parametrize("words, status, said", [
    (["why", "--follow", "--window", "1m"], 2, "from now on"),
    (["why", "--follow", "io=direct"], 2, "filter by `op`"),
    (["check", "--findings", "--warn", "1"], 3, "does not go with --findings"),
    (["check", "--findings", "/never/mounted"], 3, "/never/mounted"),
])
def test_wrong_usage_is_named(daemon, words, status, said):
    refused = daemon.iolens(*words, check=False)
    assert refused.returncode == status and said in refused.stdout + refused.stderr


def test_silence_is_refused_while_no_wait_can_be_seen(start_daemon):
    daemon = start_daemon("--disable", "all")
    assert "is off" in daemon.iolens("why", "--follow", check=False).stderr
    assert Samples(daemon.iolens("prometheus").stdout).values("iolens_watching") == [0]
    assert daemon.iolens("check", "--findings", check=False).returncode == 3
