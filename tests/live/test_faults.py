# SPDX-License-Identifier: MIT
"""What goes wrong inside a tick shows, and is never taken for a figure."""
import contextlib
import signal
import subprocess
import time

from lib.place import PATIENCE
from lib.system import wait_for
from lib.workload import Workload

SECOND = 1_000_000_000


@contextlib.contextmanager
def tampered(daemon, *options):
    """strace fails or delays some of the daemon's system calls."""
    with subprocess.Popen(["strace", "--output", daemon.folder / "strace", "--attach",
                           str(daemon.pid), *options], stderr=subprocess.PIPE, text=True) as tracer:
        try:
            assert "attached" in tracer.stderr.readline()
            yield lambda: (daemon.folder / "strace").read_text()
        finally:
            tracer.send_signal(signal.SIGINT)
            tracer.wait(PATIENCE)


def by_writer(fs, writer):
    """Another run's task that is stuck on no known filesystem would match any mount."""
    return {**fs.where, "app": writer.name}


def stuck(daemon, fs, writer, **span):
    return daemon.call("stuck", where=by_writer(fs, writer), **span)["calls"]


def test_a_call_that_hangs_while_a_tick_is_stalled_has_its_true_age(start_daemon, new_fs):
    daemon, fs = start_daemon(), new_fs(size_mib=32)
    daemon.wait_monitored(fs)
    with Workload(fs.new_folder(), "pwrite:1") as writer, fs.frozen():
        daemon.settle()
        # The first call of bpf() in a tick comes before it looks for stuck calls.
        with tampered(daemon, "--trace=bpf", "--inject=bpf:delay_enter=3s:when=1") as trace:
            wait_for(trace, "the tick to stall")
            began = time.monotonic_ns()
            writer.go()
            wait_for(lambda: "DELAYED" in trace(), "the tick to go on")
        wait_for(lambda: stuck(daemon, fs, writer), "the write to be stuck")
        ages = daemon.row("fs.stuck_age", where=fs.where, step=1)["points"]
        waited = time.monotonic_ns() - began
        assert len(stuck(daemon, fs, writer, window=60)) == 1
    ages = [point["value"] for point in ages if point["value"]]
    assert ages and all(SECOND <= age <= waited for age in ages)


def test_a_list_of_tasks_that_cannot_be_read_is_no_all_clear(start_daemon, new_fs):
    daemon, fs, other = start_daemon(), new_fs(size_mib=32), new_fs(size_mib=32)
    daemon.wait_monitored(other)
    with Workload(fs.new_folder(), "pwrite:1") as writer, fs.frozen():
        writer.go()
        [first] = wait_for(lambda: stuck(daemon, fs, writer), "the write to be stuck")
        with tampered(daemon, "--trace-path=anon_inode:bpf_iter", "--inject=read:error=EIO"):
            daemon.settle()
            daemon.settle()
            blind = daemon.call("stuck", where=by_writer(fs, writer))
            assert blind["truncated"] and [call["ongoing"] for call in blind["calls"]] == [True]
            for refused in (daemon.refusal("stuck", where=by_writer(other, writer)),
                            daemon.refusal("query", metric="fs.stuck", where=fs.where, window=1)):
                assert "list of tasks could not be read" in str(refused)
            assert daemon.row("fs.stuck", where=fs.where)["value"] == 1
            assert any(gap["what"] == "stuck calls"
                       for gap in daemon.call("why", where=other.where)["unmeasured"])
        daemon.settle()
        daemon.settle()
        [again] = stuck(daemon, fs, writer, window=60)
        assert again["ongoing"] and abs(again["since"] - first["since"]) < 0.01
        assert stuck(daemon, other, writer) == []
    assert any(loss["reason"] == "not_looked" for loss in daemon.call("status")["lost"])
