# SPDX-License-Identifier: MIT
"""Builds iolens, and runs the tests of this machine and the core ones in a guest."""
import argparse
import collections
import concurrent.futures
import functools
import os
import re
import shutil
import subprocess
import sys
import time
from pathlib import Path
from xml.etree import ElementTree

PLAIN, SANITIZED = Path("build"), Path("build-asan")
RESULTS = PLAIN / "results"
LOG_TAIL_LINES = 400
SILENCE_SECONDS = 360
ON_PLAIN = "unsanitized or every_build"
THE_REST = f"not ({ON_PLAIN} or alone)"


def run_logged(command, folder, **environment):
    with open(folder / "log", "ab") as log:
        return subprocess.run(command, stdin=subprocess.DEVNULL, stdout=log, stderr=log,
                              env={**os.environ, **environment}).returncode


def with_exit_code(tally, code):
    """A part that fails without naming a test still counts as a failure."""
    if code and not tally["failed"]:
        tally["failed"] = 1
    return tally


def tally_tap(folder):
    tally = collections.Counter()
    for line in (folder / "log").read_text(errors="replace").splitlines():
        if re.match(r"(not )?ok (\d+ )?[-#] ", line):
            tally["skipped" if "# SKIP" in line else "passed" if line[0] == "o" else "failed"] += 1
    return tally


def tally_junit(folder):
    tally = collections.Counter()
    report = folder / "junit.xml"
    for case in ElementTree.parse(report).iter("testcase") if report.exists() else ():
        marks = {child.tag for child in case}
        tally["failed" if marks & {"failure", "error"} else
              "skipped" if "skipped" in marks else "passed"] += 1
    return tally


def unit_tests(build, folder, pytest_options):
    codes = [run_logged([program], folder, CMOCKA_MESSAGE_OUTPUT="TAP")
             for program in sorted((build / "bin").glob("test_*"))]
    return with_exit_code(tally_tap(folder), any(codes) or not codes)


def live_tests(build, share, folder, pytest_options):
    code = run_logged([sys.executable, "-m", "pytest", "tests/live", *pytest_options, *share,
                       f"--junitxml={folder}/junit.xml"], folder,
                      IOLENS_BIN=str(build.resolve() / "bin"), PYTEST_DISABLE_PLUGIN_AUTOLOAD="1")
    return with_exit_code(tally_junit(folder), code)


def guest_tests(kernel, boot, folder, pytest_options, share=()):
    if "--long" not in pytest_options:
        pytest_options = [*pytest_options, *share]
    command = ["tests/guest/run", "--kernel", kernel, "--boot", boot, "--results", folder,
               "--timeout", str(SILENCE_SECONDS), *pytest_options]
    code = run_logged(command, folder, IOLENS_BIN=str(PLAIN.resolve() / "bin"))
    return with_exit_code(tally_junit(folder), code)


def scoreboard(arguments, folder, pytest_options):
    code = run_logged(["tests/scenes/run", "--keep", folder, "-v", *arguments], folder,
                      IOLENS_BIN=str(PLAIN.resolve() / "bin"))
    if not code:
        print((folder / "log").read_text(errors="replace").partition("\n\n")[2], flush=True)
    return collections.Counter(failed=1) if code else collections.Counter(passed=1)


def linters(folder, pytest_options):
    code = run_logged(["chrt", "--idle", "0", "tests/lint"], folder)
    return with_exit_code(tally_tap(folder), code)


# Longest first, so that the short ones fill the gaps at the end.
SCOREBOARDS = {
    "scenes-6.12": functools.partial(scoreboard, ["--kernel=6.12"]),
    "scenes-6.1": functools.partial(scoreboard, ["--kernel=6.1"]),
    "scenes-rest": functools.partial(scoreboard, ["--kernel=6.12", "--method=syscall", "--light"]),
}
GUEST_PARTS = {
    **SCOREBOARDS,
    "zfs": functools.partial(guest_tests, "6.1", "zfs"),
    "6.12": functools.partial(guest_tests, "6.12", "plain", share=["--half=2"]),
    "6.1": functools.partial(guest_tests, "6.1", "plain", share=["--half=1"]),
    "newest": functools.partial(guest_tests, "newest", "plain", share=["-m", "every_kernel"]),
    "systemd": functools.partial(guest_tests, "6.1", "systemd"),
    "preempt": functools.partial(guest_tests, "6.12", "preempt"),
    "lockdown": functools.partial(guest_tests, "6.12", "lockdown"),
    "cgroup-v1": functools.partial(guest_tests, "6.1", "cgroup-v1"),
}
LONE_PARTS = {
    "live-alone": functools.partial(live_tests, PLAIN, ["-m", "alone"]),
    "live-asan-alone": functools.partial(live_tests, SANITIZED, ["-m", "alone"]),
}
HOST_PARTS = {
    "live": functools.partial(live_tests, PLAIN, ["-m", f"({ON_PLAIN}) and not alone"]),
    "live-asan-1": functools.partial(live_tests, SANITIZED, ["-m", "not alone", "--half=1"]),
    "live-asan-2": functools.partial(live_tests, SANITIZED, ["-m", "not alone", "--half=2"]),
    "live-1": functools.partial(live_tests, PLAIN, ["-m", THE_REST, "--half=1"]),
    "live-2": functools.partial(live_tests, PLAIN, ["-m", THE_REST, "--half=2"]),
    "unit-asan": functools.partial(unit_tests, SANITIZED),
    "unit": functools.partial(unit_tests, PLAIN),
}
# These plant no faults that a lack of CPU would drown.
BACKGROUND_PARTS = {
    "core": functools.partial(guest_tests, "6.12", "plain", share=["-m", "every_kernel"]),
    "lint": linters,
}
PARTS = {**LONE_PARTS, **HOST_PARTS, **GUEST_PARTS, **BACKGROUND_PARTS}
USUAL = {"unit", "live-alone", "live", "live-1", "live-2", "core"}
LONG = PARTS.keys() - {"core", "zfs", "lint"}
ALL = LONG - {"live-1", "live-2", *SCOREBOARDS}
SYNONYMS = {"live-asan": ["live-asan-alone", "live-asan-1", "live-asan-2"],
            "scenes": list(SCOREBOARDS)}


