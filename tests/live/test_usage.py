# SPDX-License-Identifier: MIT
"""The methods `files` and `processes`, against known loads and the kernel's own accounts."""
import json
import os
import subprocess
import threading
import time
from pathlib import Path

import pytest

from lib import place
from lib.actor import act
from lib.blocked import Task
from lib.daemon import Daemon, connected_as
from lib.dashboards import promtool
from lib.disks import FuseDisk
from lib.recordings import Replay
from lib.system import run, unique, wait_for
from lib.workload import Workload

ALICE, BOB = 61021, 61022
SUMS = ("time", "calls", "read_bytes", "write_bytes", "fsyncs")
BLOCK = bytes(4096)


@pytest.fixture(scope="module", params=place.HOOK_METHODS)
def watcher(request):
    with Daemon("--enable", "files,processes", hooks=request.param) as daemon:
        yield daemon


@pytest.fixture
def fs(watcher, new_fs):
    made = new_fs(size_mib=64)
    watcher.wait_monitored(made)
    return made


def ask(daemon, method, fs, client=None, **params):
    where = {**fs.where, **params.pop("where", {})}
    return (client or daemon).call(method, where=where, **{"window": 590, "limit": 500, **params})


def rows(daemon, method, fs, key, **params):
    return {row[key]: row for row in ask(daemon, method, fs, **params)[method]}


def totals_of(daemon, fs):
    """What the metrics say of the filesystem."""
    def row(metric, **where):
        return daemon.row(metric, where={**fs.where, **where}, window=590)

    timed = [row("fs.latency"), row("fs.other_latency")]
    return {"time": sum(part["sum"] for part in timed),
            "calls": sum(part["count"] for part in timed),
            "read_bytes": row("fs.bytes", op="read")["sum"],
            "write_bytes": row("fs.bytes", op="write")["sum"],
            "fsyncs": row("fs.latency", op="fsync")["count"]}


def assert_adds_up(daemon, fs, method, **params):
    answer = ask(daemon, method, fs, **params)
    added = {name: sum(row[name] for row in answer[method]) for name in SUMS}
    assert added == {name: answer["total"][name] for name in SUMS} == totals_of(daemon, fs)
    return answer


def work(file, writes=0, reads=0, fsyncs=0):
    for _ in range(writes):
        os.pwrite(file, BLOCK, 0)
    for _ in range(reads):
        os.pread(file, 100, 0)
    for _ in range(fsyncs):
        os.fsync(file)


def opened(*paths):
    return [os.open(path, os.O_RDWR | os.O_CREAT) for path in paths]


def use(path, **amounts):
    """By a process of its own. Gives its `name`, and its pid as the `result`."""
    return act(lambda file: work(file, **amounts) or os.getpid(), lambda: opened(path))


def saved(daemon, folder, *flags):
    capture = folder / f"{unique('capture')}.iolens"
    daemon.iolens("save", capture, *flags)
    return capture


def from_capture(capture, method, **params):
    with Replay(capture) as replay:
        return replay.call(method, params)


@pytest.mark.guest(kernel="6.12")
def test_with_few_files_and_processes_every_figure_is_exact(watcher, fs):
    (fs / "logs").mkdir()
    first = use(fs / "logs/a", writes=37, reads=11, fsyncs=3)
    second = use(fs / "logs/b", writes=5)
    third = use(fs / "c", writes=1, reads=101)
    watcher.settle()
    for method in "files", "processes":
        assert not assert_adds_up(watcher, fs, method)["max_error"]["calls"]
    files = rows(watcher, "files", fs, "path", where={"app": [first.name, second.name, third.name]})
    processes = rows(watcher, "processes", fs, "pid")
    for name, user, *expected in (("logs/a", first, 51, 1100, 37 * 4096, 3),
                                  ("logs/b", second, 5, 0, 5 * 4096, 0),
                                  ("c", third, 102, 10100, 4096, 0)):
        row = files.pop(str(fs / name))
        assert [row[figure] for figure in SUMS[1:]] == expected
        assert (row["app"], row["pid"]) == (user.name, user.result)
        assert row["inode"] == (fs / name).stat().st_ino and 0 < row["longest"] <= row["time"]
        row = processes[user.result]
        assert [row[figure] for figure in SUMS[2:]] == expected[1:]
        assert (row["ppid"], row["uid"], row["exited"]) == (os.getpid(), 0, True)
    assert not files
    directories = rows(watcher, "files", fs, "path", by="dir")
    assert directories[str(fs / "logs")]["write_bytes"] == 42 * 4096
    beneath = rows(watcher, "files", fs, "path", where={"dir": str(fs / "logs")})
    assert beneath.keys() - {str(fs / "logs")} == {str(fs / "logs/a"), str(fs / "logs/b")}
    assert str(fs / "c") in rows(watcher, "files", fs, "path", where={"pid": str(third.result)})
    best, rest = assert_adds_up(watcher, fs, "files", sort="read_bytes", limit=1)["files"]
    assert (best["path"], rest["path"], rest["read_bytes"]) == (str(fs / "c"), "(other)", 1100)


