# SPDX-License-Identifier: MIT
"""Known loads: the programs of tests/tools."""
import json
import os
import subprocess
import types

from lib.place import BIN, PATIENCE
from lib.system import Resource, unique


class _Gated(Resource):
    """A program that sets itself up, waits for `go()`, and ends when its input does."""

    def __init__(self, *command):
        super().__init__()
        self.process = self.spawn(*command, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        self.pid = self.process.pid
        self._started = False
        with self.building():
            assert self.process.stdout.readline() == b"ready\n", f"{command} could not start"

    def go(self):
        if not self._started:
            self._started = True
            self.process.stdin.write(b"\n")
            self.process.stdin.flush()
        return self

    def _wait(self):
        self.go()
        output, _ = self.process.communicate(timeout=PATIENCE * 2)
        assert self.process.returncode == 0
        return output


class Workload(_Gated):
    """Steps such as "pread:37:4096" (call, count for each thread, size), on files in a folder.

    Once constructed it has made its files, under another name and cgroup, and waits. The calls
    are in tests/tools/calls.c, and the options in workload.c: `threads=4`, `direct=True`.
    """

    def __init__(self, folder, *steps, name=None, cgroup=None, **options):
        self.name = name or unique("work")
        flags = ["--name", self.name] + (["--cgroup", cgroup.folder] if cgroup else [])
        for option, value in options.items():
            flag = "--" + option.replace("_", "-")
            if value is not False:
                flags += [flag] if value is True else [flag, str(value)]
        super().__init__(BIN / "workload", *flags, os.fspath(folder), *steps)

    def finish(self, allow_errors=False):
        """Runs to the end. `steps` then has call, count, bytes, errors, longest and timings."""
        self.steps = [types.SimpleNamespace(**json.loads(line))
                      for line in self._wait().splitlines()]
        assert allow_errors or not any(step.errors for step in self.steps), self.steps
        self.count = sum(step.count for step in self.steps)
        self.bytes = sum(step.bytes for step in self.steps)
        return self


def run_workload(folder, *steps, allow_errors=False, **options):
    with Workload(folder, *steps, **options) as workload:
        return workload.finish(allow_errors)


class Spinner(_Gated):
    """Keeps one CPU busy from `go()` until it is closed; with cpu="hop", each CPU in turn."""

    def __init__(self, cgroup, cpu=0, name=None):
        self.name = name or unique("spin")
        super().__init__(BIN / "spinner", self.name, cgroup.folder, str(cpu))
