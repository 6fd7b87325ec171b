# SPDX-License-Identifier: MIT
"""What docs/limits.md promises of the recording, on a host with far too much of one thing."""
import resource

from lib.system import wait_for
from lib.workload import Workload

CROWD = 4500


def test_a_crowd_of_stuck_threads_is_counted_and_hides_no_other(start_daemon, new_fs, cleanup):
    crowded, other = new_fs(), new_fs(size_mib=16)
    daemon = start_daemon()
    daemon.wait_monitored(other)
    resource.setrlimit(resource.RLIMIT_NOFILE, resource.getrlimit(resource.RLIMIT_NOFILE)[1:] * 2)
    crowd = cleanup(Workload(crowded, "pwrite:1:1", threads=CROWD, file_size=0, unpinned=True))
    single = cleanup(Workload(other, "pwrite:1:1"))

    def wait_until_stuck(fs, count):
        wait_for(lambda: daemon.row("fs.stuck", where=fs.where, window=1)["value"] == count,
                 f"{count} stuck on {fs}")

    with crowded.frozen(), other.frozen():
        crowd.go()
        wait_until_stuck(crowded, CROWD)
        single.go()
        wait_until_stuck(other, 1)
        both = daemon.call("stuck", where={"app": [crowd.name, single.name]}, limit=2)
        checks = [daemon.iolens("check", "fs.latency", "p99", fs.path, f"app={work.name}", "--crit",
                                "1h", check=False)
                  for fs, work in ((crowded, crowd), (other, single))]
        why = daemon.call("why", where=other.where)
        listed = daemon.iolens("stuck", f"app={crowd.name}")
    crowd.finish()
    single.finish()

    assert [call["app"] for call in both["calls"]] == [crowd.name, single.name]
    assert (both["count"], both["exact"], both["truncated"]) == (CROWD + 1, True, True)
    assert [done.returncode for done in checks] == [2, 2]
    assert f"{CROWD} stuck on {crowded}" in checks[0].stdout
    assert why["findings"][0]["symptom"] == "stuck"
    assert f"{CROWD} in all" in listed.stderr
