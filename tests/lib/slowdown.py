# SPDX-License-Identifier: MIT
"""A steady reader whose disk is well for some seconds, and then slow."""
import time
import types

from lib.system import run
from lib.workload import Workload

DELAY_MS = 150


def ticks(daemon, count):
    """Lets that many ticks pass, and returns the time of the last."""
    for _ in range(count):
        daemon.settle()
    return daemon.query("self.cpu", window=1)["end"]


def slow_down(daemon, fs, name=None, seconds=4, when_calm=lambda start: None):
    """`fs` is on a SlowDisk. The spans `calm` and `slow` are lists of options."""
    with Workload(fs.new_folder(), "pread:0:4096", direct=True, pause=5000, name=name) as reader:
        run("sync", "--file-system", fs.path)
        reader.go()
        start, middle = ticks(daemon, 1), ticks(daemon, seconds)
        when_calm(start)
        fs.disk.set_delay(DELAY_MS)
        end = ticks(daemon, seconds)
        fs.disk.set_delay(0)
        reader.finish()
    daemon.settle()

    def options(first, last):
        return [f"--start=@{first + 0.01}", f"--end=@{last - 0.01}"]
    return types.SimpleNamespace(calm=options(start, middle), slow=options(middle, end),
                                 start=start, middle=middle, end=end, reader=reader,
                                 over=time.time())
