# SPDX-License-Identifier: MIT
"""`iolens waits`, `iolens block --by`, and the further tables of `iolens fs`."""
import concurrent.futures
import json
import os

from lib.blocked import Task
from lib.disks import DIRECT, FuseDisk, transfer
from lib.layers import opened
from lib.system import wait_for
from lib.terminal import read_table
from lib.workload import run_workload


def test_fs_shows_the_other_operations_in_a_table_of_their_own(daemon, new_fs, cleanup):
    fs = new_fs("ext4")
    daemon.wait_monitored(fs)

    def work():
        file = os.open(fs / "file", os.O_CREAT | os.O_WRONLY)
        for size in range(1, 8):
            os.ftruncate(file, size)
        for _ in range(3):
            os.fsync(file)
    task = cleanup(Task(work)).go().finish()
    daemon.settle()

    def shown(*words):
        return daemon.iolens("fs", fs, f"app={task.name}", *words).stdout

    def counts(text):
        return {row["OP"]: row["COUNT"] for row in read_table(text, "MOUNT")}
    common, _, others = shown().partition("Other operations")
    assert (counts(common), counts(others)) == ({"open": "1", "fsync": "3"}, {"truncate": "7"})
    common, _, others = shown("op=fsync", "op=truncate").partition("Other operations")
    assert (counts(common), counts(others)) == ({"fsync": "3"}, {"truncate": "7"})
    assert "Other operations" not in shown("op!=truncate") + shown("--csv")
    assert json.loads(shown("--json"))["metric"] == "fs.latency"
    [row] = json.loads(shown("op=truncate", "--json"))["rows"]
    assert (row["labels"]["op"], row["count"]) == ("truncate", 7)


def test_waits_says_who_was_blocked_for_what_and_where(daemon, new_fs, cleanup):
    fs = new_fs("ext4")
    daemon.wait_monitored(fs)
    task = cleanup(Task(lambda: os.mkfifo(fs / "fifo")))
    with fs.frozen():
        task.go()
        wait_for(lambda: task.state() == "D", "the task to meet the freeze")
    task.finish()
    daemon.settle()
    for by in [], ["--by", "app,cause"]:
        text = daemon.iolens("waits", f"app={task.name}", "cause=freeze", *by).stdout
        [row] = read_table(text, "MOUNT")
        assert [row[heading] for heading in ("MOUNT", "CALL", "APP", "COUNT")] == [
            str(fs), "mknodat", task.name, "1"]


def test_block_by_cgroup_names_who_loads_the_disk(daemon, new_fs, cgroup):
    fs = new_fs("ext4", options="noatime")
    run_workload(fs.new_folder(), "pread:41:8192", direct=True, cgroup=cgroup)
    daemon.settle()
    text = daemon.iolens("block", fs, "op=read", f"cgroup={cgroup.path}", "--by", "cgroup").stdout
    [row] = read_table(text, "DISK")
    assert (row["DISK"], row["CGROUP"]) == (fs.disk.name, cgroup.path)
    where = {"disk": fs.disk.name, "op": "read", "cgroup": cgroup.path}
    assert int(row["COUNT"]) == daemon.row("block.requests", where=where)["sum"] >= 40


def test_a_hung_disk_does_not_look_idle(daemon, cleanup):
    disk = cleanup(FuseDisk(16))
    with opened(disk.device, DIRECT) as descriptor, \
            concurrent.futures.ThreadPoolExecutor() as pool:
        disk.hold()
        try:
            pool.submit(transfer, os.preadv, descriptor, 4096, 1)
            wait_for(lambda: f"{disk.name} has held a request" in
                     daemon.iolens("block", f"disk={disk.name}").stderr, "the warning")
        finally:
            disk.release()
    daemon.settle()
    assert "has held" not in daemon.iolens("block", f"disk={disk.name}").stderr


def test_what_further_tables_lack_takes_one_line_each(daemon, shared_fs):
    assert "fs.other_latency" not in daemon.iolens("fs", shared_fs()).stderr
    warnings = daemon.iolens("fs", shared_fs(), "op=read", "op=mkdir", "op=lookup").stderr
    assert warnings.count("iolens query fs.other_latency") == 1 and "op=lookup" not in warnings
    assert "op=lookup" in daemon.iolens("query", "fs.other_latency", shared_fs()).stderr
    assert "volume" not in daemon.iolens("block").stderr
