# SPDX-License-Identifier: MIT
"""The dcache collector: known names on a cold cache."""
import os
import re
from pathlib import Path

import pytest

from lib.layers import Span, enabled, opened, why_not
from lib.system import run
from lib.workload import run_workload

NAMES = [f"name{number}" for number in range(101)]


@pytest.fixture(scope="module")
def dcache(daemon):
    with enabled(daemon, "dcache"):
        yield daemon


def by_stat(folder, name):
    os.stat(name, dir_fd=folder)


def by_open(folder, name):
    os.close(os.open(name, os.O_RDONLY, dir_fd=folder))


def look_up(folder, call, names):
    for name in names:
        call(folder, name)


def look_for_missing(folder, call, count):
    for _ in range(count):
        with pytest.raises(FileNotFoundError):
            call(folder, f"missing {call.__name__}")


@pytest.mark.guest_only
@pytest.mark.parametrize("kind", ["ext4", "xfs"])
@pytest.mark.every_kernel
def test_cold_names_miss_once(dcache, new_fs, kind):
    mount = new_fs(kind)
    for name in NAMES:
        (mount / name).touch()
    mount.remount()

    def results_of(work):
        span = Span(dcache, **mount.where)
        work()
        dcache.settle()
        return (span.table("dcache.lookups", "sum", "result"),
                span.row("dcache.hit_ratio")["value"])

    with opened(mount, os.O_PATH) as top:
        for call, names in (by_stat, NAMES[:47]), (by_open, NAMES[47:]):
            assert results_of(lambda: look_up(top, call, names)) == ({"miss": len(names)}, 0)
        assert results_of(lambda: (look_up(top, by_stat, NAMES), look_up(top, by_open, NAMES))) \
            == ({"hit": 202}, 1)
        assert results_of(lambda: (look_for_missing(top, by_stat, 13),
                                   look_for_missing(top, by_open, 7))) \
            == ({"miss_absent": 2, "hit_absent": 18}, 0.9)
        assert results_of(lambda: None) == ({}, None)


@pytest.mark.guest_only
def test_the_view_shows_each_app(dcache, shared_fs):
    mount = shared_fs("ext4")
    work = run_workload(mount.new_folder(), "fstatat:37")
    dcache.settle()
    shown = dcache.iolens("cache", mount, f"app={work.name}").stdout
    assert re.search(r"REFERENCES +RATE +SLOW +NOT.FOUND +HIT.RATIO", shown), shown
    assert re.search(rf"^{work.name} +37 +\S+ +0 +0 +100", shown, re.M), shown


@pytest.mark.guest_only
def test_an_overlay_does_not_make_misses_beneath(dcache, new_fs, folder):
    mount = new_fs("ext4", size_mib=16)
    for layer in "a", "b":
        (mount / layer).mkdir()
    for name in NAMES:
        (mount / "b" / name).touch()
    mount.remount()
    run("mount", "-t", "overlay", "-o", f"lowerdir={mount}/a:{mount}/b", "overlay", folder)
    try:
        span = Span(dcache, **mount.where)
        with opened(folder, os.O_PATH) as top:
            look_up(top, by_stat, NAMES)
        dcache.settle()
        assert span.table("dcache.lookups", "sum", "result") == {}
    finally:
        run("umount", folder)


@pytest.mark.guest
def test_entries_follow_the_kernel(dcache):
    def from_kernel():
        fields = [int(field) for field in Path("/proc/sys/fs/dentry-state").read_text().split()]
        return {"total": fields[0], "unused": fields[1], "negative": fields[4]}

    dcache.settle()
    before = from_kernel()
    dcache.settle()
    found, after = dcache.table("dcache.entries", "value", "state"), from_kernel()
    for state, count in before.items():
        assert min(count, after[state]) * 0.8 <= found[state] <= max(count, after[state]) * 1.2


def test_lookups_are_not_measured_without_function_hooks(start_daemon):
    daemon = start_daemon("--enable", "dcache", hooks="syscall")
    assert "function hooks" in why_not(daemon, "dcache.lookups")
    assert "function hooks" in why_not(daemon, "dcache.hit_ratio")
