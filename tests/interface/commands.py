# SPDX-License-Identifier: MIT
"""What the programs' command lines take and give."""
import json
import re
import shlex

from lib.daemon import run_program
from lib.filesystems import mount_new
from lib.relay import Relay

CSV_COMMANDS = ["fs", "block", "runq", "mounts", "metrics", "slow", "stuck", "why",
                "hist fs.latency", "query fs.latency --by op", "query fs.bytes --step 30s",
                "waits", "files", "procs"]
JSON_COMMANDS = ["overview", "ext4", "xfs", "fs", "block", "runq", "mounts", "metrics", "status",
                 "slow", "stuck", "why", "query fs.latency", "waits", "files", "procs", "diff"]
OUTCOMES = [
    "iolens status", "iolens --help", "iolens --version", "iolens absent", "iolens fs --absent",
    "iolens query absent", "iolens fs absent=1", "iolens fs op=absent", "iolens fs /absent",
    "iolens mounts /absent", "iolens mounts op=read", "iolens status --socket /absent",
    "iolens get self.memory value", "iolens get dcache.lookups sum --default 0",
    "iolens line '{self.memory value}' --timeout 30", "iolens line '{dcache.lookups sum}'",
    "iolens prometheus --socket /absent", "iolens check self.memory value",
    "iolens check self.memory value --warn 1", "iolens check self.memory value --crit 1",
    "iolens check dcache.lookups sum", "iolens check self.memory value --absent",
    "iolensd --help", "iolensd --version", "iolensd --absent", "iolensd --hooks absent",
    "iolensd --check-config --config /dev/null", "iolensd --check-config --config /absent",
]
DAEMON_ARGUMENTS = {"PATH": "/run/a.sock", "FILE": "/dev/null", "METHOD": "syscall",
                    "C,...": "all", "DIR": "/"}


def listed_flags(help_text):
    """Yields (flag, the name of its argument or "")."""
    for short, flag, argument in re.findall(r"^  (?:(-\w), )?(--[\w-]+)(?: (\S+))?", help_text,
                                            re.MULTILINE):
        yield from ((name, argument) for name in (short, flag) if name)


def flags(_):
    """The commands and their flags. One that ends in = takes an argument."""
    overall = run_program("iolens", "--help").stdout
    listing = overall.partition("Commands:\n")[2].partition("\n\n")[0]
    for command in (line.split()[0] for line in listing.splitlines()):
        listed = listed_flags(run_program("iolens", command, "--help").stdout)
        yield f"iolens {command}", [flag + "=" * bool(argument) for flag, argument in listed]
    # The client's help comes from its parser's table, and the daemon's does not: so each is tried.
    for flag, argument in listed_flags(run_program("iolensd", "--help").stdout):
        words = [flag, DAEMON_ARGUMENTS.get(argument, "1")] if argument else [flag]
        if run_program("iolensd", "--check-config", "--config", "/dev/null", *words,
                       check=False).returncode == 0:
            yield "iolensd", [flag + "=" * bool(argument)]


def outputs(daemon):
    """The columns of --csv, each with its place, and the keys of --json."""
    for collector in "files", "processes":
        daemon.iolens("enable", collector)
    with mount_new("ext4") as ext4, mount_new("xfs") as xfs:
        for mount in ext4, xfs:
            daemon.wait_monitored(mount)
        daemon.settle()
        for line in CSV_COMMANDS:
            headings = daemon.iolens(*line.split(), "--csv").stdout.partition("\n")[0].split(",")
            yield f"{line} --csv", [f"{place:02}={name}" for place, name in enumerate(headings, 1)]
        for line in JSON_COMMANDS:
            yield f"{line} --json", json.loads(daemon.iolens(*line.split(), "--json").stdout)


def exit_codes(daemon):
    """What each of these command lines exits with."""
    daemon.settle()
    # Losses elsewhere on this host would make any check UNKNOWN, and a stuck call CRITICAL.
    with Relay(daemon, query=lambda result: result.update(lost=0),
               stuck=lambda result: result.update(calls=[])) as relay:
        for line in OUTCOMES:
            yield line, [run_program(*shlex.split(line), check=False,
                                     env={"IOLENS_SOCKET": str(relay.socket)}).returncode]