@pytest.mark.guest(long=True)
def test_deleted_and_renamed_files_keep_a_name(watcher, fs):
    use(fs / "doomed", writes=3)
    os.unlink(fs / "doomed")
    use(fs / "heir", writes=5)
    use(fs / "old", writes=7)
    os.rename(fs / "old", fs / "new")
    use(fs / "new", writes=4)
    watcher.settle()
    found = {Path(row["path"]).name: (row["write_bytes"] // 4096, row["deleted"], row["renamed"])
             for row in ask(watcher, "files", fs)["files"] if row["write_bytes"]}
    assert found == {"doomed": (3, True, False), "heir": (5, False, False),
                     "new": (11, False, True)}


def test_bytes_and_cpu_time_by_process_equal_the_kernels(watcher, fs):
    (fs / "in").write_bytes(BLOCK * 64)
    os.sync()
    copy = ["dd", f"if={fs / 'in'}", f"of={fs / 'out'}", "bs=4096", "count=53", "iflag=direct",
            "oflag=direct", "status=none"]
    with subprocess.Popen(copy) as process:
        os.waitid(os.P_PID, process.pid, os.WEXITED | os.WNOWAIT)
        lines = Path(f"/proc/{process.pid}/io").read_text().splitlines()
        account = {name: int(value) for name, value in (line.split(": ") for line in lines)}
        watcher.settle()
        ran, queued, _ = map(int, Path(f"/proc/{process.pid}/schedstat").read_text().split())
        watcher.settle()
    row = rows(watcher, "processes", fs, "pid")[process.pid]
    assert row["command"] == " ".join(copy)
    assert row["read_bytes"] == row["write_bytes"] == account["wchar"] == 53 * 4096
    assert row["disk_read_bytes"] == account["read_bytes"] >= 53 * 4096
    assert row["disk_write_bytes"] == account["write_bytes"] >= 53 * 4096
    assert (row["cpu_time"], row["runq_time"]) == (ran, queued)
    assert row["blocked"] == sum(row["causes"].values()) >= row["causes"]["disk"] > 0


def test_threads_are_told_apart_on_request(watcher, fs):
    def in_two_threads(file):
        threads = [threading.Thread(target=work, args=(file, writes)) for writes in (3, 8)]
        for thread in threads:
            thread.start()
            thread.join()
        return os.getpid(), [thread.native_id for thread in threads]

    pid, tids = act(in_two_threads, lambda: opened(fs / "shared")).result
    watcher.settle()
    mine = {"pid": str(pid)}
    assert rows(watcher, "processes", fs, "tid", where=mine)[None]["write_bytes"] == 11 * 4096
    threads = rows(watcher, "processes", fs, "tid", where=mine, threads=True)
    assert [threads[tid]["write_bytes"] // 4096 for tid in tids] == [3, 8]


@pytest.mark.guest_only(kernel="6.12")
def test_a_reused_pid_is_another_row(watcher, fs):
    pid = use(fs / "a", writes=2).result
    Path("/proc/sys/kernel/ns_last_pid").write_text(str(pid - 1))
    assert use(fs / "a", writes=9).result == pid
    watcher.settle()
    found = ask(watcher, "processes", fs, where={"pid": str(pid)}, sort="write_bytes")["processes"]
    assert [row["write_bytes"] // 4096 for row in found] == [9, 2]


def test_a_wait_outside_a_call_is_time_blocked(watcher, fs, cleanup):
    task = cleanup(Task(lambda: os.chmod(fs.path, 0o755)))
    with fs.frozen():
        task.go()
        wait_for(lambda: watcher.call("stuck", where={"app": task.name})["calls"], "a stuck task")
    task.finish()
    watcher.settle()
    waited = watcher.row("wait.latency", where={"app": task.name, "cause": "freeze"}, window=590)
    [row] = watcher.call("processes", where={"pid": str(task.pid)}, window=590)["processes"]
    assert row["causes"]["freeze"] == waited["sum"] > 1e9


@pytest.mark.parametrize("files, processes", [
    (20_000, 2_000), pytest.param(100_000, 10_000, marks=pytest.mark.long)])
def test_the_ten_heaviest_stand_out_of_a_crowd(watcher, new_fs, folder, files, processes):
    fs = new_fs(size_mib=2048)
    watcher.wait_monitored(fs)
    started = time.time()
    crowd = subprocess.Popen([place.BIN / "throng", fs.path, str(files), str(processes)])
    heavy = {}
    for rank in range(10):
        path, writes = str(fs / f"heavy{rank}"), (12 - rank) * 3000
        done = use(path, writes=writes)
        heavy[path] = done.result, done.name, writes
    assert crowd.wait() == 0
    watcher.settle()
    for method, key, names in (("files", "path", list(heavy)),
                               ("processes", "pid", [pid for pid, *_ in heavy.values()])):
        answer = assert_adds_up(watcher, fs, method, sort="write_bytes", limit=10)
        assert [row[key] for row in answer[method][:10]] == names
        assert answer["total"]["calls"] > files and 0 < answer["max_error"]["calls"]
        by_time = rows(watcher, method, fs, key, limit=2000)
        for row, (_, app, writes) in zip(answer[method], heavy.values()):
            assert 0 <= writes * 4096 - row["write_bytes"] <= answer["max_error"]["write_bytes"]
            took = watcher.row("fs.latency", where={**fs.where, "app": app}, window=590)["sum"]
            assert took - by_time[row[key]]["time"] <= answer["max_error"]["time"]
    directories = assert_adds_up(watcher, fs, "files", by="dir")
    [row] = (row for row in directories["files"] if row["path"] == str(fs / "many"))
    assert 0 <= files - row["write_bytes"] <= directories["max_error"]["write_bytes"]

    span = {"where": fs.where, "start": started - 1, "end": time.time() - 0.001, "limit": 10}
    watcher.settle()
    capture = saved(watcher, folder)
    for method, key in ("files", "path"), ("processes", "pid"):
        live, replayed = watcher.call(method, span), from_capture(capture, method, **span)
        assert replayed["total"] == live["total"] and replayed["max_error"] == live["max_error"]
        assert ([(row[key], row["time"]) for row in replayed[method]]
                == [(row[key], row["time"]) for row in live[method]])


def test_a_user_sees_only_their_own_paths_and_command_lines(watcher, fs, folder, cleanup):
    fs.path.chmod(0o777)
    started = time.time()
    odd = b"of-alice \n\"\x1b[31m\xff"
    for uid, name in (ALICE, odd), (BOB, b"of-bob"):
        run("dd", "if=/dev/zero", os.fsdecode(b"of=" + bytes(fs.path) + b"/" + name), "bs=4096",
            "count=7", user=uid, group=uid, extra_groups=[])
    watcher.settle()
    alice = cleanup(connected_as(watcher, ALICE))
    for method, text in ("files", "path"), ("processes", "command"):
        assert "of-bob" in json.dumps(ask(watcher, method, fs))
        assert "of-" not in json.dumps(ask(watcher, method, fs, redact=True))
        answer = assert_adds_up(watcher, fs, method, client=alice)
        [own] = (row for row in answer[method] if row["kind"] == "named" and row["write_bytes"])
        [other] = (row for row in answer[method] if row["redacted"] and row["write_bytes"])
        assert "/of-alice " in own[text] and "\\xff" in own[text]
        assert (other["app"], other["pid"], other["write_bytes"]) == ("dd", None, 7 * 4096)
        assert "of-bob" not in json.dumps(answer)
    guesses = [ask(watcher, "files", fs, client=alice, where={"file": f"*{guess}"})
               for guess in ("of-bob", "of-eve")]
    for field in "files", "total", "undecided", "max_error":
        assert guesses[0][field] == guesses[1][field]
    pages = [alice.call("export", step=1, start=started)]
    while pages[-1]["more"]:
        pages.append(alice.call("export", step=1, after=pages[-1]["head"]["cursor"]))
    exported = json.dumps(pages)
    assert "of-alice" in exported and "of-bob" not in exported
    for flag in "--redact", "--anonymize":
        capture = saved(watcher, folder, flag)
        text = run("zstdcat", capture).stdout
        assert "of-alice" not in text and "of-bob" not in text and '"pid"' not in text
        assert ('"app":"dd"' in text) == (flag == "--redact")
        kinds = {row["kind"] for row in from_capture(capture, "files", window=590)["files"]}
        assert "hidden" in kinds and "named" not in kinds


def test_why_names_the_victims_file_with_files_on_or_off(watcher, daemon, new_fs, cleanup):
    fs = new_fs(disk=cleanup(FuseDisk()))
    with Workload(fs, "pread:0", direct=True, pause=20_000) as reader:
        run("sync", "--file-system", fs.path)
        for each in watcher, daemon:
            each.wait_monitored(fs)
        reader.go()
        for _ in range(3):
            watcher.settle()
        fs.disk.set_delay(200)
        for each, source in (watcher, "files"), (daemon, "slow"):
            [finding, *_] = wait_for(lambda: each.call("why", where=fs.where)["findings"],
                                     "a finding")
            [victim] = finding["waiters"]
            assert (victim["pid"], victim["named_from"]) == (reader.pid, source)
            assert Path(victim["path"]).is_file() and victim["path"].startswith(f"{fs}/")
            assert not any(line.startswith("Culprit") for line in finding["lines"])
        fs.disk.set_delay(0)


def test_prometheus_has_tasks_only_on_request(watcher, fs):
    done = use(fs / "a", writes=3000, fsyncs=1)
    watcher.settle()
    assert "iolens_task" not in watcher.iolens("prometheus").stdout
    text = watcher.iolens("prometheus", "--tasks", "500").stdout
    [line] = (line for line in text.splitlines()
              if line.startswith(f'iolens_task_fs_write_bytes{{pid="{done.result}"'))
    assert line.endswith(f" {3000 * 4096}") and "iolens_tasks_available 1" in text
    promtool("check", "metrics", input=text)


@pytest.mark.parametrize("method, params, words", [
    ("files", {"where": {"op": "read"}}, "`op`"), ("files", {"by": "app"}, '"by"'),
    ("files", {"sort": "cpu_time"}, "sort"), ("processes", {"where": {"dir": "/"}}, "`dir`"),
    ("processes", {"threads": 1}, '"threads"'), ("processes", {"limit": 0}, '"limit"')])
def test_a_bad_request_is_told_why(watcher, method, params, words):
    assert words in watcher.refusal(method, params).message


def test_off_they_say_so_and_take_no_memory(daemon, new_fs):
    fs = new_fs(size_mib=32)
    daemon.wait_monitored(fs)

    def maps():
        daemon.settle()
        return daemon.table("self.map_memory", "value", "map", window=1)

    for method in "files", "processes":
        assert f"iolens enable {method}" in daemon.refusal(method, window=1).message
    use(fs / "before", writes=1)
    daemon.call("enable", collector="files")
    use(fs / "during", writes=2)
    assert "usage_cells" in maps()
    use(fs / "during", writes=3)
    daemon.call("disable", collector="files")
    use(fs / "after", writes=1)
    assert "usage_cells" not in maps()
    found = rows(daemon, "files", fs, "path")
    assert {path: row["write_bytes"] for path, row in found.items() if row["write_bytes"]} == {
        str(fs / "during"): 5 * 4096}
