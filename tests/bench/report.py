# SPDX-License-Identifier: MIT
"""Measures what iolens costs, beside Debian's libbpf-tools, and prints Markdown tables.

The machine should be otherwise idle for every part but `instructions` and `cpus`.
"""
import argparse
import json
import math
import subprocess
import sys
from pathlib import Path
from statistics import median

HERE = Path(__file__).resolve().parent
BIN = HERE.parents[1] / "build/bin"

# operation, workload, ours, the peer's tracer, target
COMPARISONS = [
    ("cached read, `fentry`", "read", "iolens fentry", "ext4dist", 0.35),
    ("cached `stat`, `fentry`", "stat", "iolens fentry", "ext4dist", 0.40),
    ("cached read, `kprobe`", "read", "iolens kprobe", "ext4dist", None),
    ("cached read, `syscall`", "read", "iolens syscall", "syscount", 0.50),
    ("call on no file, `fentry`", "getppid", "iolens fentry", "empty syscall", 0.0),
    ("call on no file, `syscall`", "getppid", "iolens syscall", "empty syscall", 1.2),
    ("two context switches", "pipe", "iolens fentry", "runqlat", 0.30),
    ("two context switches", "pipe", "iolens without fs", "runqlat", 0.30),
    ("block request", "block", "iolens fentry", "biolatency", 0.60),
    ("block request, attribution off", "block", "iolens no owners", "biolatency", 0.45),
    ("`tar` of a cached tree", "tar", "iolens fentry", "ext4dist", 0.60),
    ("path of six components, `dcache` on", "lookup", "iolens dcache", "empty lookup", 2.0),
    ("cached read, `files` on", "read", "iolens files", "filetop", None),
    ("cached read, `processes` on", "read", "iolens processes", "filetop", None),
    ("cached read, both on", "read", "iolens files,processes", "filetop", None),
    ("two context switches, both on", "pipe", "iolens files,processes", "runqlat", None),
]
# workload, tracer, target in percent
PROGRAMS = [("tar", "ext4dist", None), ("tar", "iolens fentry", None), ("tar", "iolens light", 0.5),
            ("commit", "ext4dist", None), ("commit", "iolens fentry", 12),
            ("commit", "iolens light", 9),
            *((workload, tracer, None) for workload in ("tar", "commit")
              for tracer in ("filetop", "iolens files", "iolens processes",
                             "iolens files,processes"))]


def last_json(*command):
    done = subprocess.run(command, stdout=subprocess.PIPE, text=True)
    if done.returncode:
        sys.exit(done.stdout or done.returncode)
    return json.loads(done.stdout.splitlines()[-1])


def here(script, *arguments):
    return last_json(sys.executable, HERE / script, *arguments)


def in_guest(options, script, *arguments):
    return last_json(HERE.parent / "guest/run", *options, "--exec", sys.executable, HERE / script,
                     *arguments)


def table(*rows):
    print()
    for row in (rows[0], ["---"] * len(rows[0]), *rows[1:]):
        print("| " + " | ".join(row) + " |")


def verdict(figure, target):
    if target is None:
        return ""
    if round(figure, 1) < -target:
        return f"≤ {target:g}: **not shown**, since the noise is larger than the target"
    return f"≤ {target:g}: " + ("met" if round(figure, 4) <= target else "**missed**")


def compare(figures, unit, with_targets=True):
    rows = []
    for operation, workload, ours, peer, target in COMPARISONS:
        if workload in figures.get(ours, ()) and peer in figures:
            added, theirs = ([traced - bare for traced, bare in zip(figures[name][workload],
                                                                    figures["none"][workload])]
                             for name in (ours, peer))
            ratios = [own / other for own, other in zip(added, theirs)]
            bounds = "" if len(ratios) == 1 else " ({1:.2f} to {2:.2f})".format(
                *median_with_bounds(ratios))
            rows.append([operation, f"{median(added):,.0f}", peer, f"{median(theirs):,.0f}",
                         f"{median(ratios):.2f}{bounds}",
                         verdict(median(ratios), target) * with_targets])
    table(["operation", f"iolens adds, {unit}", "peer", "adds", "ratio", "target"], *rows)


