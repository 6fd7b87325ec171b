# SPDX-License-Identifier: MIT
"""`iolens record` beside a real daemon. test_recorder.c has what takes hours, on simulated time."""
import contextlib
import json
import os
import stat
import time
from pathlib import Path

import pytest

from lib.daemon import run_program
from lib.disks import MIB, SlowDisk
from lib.recorder import Recorder, archived_calls
from lib.system import run, unique, wait_for
from lib.workload import Workload, run_workload

NOBODY = {"user": 65534, "group": 65534, "extra_groups": [], "cwd": "/"}
PAST_THE_WATCHDOG = 200


@pytest.fixture
def daemon(start_daemon):
    """Not the shared one, whose whole past each recorder would write first."""
    return start_daemon()


@pytest.fixture
def record(cleanup):
    return lambda *arguments, **options: cleanup(Recorder(*arguments, **options))


@pytest.fixture
def fsyncs(shared_fs):
    """`fsyncs(daemon, 5)` makes that many, always as the app `fsyncs.app`."""
    def make(daemon, count):
        daemon.wait_monitored(shared_fs())
        run_workload(shared_fs().new_folder(), f"fsync:{count}", name=make.app)
        daemon.settle()
    make.app = unique("rec")
    return make


def state_of(daemon, folder):
    return next((entry for entry in daemon.call("status")["recorders"]
                 if entry["folder"] == str(folder)), {})


def wait_rounds(daemon, folder, rounds):
    for _ in range(rounds):
        heard = wait_for(lambda: state_of(daemon, folder), "a word from the recorder")["heard"]
        wait_for(lambda: state_of(daemon, folder)["heard"] > heard + 0.5, "another round")


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


def test_counts_add_up_across_kills_and_restarts_of_both(record, start_daemon, fsyncs, folder):
    archive, socket = folder / "archive", folder / "socket"
    recorder = record(archive, socket)
    daemon = start_daemon(socket=socket)
    fsyncs(daemon, 3)
    recorder.wait_archived(fsyncs.app, fsync=3)
    assert recorder.log().count("waiting for the daemon") == 1

    recorder.kill()
    before = contents(archive)
    fsyncs(daemon, 50)
    recorder = record(archive, socket)
    recorder.wait_archived(fsyncs.app, fsync=53)

    daemon.kill()
    fsyncs(start_daemon(socket=socket), 700)
    recorder.stop()
    assert archived_calls(archive, fsyncs.app) == {"fsync": 753}
    assert before.items() <= contents(archive).items()


def test_a_stop_writes_the_last_seconds(record, daemon, fsyncs, folder):
    recorder = record(folder, daemon.socket, sync=None)
    wait_for(lambda: state_of(daemon, folder).get("bytes"), "the first round")
    assert f"Archive:  {folder}, " in daemon.iolens("status").stdout
    assert Path(f"/proc/{recorder.process.pid}/comm").read_text() == "iolens-record\n"
    fsyncs(daemon, 7)
    recorder.stop()
    assert archived_calls(folder, fsyncs.app) == {"fsync": 7}
    assert state_of(daemon, folder) == {}


def test_a_second_recorder_is_refused(record, daemon, folder):
    record(folder / "archive", daemon.socket)
    (folder / "alias").symlink_to("archive")
    done = daemon.iolens("record", folder / "alias", check=False)
    assert done.returncode == 1 and "another recorder is writing" in done.stderr


@pytest.mark.parametrize("arguments, code, words", [
    ([], 2, "takes DIR"),
    (["a", "--keep", "30"], 2, '--keep cannot be "30"; use a duration with its unit'),
    (["a", "--max-size", "1"], 2, "from 64KiB"),
    (["a", "--min-free", "some"], 2, '--min-free cannot be "some"'),
    (["a", "--sync", "2min"], 2, "from 1s to 50s"),
    (["a", "--novel"], 2, "--novel"),
    (["file"], 1, "cannot record into file: Not a directory"),
    (["no/parent"], 1, "cannot record into no/parent: No such file"),
])
def test_bad_input_is_named(folder, arguments, code, words):
    (folder / "file").touch()
    done = run_program("iolens", "record", *arguments, "--socket", folder / "none", cwd=folder,
                       check=False)
    assert done.returncode == code and words in done.stderr
    assert os.listdir(folder) == ["file"]


