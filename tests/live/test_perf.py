# SPDX-License-Identifier: MIT
"""The perf collector, with each CPU's clock in place of a PMU: a "cycle" is then a nanosecond."""
import os

import pytest

from lib.place import BIN
from lib.system import wait_for
from lib.workload import Spinner

pytestmark = pytest.mark.unsanitized
SOFT_PMU = {"LD_PRELOAD": str(BIN / "libsoft_pmu.so")}
ONLY_PERF = ("--disable", "all", "--enable", "perf,sched")
METRICS = ("cpu.cycles", "cpu.instructions")


def assert_each_cpu_has_its_time(daemon):
    cursor = daemon.mark()
    for _ in range(3):
        daemon.settle()
    for metric in METRICS:
        answer = daemon.query(metric, by=["cpu"], after=cursor)
        counted = {int(row["labels"]["cpu"]): row["sum"] / 1e9 for row in answer["rows"]}
        assert len(counted) == os.sysconf("SC_NPROCESSORS_ONLN") and not answer["unmeasured"]
        assert counted == pytest.approx(dict.fromkeys(counted, answer["covered"]), rel=0.2)


def test_without_a_pmu_it_says_so(start_daemon):
    daemon = start_daemon(*ONLY_PERF, env={**SOFT_PMU, "PMU_ABSENT": "1"})
    assert daemon.collector("perf")["state"] == "unavailable"
    assert "no PMU" in daemon.refusal("query", metric="cpu.cycles").message


def test_it_counts_by_cpu_and_by_nothing_else_unless_asked(start_daemon):
    daemon = start_daemon(*ONLY_PERF, env=SOFT_PMU, config="[daemon]\nattribution = on\n")
    assert_each_cpu_has_its_time(daemon)
    assert daemon.table("cpu.cycles", "sum", "app").keys() == {""}
    assert "attribution" in daemon.refusal("query", metric="cpu.cycles", where={"app": "x"}).message


def test_with_attribution_an_app_is_charged_what_it_ran(start_daemon, cgroup, cleanup):
    daemon = start_daemon(*ONLY_PERF, env=SOFT_PMU, config="[perf]\nattribution = on\n")
    with Spinner(cgroup, cpu=0) as spinner:
        mine = {"where": {"app": spinner.name}, "window": "total"}
        spinner.go()
        assert_each_cpu_has_its_time(daemon)
        wait_for(lambda: daemon.row("cpu.usage", **mine)["sum"] > 3e8, "the spinner to have run")
    daemon.settle()
    ran = daemon.row("cpu.usage", **mine)["sum"]
    for metric in METRICS:
        # The clock also runs while a hypervisor has the CPU, which is not a task's CPU time.
        assert 0.9 * ran < daemon.table(metric, "sum", "cpu", **mine)["0"] < 2 * ran
