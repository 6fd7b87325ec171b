# SPDX-License-Identifier: MIT
"""Makes a sample of the current format, with what the daemon itself answered.

    tests/guest/run --kernel 6.12 --results DIR tests/samples/make_sample.py

A sample that has been committed is never made again: it stands for the files that people keep.
"""
import json
import time
from pathlib import Path

from lib.daemon import Daemon, run_program
from lib.disks import SlowDisk
from lib.filesystems import mount_new
from lib.replies import stall
from lib.workload import run_workload

RESULTS = Path("/results")


def test_make_sample():
    with Daemon() as daemon, SlowDisk() as disk, mount_new(disk=disk) as fs:
        daemon.wait_monitored(fs)
        daemon.settle()
        start = daemon.query("self.cpu", window=1)["end"] - 0.3
        run_workload(fs.new_folder(), "pwrite:5:4096", "fsync:37")
        stall(daemon, fs)
        span = {"start": start, "end": daemon.query("self.cpu", window=1)["end"] - 0.3}
        time.sleep(1)
        run_program("iolens-archive", "save", RESULTS / "sample.iolens", "--socket", daemon.socket)
        asked = {"where": fs.where, **span}
        questions = [(method, asked) for method in ("why", "slow", "stuck")]
        questions += [("query", {"metric": metric, "by": by, **asked}) for metric, by in (
            ("fs.latency", ["mount", "op", "app"]), ("fs.time", ["cause"]),
            ("fs.other_latency", ["op"]), ("fs.stuck_age", ["op"]),
            ("block.latency", ["disk", "op"]), ("block.requests", ["origin"]))]
        questions += [("query", {"metric": "wait.latency", "by": ["cause"], **span})]
        answers = [{"method": method, "params": params, "result": daemon.call(method, params)}
                   for method, params in questions]
        (RESULTS / "sample.json").write_text(json.dumps(answers, default=str))
