# SPDX-License-Identifier: MIT
"""Makes page.iolens, which the page's tests read and docs/web.png shows.

    tests/guest/run --kernel 6.12 --results DIR tests/samples/make_page_sample.py

A database commits steadily, and twice a backup fills its disk. Both caches are measured.
"""
from pathlib import Path

import pytest

from lib.cgroups import Cgroup
from lib.daemon import Daemon
from lib.filesystems import mount_new
from lib.slowdown import ticks
from lib.system import Resource
from lib.workload import Workload
from scenes.rigs import ModelDisk


@pytest.mark.guest
def test_make_page_sample():
    path = Path("/srv/db")
    path.mkdir(exist_ok=True)
    with Resource() as made:
        fs = made.enter_context(mount_new("xfs", disk=made.enter_context(ModelDisk()), path=path))

        def app(name, *steps, **options):
            cgroup = made.enter_context(Cgroup(f"/system.slice/{name}.service"))
            (fs / name).mkdir()
            return made.enter_context(Workload(fs / name, *steps, name=name, cgroup=cgroup,
                                               **options))

        steady = [app("postgres", "pwrite:0:8192", sync=True, pause=30000),
                  app("reports", "pread:0:65536", direct=True, pause=60000),
                  app("nginx", "pread:0:4096", pause=20000),
                  app("cron", "fstatat:0", pause=50000)]
        backups = [app(name, "pwrite:0:131072", direct=True, threads=12, file_size=1 << 20)
                   for name in ("rsync", "restic")]
        daemon = made.enter_context(Daemon("--enable", "dcache,pagecache"))
        daemon.wait_monitored(fs)
        fs.disk.behave(2, mib_ms=25)
        for work in steady:
            work.go()
        ticks(daemon, 25)
        for backup, seconds, calm in zip(backups, (8, 20), (35, 10)):
            backup.go()
            ticks(daemon, seconds)
            backup.finish()
            ticks(daemon, calm)
        daemon.iolens("save", "/results/page.iolens")
        for work in steady:
            work.finish()