@pytest.mark.unsanitized
def test_a_user_without_access_is_told(daemon, folder):
    done = daemon.iolens("record", folder, check=False, **NOBODY)
    assert done.returncode == 1 and f"cannot record into {folder}: Permission" in done.stderr
    folder.chmod(0o777)
    done = daemon.iolens("record", folder, check=False, **NOBODY)
    assert done.returncode == 1 and "usermod -aG iolens" in done.stderr


def test_the_daemon_refuses_a_malformed_state(daemon):
    for params in ({"bytes": 1}, {"folder": "/a"}, {"folder": "/a" * 256, "bytes": 1},
                   {"folder": "/a", "bytes": -1}, {"folder": "/a", "bytes": 1, "problem": 7},
                   {"folder": "/a", "bytes": 1, "stopped": "yes"}):
        assert daemon.refusal("recorder_state", params).kind == "invalid_params"
    assert state_of(daemon, "/a") == {}


def test_a_finding_gets_detail_with_paths_only_if_private(record, daemon, new_fs, cleanup, folder):
    fs = new_fs(disk=cleanup(SlowDisk()))
    daemon.wait_monitored(fs)
    shared = record(folder / "shared", daemon.socket)
    private = record(folder / "private", daemon.socket, "--private")
    with Workload(fs.new_folder(), "pread:9:4096", direct=True) as reader:
        fs.disk.set_delay(200)
        reader.go()
        reader.finish()
    daemon.settle()
    for recorder, modes in (shared, (0o750, 0o640)), (private, (0o700, 0o600)):
        recorder.stop()
        assert list(recorder.folder.glob("*-detail.iolens"))
        assert {stat.S_IMODE(path.stat().st_mode)
                for path in (recorder.folder, *recorder.folder.iterdir())} == set(modes)

        def ask(*arguments):
            return json.loads(run_program("iolens", "--from", recorder.folder, *arguments, "--json",
                                          f"app={reader.name}", "op=read").stdout)

        assert ask("why")["findings"][0]["cause"] == "disk"
        assert [(bool(call["path"]), bool(call["pid"])) for call in ask("slow")["calls"]] == [
            (recorder is private,) * 2] * 9


@contextlib.contextmanager
def full(fs):
    assert run("dd", "if=/dev/zero", f"of={fs / 'filler'}", "bs=4k", check=False).returncode
    yield
    (fs / "filler").unlink()


def assert_says_once_and_resumes(daemon, recorder, fsyncs, words, mend):
    recorder.wait_said("cannot write")
    fsyncs(daemon, 11)
    wait_rounds(daemon, recorder.folder, 2)
    assert words in state_of(daemon, recorder.folder)["problem"]
    assert f"{recorder.folder} is not being written" in daemon.iolens("status").stdout
    mend()
    recorder.wait_archived(fsyncs.app, fsync=11)
    wait_for(lambda: state_of(daemon, recorder.folder)["problem"] is None, "the all-clear")
    assert (recorder.log().count("cannot write"), recorder.log().count(" again")) == (1, 1)


def test_a_full_filesystem(record, daemon, fsyncs, new_fs):
    fs = new_fs("tmpfs", options="size=32M")
    recorder = record(fs / "archive", daemon.socket)
    wait_for(lambda: state_of(daemon, recorder.folder).get("bytes"), "the first round")
    before = set(contents(recorder.folder))
    with contextlib.ExitStack() as stack:
        stack.enter_context(full(fs))
        assert_says_once_and_resumes(daemon, recorder, fsyncs, "full", stack.close)
    assert before <= set(contents(recorder.folder))


