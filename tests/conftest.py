# SPDX-License-Identifier: MIT
"""Chooses the tests that apply where pytest runs, and gives them their fixtures."""
import contextlib
import os
import signal
import zlib

import pytest

pytest.register_assert_rewrite("lib")

from lib import place  # noqa: E402
from lib.cgroups import Cgroup  # noqa: E402
from lib.daemon import Daemon  # noqa: E402
from lib.filesystems import mount_new  # noqa: E402
from lib.system import new_folder, remove_scratch  # noqa: E402


def pytest_addoption(parser):
    parser.addoption("--long", action="store_true", help="also run the tests that take minutes")
    parser.addoption("--half", type=int, choices=[1, 2], help="run only this half of the tests")


def pytest_configure():
    if os.geteuid() != 0:
        raise pytest.UsageError("these tests load BPF programs and mount filesystems: use sudo")
    os.environ["PATH"] += ":/usr/sbin:/sbin"
    # Fixtures still unmount and stop what they made.
    signal.signal(signal.SIGTERM, signal.default_int_handler)


def pytest_unconfigure():
    remove_scratch()


def pytest_ignore_collect(collection_path):
    wanted = os.environ.get("IOLENS_TEST_FILES")
    if wanted and collection_path.match("test_*.py") and collection_path.name not in wanted.split():
        return True
    return None


def hook_method_number(item):
    """Its daemon's place in HOOK_METHODS, or None unless it uses `hooked`."""
    method = item.callspec.params.get("hooked") if hasattr(item, "callspec") else None
    return place.HOOK_METHODS.index(method) if method else None


def is_in_wanted_half(item):
    """By file, so that fixtures are made once and a new test moves no other.

    A file's hook methods alternate, so each half has some of its tests.
    """
    number = zlib.crc32(item.path.name.encode()) + (hook_method_number(item) or 0)
    return item.config.getoption("half") in (None, 1 + number % 2)


def applies_here(item):
    long_wanted = item.config.getoption("long")
    if item.get_closest_marker("long") and not long_wanted:
        return False
    if item.get_closest_marker("unsanitized") and place.SANITIZED:
        return False
    only_in_guests = item.get_closest_marker("guest_only")
    if not place.IN_GUEST:
        return not only_in_guests and is_in_wanted_half(item)
    marker = only_in_guests or item.get_closest_marker("guest")
    if not marker or marker.kwargs.get("boot", "plain") != place.BOOT:
        return False
    if marker.kwargs.get("long") and not long_wanted:
        return False
    if "kernel" in marker.kwargs:
        # A kernel package given to the runner gets every test.
        return (marker.kwargs["kernel"] == place.KERNEL or place.KERNEL.endswith(".deb")
                or (marker.kwargs["kernel"], place.KERNEL) == ("6.12", "newest"))
    return bool(item.get_closest_marker("every_kernel")) or is_in_wanted_half(item)


def turn_of(item):
    """Under emulation a daemon takes seconds to hook each mounted type of filesystem.

    So tests that start their own go first, while few are mounted, and then each shared one runs
    alone.
    """
    if item.get_closest_marker("last"):
        return 1 + len(place.HOOK_METHODS)
    if (number := hook_method_number(item)) is not None:
        return 1 + number
    return 1 if "daemon" in item.fixturenames else 0


@pytest.hookimpl(trylast=True)
def pytest_collection_modifyitems(config, items):
    config.hook.pytest_deselected(items=[item for item in items if not applies_here(item)])
    items[:] = filter(applies_here, items)
    if place.IN_GUEST:
        items.sort(key=lambda item: (turn_of(item), item.path))


def pytest_runtest_logreport(report):
    # A guest that hangs or crashes later never gets to its summary.
    if report.failed and place.IN_GUEST:
        print("\n" + report.longreprtext, flush=True)


@pytest.fixture
def cleanup():
    """`cleanup(thing)` returns the thing, and closes it when the test ends, last first."""
    with contextlib.ExitStack() as stack:
        yield stack.enter_context


@pytest.fixture(scope="session")
def running_daemons():
    """Shared daemons by hook method. One is started when first wanted."""
    daemons = {}
    yield daemons
    with contextlib.ExitStack() as stack:
        for daemon in daemons.values():
            stack.push(daemon)


def shared_daemon(daemons, hooks):
    if hooks not in daemons:
        daemons[hooks] = Daemon(hooks=hooks)
    return daemons[hooks]


@pytest.fixture(scope="session")
def daemon(running_daemons):
    """A shared daemon with the default settings and the best hook method here."""
    return shared_daemon(running_daemons, place.HOOK_METHODS[0])


@pytest.fixture(scope="session", params=place.HOOK_METHODS)
def hooked(request, running_daemons):
    """A shared daemon for each hook method in turn; `hooked.hooks` names it."""
    for earlier in running_daemons.keys() - {request.param}:
        running_daemons.pop(earlier).close()
    return shared_daemon(running_daemons, request.param)


@pytest.fixture
def start_daemon(cleanup):
    """Starts the test's own daemon: takes what Daemon takes."""
    return lambda *flags, **options: cleanup(Daemon(*flags, **options))


@pytest.fixture(scope="session")
def shared_fs():
    """`shared_fs("xfs")` is a filesystem that stays mounted for the whole run."""
    mounted = {}
    with contextlib.ExitStack() as stack:
        def get(kind="ext4"):
            if kind not in mounted:
                mounted[kind] = stack.enter_context(mount_new(kind))
            return mounted[kind]
        yield get


@pytest.fixture(scope="session")
def running_browser():
    # Selenium takes seconds to import in a guest, where no test needs it.
    from lib.browser import Browser

    with Browser() as started:
        yield started


@pytest.fixture
def browser(running_browser):
    """A page that was left open would go on asking."""
    yield running_browser
    running_browser.leave()


@pytest.fixture
def new_fs(cleanup):
    """Mounts the test's own filesystem: takes what mount_new takes."""
    return lambda *kind, **options: cleanup(mount_new(*kind, **options))


@pytest.fixture
def cgroup():
    with Cgroup() as made:
        yield made


@pytest.fixture
def folder():
    """An empty folder, in memory, that other users can reach."""
    return new_folder()
