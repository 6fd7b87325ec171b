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


def static_variable(pid, name):
    """The map that holds it, as bpftool shows that, and its offset in the map's one value."""
    ids = {int(fields["map_id"]) for fields in descriptors(pid) if "map_id" in fields}
    for held in json.loads(run("bpftool", "-j", "map").stdout):
        if held["id"] in ids and held.get("name", "").endswith(".bss"):
            dump = json.loads(run("bpftool", "-j", "btf", "dump", "id", held["btf_id"]).stdout)
            by_name = {each["name"]: each for each in dump["types"]}
            for variable in by_name[".bss"]["vars"] if name in by_name else ():
                if variable["type_id"] == by_name[name]["id"]:
                    return held, variable["offset"]
    raise LookupError(name)


def map_bytes(pid):
    sizes = {fields["map_id"]: int(fields["memlock"])
             for fields in descriptors(pid) if "map_id" in fields}
    return sum(sizes.values())
