# SPDX-License-Identifier: MIT
"""Work in a process of its own, and the kernel's own trace of how long that was blocked."""
import collections
import ctypes
import os
import re
import signal
import traceback
from pathlib import Path

from lib.rpc import RpcError
from lib.system import Resource, new_folder, run, unique, wait_for

PR_SET_NAME = 15
WORKER = "iou-wrk-"
EVENT = re.compile(r" (\d+\.\d+): sched_(?:switch: prev_comm=(.*) prev_pid=(\d+) .*prev_state=(\S+)"
                   r" ==> .* next_pid=(\d+)|wakeup: .* pid=(\d+))")

libc = ctypes.CDLL(None, use_errno=True)


class Task(Resource):
    """A child that calls `work` once told to go. `where` selects it, `family` its children too."""

    def __init__(self, work, cgroup=None):
        super().__init__()
        self.name = unique("task")
        self.where = {"app": self.name}
        self.family = cgroup and {"cgroup": cgroup.path}
        self._status = None
        gate, self._gate = os.pipe()
        self.pid = os.fork()
        if not self.pid:
            self._be_child(work, gate)
        os.close(gate)
        self.callback(os.close, self._gate)
        self.callback(self._reap)
        wait_for(lambda: self.state() == "S", "the task to be ready")
        if cgroup:
            cgroup.add(self.pid)

    def _be_child(self, work, gate):
        code = 1
        try:
            # Or it would keep the pipes of the test's other processes open.
            os.closerange(3, gate)
            os.closerange(gate + 1, 4096)
            os.read(gate, 1)
            libc.prctl(PR_SET_NAME, self.name.encode())
            work()
            code = 0
        except BaseException:
            traceback.print_exc()
        finally:
            os._exit(code)

    def state(self):
        return Path(f"/proc/{self.pid}/stat").read_text().rpartition(")")[2].split()[0]

    def go(self):
        os.write(self._gate, b"\n")
        return self

    def finish(self):
        wait_for(lambda: self.state() == "Z", f"{self.name} to finish")
        self._reap()
        assert self._status == 0, f"{self.name} failed"
        return self

    def _reap(self):
        if self._status is None:
            os.kill(self.pid, signal.SIGKILL)
            self._status = os.waitpid(self.pid, 0)[1]


def program(*command, folder):
    """Work for a Task: becomes this program."""
    def work():
        os.chdir(folder)
        os.dup2(os.open(os.devnull, os.O_WRONLY), 1)
        os.execvp(command[0], [str(word) for word in command])
    return work


class SleepTrace(Resource):
    """The scheduler's events of a task and its children, in a trace buffer of the test's own."""

    def __init__(self):
        super().__init__()
        top = new_folder(prefix="trace")
        with self.building():
            run("mount", "-t", "tracefs", "tracefs", top)
            self.callback(run, "umount", "--lazy", top)
            self._folder = top / "instances" / unique("iolens-test-")
            self._folder.mkdir()
            self.callback(self._folder.rmdir)
            self._set(("tracing_on", 0), ("buffer_size_kb", 4096), ("trace_clock", "mono"),
                      ("options/event-fork", 1))

    def _set(self, *settings):
        for name, value in settings:
            (self._folder / name).write_text(f"{value}\n")

    def follow(self, task):
        """Forgets what came before. The task must not have gone yet."""
        self._pid = str(task.pid)
        self._set(("trace", ""), ("set_event_pid", task.pid),
                  *((f"events/sched/sched_{event}/enable", 1)
                    for event in ("switch", "wakeup", "process_fork")), ("tracing_on", 1))
        return task

    def follow_ring_workers(self):
        """Every io_uring worker on the machine: no event says which task started one."""
        self._pid = None
        self._set(("events/sched/sched_switch/filter",
                   f'prev_comm ~ "{WORKER}*" || next_comm ~ "{WORKER}*"'),
                  ("events/sched/sched_wakeup/filter", f'comm ~ "{WORKER}*"'),
                  *((f"events/sched/sched_{event}/enable", 1) for event in ("switch", "wakeup")),
                  ("tracing_on", 1))
        return self

    def sleeps(self, states="D"):
        """Nanoseconds from each sleep in one of these states to its wake-up."""
        self._set(("tracing_on", 0))
        text = (self._folder / "trace").read_text(errors="replace")
        kept, written = re.search(r"entries-written: (\d+)/(\d+)", text).groups()
        assert kept == written, "the trace overflowed"
        # The trace also has whoever is on the other side of a switch or a wake-up.
        family = {self._pid, *re.findall(r"child_pid=(\d+)", text)}
        asleep, sleeps = {}, []
        for time, name, left, state, arrived, woken in EVENT.findall(text):
            if (arrived or woken) in asleep:
                sleeps.append((float(time) - asleep.pop(arrived or woken)) * 1e9)
            is_followed = left in family if self._pid else name.startswith(WORKER)
            if is_followed and state in tuple(states):
                asleep[left] = float(time)
        return sleeps


def blocked_by_cause(daemon, where):
    """{cause: nanoseconds} of all that the daemon has of these tasks' being blocked."""
    total = collections.Counter()
    for metric in ("wait.latency", "fs.time", "fs.other_time"):
        try:
            total.update(daemon.table(metric, "sum", "cause", where=where, window=590))
        except RpcError as error:
            # What is not timed is for wait.latency to have.
            if metric == "wait.latency" or "is not measured" not in str(error):
                raise
    del total["cpu"], total["runq"]
    return total
