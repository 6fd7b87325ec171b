# SPDX-License-Identifier: MIT
"""What the tests of the block, cache, ext4 and XFS collectors share."""
import contextlib
import os

from lib.place import IN_GUEST
from lib.rpc import RpcError
from lib.system import wait_for


def wait_measured(daemon, metric, **where):
    """Hooks on a filesystem's module attach a moment after its first mount."""
    def is_measured():
        try:
            return not daemon.query(metric, where=where)["unmeasured"]
        except RpcError:
            return False
    wait_for(is_measured, f"{metric} to be measured")


def why_not(daemon, metric, **where):
    return str(daemon.refusal("query", metric=metric, where=where))


@contextlib.contextmanager
def enabled(daemon, collector):
    daemon.call("enable", collector=collector)
    try:
        assert daemon.collector(collector)["state"] == "on", daemon.log()
        yield daemon
    finally:
        daemon.call("disable", collector=collector)


@contextlib.contextmanager
def opened(path, flags=os.O_RDWR | os.O_CREAT):
    descriptor = os.open(path, flags)
    try:
        yield descriptor
    finally:
        os.close(descriptor)


def sync(mount):
    """Writes everything of one filesystem in place, and leaves it with nothing to do."""
    with mount.frozen():
        pass


def increase(before, after):
    """Of two dictionaries of counters; like Daemon.table, without the zeros."""
    return {name: after[name] - before[name] for name in after if after[name] != before[name]}


def assert_short_only_by_hidden(found, requests, answer):
    """Linux 7.3 runs no hook for about 1 block completion in 40,000, which `lost` must admit."""
    hidden = 0 if IN_GUEST else min(answer["lost"], 1 + requests // 2000)
    assert requests - hidden <= found <= requests, f"with {answer['lost']} lost"


class Span:
    """The figures of what happened after its making, as far as the daemon has settled."""

    def __init__(self, daemon, **where):
        self.daemon, self.where, self.cursor = daemon, where, daemon.mark()

    def query(self, metric, by=(), **where):
        return self.daemon.query(metric, by=list(by), where={**self.where, **where},
                                 after=self.cursor)

    def row(self, metric, **where):
        return self.query(metric, **where)["rows"][0]

    def table(self, metric, field, by, **where):
        return self.daemon.table(metric, field, by, where={**self.where, **where},
                                 after=self.cursor)

    def assert_counts(self, metric, field, by, expected):
        """Exact: a loss that the answer admits to is still a loss."""
        found = self.table(metric, field, by)
        assert found == expected, f"{found}, with {self.query(metric, by=[by])['lost']} lost"

    def assert_requests(self, metric, field, by, expected, each=1):
        """The same, but for completions that the kernel hid. `each` is the most that one adds."""
        found = self.table(metric, field, by)
        assert found.keys() == expected.keys() and all(found[k] <= expected[k] for k in found)
        assert_short_only_by_hidden(sum(found.values()) / each, sum(expected.values()) / each,
                                    self.query(metric, by=[by]))