def instructions():
    figures = in_guest(["--icount", "--append", "mitigations=off"], "hooks.py")
    compare(figures, "instructions")
    table(["program", "tracer", "more instructions, %", "target"],
          *([workload, tracer, f"{percent:.1f}", verdict(percent, target)]
            for workload, tracer, target in PROGRAMS
            for percent in [100 * (figures[tracer][workload][0]
                                   / figures["none"][workload][0] - 1)]))
    compare(in_guest(["--icount", "--kernel", "newest"], "hooks.py", "iolens kprobe",
                     "iolens syscall", "ext4dist", "syscount", "empty syscall"),
            "instructions on the newest kernel", with_targets=False)


def clock():
    figures = here("hooks.py")
    compare(figures, "ns")
    table(["cached read, ns", "one thread", "two threads", "ratio", "target"],
          *([name, f"{one:.0f}", f"{two:.0f}", f"{two / one:.2f}",
             verdict(two / one, 1.25 if name.startswith("iolens") else None)]
            for name, own in figures.items() if "read2" in own
            for one, two in [(median(own["read"]), median(own["read2"]))]))


def median_with_bounds(values):
    """The bounds hold the true median 95 times in 100, however the values are spread."""
    ordered, reach = sorted(values), math.ceil(0.98 * math.sqrt(len(values)))
    middle = len(values) // 2
    return ordered[middle], ordered[middle - reach], ordered[middle + reach]


def block():
    added = here("hooks.py", "block")
    ours, theirs = (median_with_bounds(added[name]) for name in ("iolens", "biolatency"))
    ratio = ours[0] / theirs[0]
    is_clear = min(ours[1], theirs[1]) > 0 and not ours[1] / theirs[2] < 0.6 < ours[2] / theirs[1]
    table(["operation", "iolens adds, ns", "peer", "adds", "ratio", "target"],
          ["block request", "{:,.0f} ({:,.0f} to {:,.0f})".format(*ours), "biolatency",
           "{:,.0f} ({:,.0f} to {:,.0f})".format(*theirs), f"{ratio:.2f}",
           verdict(ratio, 0.6) if is_clear else "≤ 0.6: **within the noise**"])


def programs():
    figures = here("programs.py")
    table(["% longer, with 95% bounds", *next(iter(figures.values()))],
          *([name, *("{:.0f} ({:.0f} to {:.0f})".format(*median_with_bounds(
              [100 * (ratio - 1) for ratio in ratios])) for ratios in by_tracer.values())]
            for name, by_tracer in figures.items()))


def daemon():
    figures = here("footprint.py", "small", "large", "start")
    table(["cost", "200 series, 10 mounts", "target", "2,000 series, 500 mounts"],
          *([name, f"{figures['small'][key]:.2f}", verdict(figures["small"][key], target),
             f"{figures['large'][key]:.2f}"] for name, key, target in [
              ("CPU, % of a core", "cpu_percent", 0.15),
              ("resident besides history and maps, MiB", "memory_mib", 12),
              ("kernel maps, MiB", "maps_mib", 20),
              ("query by mount and op, 60 s, p99 ms", "by_mount_ms", 1),
              ("query by cgroup, 60 s, p99 ms", "by_cgroup_ms", 5),
              ("`iolens get`, times `/bin/true`", "get_ratio", 3)]),
          ["start to first answer, s", f"{figures['start']:.2f}", verdict(figures["start"], 1), ""])