def test_a_read_only_filesystem(record, daemon, fsyncs, new_fs):
    fs = new_fs(options="ro", size_mib=64)
    assert_says_once_and_resumes(daemon, record(fs / "archive", daemon.socket), fsyncs, "Read-only",
                                 lambda: run("mount", "-o", "remount,rw", fs))


def test_a_write_that_fails_halfway(record, daemon, fsyncs, folder):
    recorder = record(folder, daemon.socket)
    wait_for(lambda: state_of(daemon, folder).get("bytes"), "the first round")
    # Room for the log, and for no first frame.
    run("prlimit", "--pid", recorder.process.pid, "--fsize=600:unlimited")
    assert_says_once_and_resumes(
        daemon, recorder, fsyncs, "too large",
        lambda: run("prlimit", "--pid", recorder.process.pid, "--fsize=unlimited"))
    recorder.stop()
    run("zstd", "--test", *folder.iterdir())


def test_old_files_make_way_for_the_floor(record, daemon, new_fs):
    fs = new_fs("tmpfs", options="size=64M")
    old = [fs / f"{number:010}-20260101T000000Z.iolens" for number in (1, 2, 3)]
    for path in [*old, fs / "notes.iolens"]:
        path.write_bytes(bytes(12 * MIB))
    recorder = record(fs.path, daemon.socket, "--min-free", "20MiB")
    wait_rounds(daemon, fs.path, 1)
    recorder.stop()
    assert [path.exists() for path in [*old, fs / "notes.iolens"]] == [False, True, True, True]
    assert os.statvfs(fs).f_bavail * os.statvfs(fs).f_frsize >= 20 * MIB


def test_an_emptied_folder_is_filled_again(record, daemon, fsyncs, folder):
    recorder = record(folder / "archive", daemon.socket)
    fsyncs(daemon, 5)
    recorder.wait_archived(fsyncs.app, fsync=5)
    run("rm", "-r", recorder.folder)
    recorder.wait_archived(fsyncs.app, fsync=5)


@pytest.mark.parametrize("seconds", [3, pytest.param(PAST_THE_WATCHDOG, marks=pytest.mark.long)])
def test_a_freeze_stalls_only_the_recorder(record, daemon, fsyncs, new_fs, seconds):
    fs, made = new_fs(size_mib=64), 0
    recorder = record(fs / "archive", daemon.socket)
    wait_for(lambda: state_of(daemon, recorder.folder).get("bytes"), "the first round")
    with fs.frozen():
        process = Path(f"/proc/{recorder.process.pid}/status")
        wait_for(lambda: "State:\tD" in process.read_text(), "the recorder to block")
        thaw = time.monotonic() + seconds
        while time.monotonic() < thaw:
            fsyncs(daemon, 3)
            made += 3
        assert daemon.calls(app=fsyncs.app) == {"fsync": made}
        assert ("no word from its recorder" in daemon.iolens("status").stdout) == (seconds > 90)
    recorder.wait_archived(fsyncs.app, fsync=made)
    assert "cannot write" not in recorder.log()


@pytest.mark.long
@pytest.mark.parametrize("victim", ["daemon", "recorder"])
def test_a_kill_costs_at_most_a_minute(record, daemon, fsyncs, folder, victim):
    made_at = []
    recorder = record(folder, daemon.socket, sync=None)
    # Past a coarse step, and to just before a round.
    while len(made_at) < 130 or time.time() - state_of(daemon, folder)["heard"] < 38:
        made_at.append(time.monotonic())
        fsyncs(daemon, 1)
    (daemon if victim == "daemon" else recorder).kill()
    older = sum(moment < time.monotonic() - 60 for moment in made_at)
    assert older <= archived_calls(folder, fsyncs.app)["fsync"] <= len(made_at)
