# SPDX-License-Identifier: MIT
"""What the kernel says that a process has loaded, apart from what the process says."""
import contextlib
import json
from pathlib import Path

from lib.system import run


def descriptors(pid):
    """The fields of each /proc/PID/fdinfo file."""
    found = []
    for path in Path(f"/proc/{pid}/fdinfo").iterdir():
        with contextlib.suppress(FileNotFoundError):
            lines = (line.partition(":") for line in path.read_text().splitlines())
            found.append({name: value.strip() for name, _, value in lines})
    return found


def links(pid):
    """Each has `link_type` and `prog_id`, and `tp_name` if it is on a raw tracepoint."""
    return [fields for fields in descriptors(pid) if "link_id" in fields]


def program_ids(pid):
    return {int(fields["prog_id"]) for fields in descriptors(pid) if "prog_id" in fields}


def loaded_program_ids():
    return {program["id"] for program in json.loads(run("bpftool", "-j", "prog").stdout)}


def attached_program_names(pid):
    """Cut to 15 bytes, as the kernel has them."""
    attached = {int(fields["prog_id"]) for fields in links(pid)}
    return {program["name"][:15] for program in json.loads(run("bpftool", "-j", "prog").stdout)
            if program["id"] in attached}


def tracepoints(pid):
    return {fields["tp_name"] for fields in links(pid) if "tp_name" in fields}


def map_bytes(pid):
    sizes = {fields["map_id"]: int(fields["memlock"])
             for fields in descriptors(pid) if "map_id" in fields}
    return sum(sizes.values())