def history():
    runs = json.loads(subprocess.run([BIN / "bench_history"], stdout=subprocess.PIPE,
                                     check=True).stdout)
    table(["after a simulated day, p99 ms",
           *(f"{run['series']:,} series, {run['budget'] >> 20} MiB" for run in runs), "target"],
          *([name, *(f"{run[key]['p99_us'] / 1e3:.2f}" for run in runs),
             verdict(runs[0][key]["p99_us"] / 1e3, target)] for name, key, target in [
              ("by mount and op, 60 s", "by_mount_and_op_60s", 1),
              ("by mount and op, 24 h", "by_mount_and_op_24h", 20),
              ("by cgroup, 60 s", "by_cgroup_60s", 5),
              ("`why`, 60 s", "why_60s", None),
              ("`why`, 24 h", "why_24h", 100),
              ("`why`, 24 h, with a finding", "why_24h_with_a_finding", 100),
              ("storing a tick", "add_and_commit", None)]),
          *([name, *(f"{run[key]['percent']:.3f}" for run in runs),
             verdict(runs[0][key]["percent"], target)] for name, key, target in [
              ("watching for findings, % of a core", "watching", 0.02),
              ("the same while one is open", "watching_a_finding", None)]))


def archive():
    figures = here("footprint.py", "archive_small", "archive_large", "recorded")
    small, large = figures["archive_small"], figures["archive_large"]
    table(["30 days on disk", "200 series", "target", "2,000 series"],
          *([name, f"{small[key]:.3g}", verdict(small[key], target), f"{large[key]:.3g}"]
            for name, key, target in [
              ("coarse steps, MiB a day", "mib_a_day", 20),
              ("detail, MiB a minute", "slow_detail_mib_a_minute", None),
              ("recorder, % of a core", "calm_cpu_percent", 0.05),
              ("the same while it keeps detail", "slow_cpu_percent", 0.05),
              ("`why` for ten minutes, CPU seconds", "why_seconds", 1),
              ("`why` for ten minutes, MiB", "why_mib", 64)]),
          ["recorder beside a real daemon, % of a core", f"{figures['recorded']:.3g}",
           verdict(figures["recorded"], 0.05), ""])


def page():
    seconds = here("page.py")
    table(["the web page, on 30 days", "seconds", "target"],
          *([name, f"{seconds[key]:.2f}", verdict(seconds[key], 2)] for name, key in [
              ("Findings: the month", "timeline"),
              ("Findings: its last minutes too", "timeline_whole"),
              ("Overview: every panel", "overview")]))


def cpus():
    mib = in_guest(["--possible-cpus", "255"], "footprint.py", "maps")["maps"]
    table(["255 possible CPUs, every collector on", "MiB", "target"],
          ["kernel maps", f"{mib:.1f}", verdict(mib, 64)])


def growth_verdict(small, large):
    """Neither time nor memory may grow faster than n log n."""
    return verdict(max(large[key] / small[key] for key in ("cpu_ms", "mib")),
                   round(10 * math.log(large["size"]) / math.log(small["size"]), 1))


def growth():
    table(["load", "size", "CPU, ms", "for each", "MiB", "at 10 times: CPU", "MiB", "target"],
          *([name, f"{small['size']:,}", f"{small['cpu_ms']:.1f}", small["each"],
             f"{small['mib']:.1f}", f"{large['cpu_ms']:.1f}", f"{large['mib']:.1f}",
             growth_verdict(small, large)]
            for name, (small, large) in here("growth.py").items()))


def serving():
    table(["load", "size", "CPU, ms", "peak MiB", "at 10 times: CPU", "peak MiB",
           "longest turn, ms of CPU", "target"],
          *([name, f"{small['size']:,}", f"{small['cpu_ms']:.1f}", f"{small['mib']:.1f}",
             f"{large['cpu_ms']:.1f}", f"{large['mib']:.1f}", f"{large['turn_ms']:.1f}",
             growth_verdict(small, large)]
            for name, (small, large) in here("serving.py").items()))


def node():
    subprocess.run([sys.executable, HERE / "node.py"], check=True)


PARTS = {part.__name__: part
         for part in (instructions, clock, block, programs, daemon, history, archive, page, cpus,
                      growth, serving, node)}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(prog="tests/bench/run", description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"of {', '.join(PARTS)}")
    names = parser.parse_args().parts or PARTS
    for name in set(names) - PARTS.keys():
        parser.error(f"no part {name}: there are {', '.join(PARTS)}")
    for name in names:
        PARTS[name]()
        sys.stdout.flush()