def describe(tally):
    return (f"{tally['passed']} passed, {tally['failed']} failed"
            + (f", {tally['skipped']} skipped" if tally["skipped"] else ""))


def run_part(name, options):
    folder = RESULTS / name
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True)
    started = time.monotonic()
    tally = PARTS[name](folder, ["-vv", "--durations=15"] + ["--long"] * options.long)
    if options.strict:
        tally["failed"] += tally.pop("skipped", 0)
    report = f"{name:<15} {describe(tally):<26} {time.monotonic() - started:4.0f} s"
    if tally["failed"]:
        lines = (folder / "log").read_text(errors="replace").splitlines()
        news = [line for line in lines if " PASSED " not in line and not line.startswith("ok ")]
        report = "\n".join([f"---- {folder}/log", *news[-LOG_TAIL_LINES:], report])
    print(report, flush=True)
    return tally


def run_group(group, jobs, options):
    pool = concurrent.futures.ThreadPoolExecutor(jobs)
    names = [name for name in options.parts if name in group]
    try:
        return sum(pool.map(lambda name: run_part(name, options), names), collections.Counter())
    finally:
        pool.shutdown(wait=False, cancel_futures=True)


def run_parts(options):
    """The guests come last: starved of CPU, one drowns the faults that its tests plant.

    The host's tests mostly wait, so more of them run at once. The rest get what CPU is left.
    """
    with concurrent.futures.ThreadPoolExecutor() as background:
        rest = background.submit(run_group, BACKGROUND_PARTS, 1, options)
        return (run_group(LONE_PARTS, 1, options) + run_group(HOST_PARTS, options.jobs + 1, options)
                + run_group(GUEST_PARTS, options.jobs, options) + rest.result())


def parse_arguments():
    parser = argparse.ArgumentParser(prog="tests/run", description=__doc__, allow_abbrev=False)
    add = parser.add_argument
    add("parts", nargs="*", metavar="PART", help=f"run only these: {', '.join(PARTS)}")
    add("--all", action="store_true", help="use the sanitizers, and run the tests of every guest")
    add("--zfs", action="store_true", help="also test ZFS, whose module takes minutes to build")
    add("--lint", action="store_true", help="also run the linters")
    add("--long", action="store_true",
        help="--all, with the scoreboards, the tests that take minutes, and each test everywhere")
    add("--strict", action="store_true", help="compiler warnings and skipped tests are failures")
    add("--jobs", type=int, default=max(2, os.cpu_count() // 2), metavar="N",
        help="guests to run at once (default %(default)s)")
    options = parser.parse_args()
    named = {part for name in options.parts for part in SYNONYMS.get(name, [name])}
    for name in named - PARTS.keys():
        parser.error(f"no part {name}: there are {', '.join(PARTS)}")
    chosen = named or (LONG if options.long else ALL if options.all else USUAL)
    options.parts = [name for name in PARTS if name in chosen or getattr(options, name, False)]
    return options


def build(folder, options):
    print(f"Building in {folder}/", flush=True)
    return subprocess.run(["packaging/build", folder, "-DIOLENS_TESTS=ON",
                           f"-DIOLENS_WERROR={'ON' if options.strict else 'OFF'}",
                           f"-DIOLENS_SANITIZE={'ON' if folder == SANITIZED else 'OFF'}"]
                          ).returncode == 0


def main():
    options = parse_arguments()
    os.environ["PATH"] += ":/usr/sbin:/sbin"
    builds = [PLAIN] + [SANITIZED] * any("-asan" in name for name in options.parts)
    if all(build(folder, options) for folder in builds):
        print(f"Running {', '.join(options.parts)}; logs are in {RESULTS}/", flush=True)
        total = run_parts(options)
    else:
        total = collections.Counter(failed=1)
    print(describe(total))
    return 1 if total["failed"] else 0


if __name__ == "__main__":
    sys.exit(main())
