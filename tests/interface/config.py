# SPDX-License-Identifier: MIT
"""What the config file takes."""
import re

from lib.daemon import run_program
from lib.system import new_folder

SAMPLES = ["on", "no", "64", "1MiB", "10ms", "/", "/run/a.sock", "auto", "fentry", "kprobe",
           "syscall"]


def keys(_):
    """Each section's keys, with those of some sample values that they take."""
    file = new_folder() / "iolens.conf"

    def check(text):
        file.write_text(text)
        return run_program("iolensd", "--check-config", "--config", file, check=False)

    for section in re.findall(r"^\[\w+\]$", check("").stdout, re.MULTILINE):
        listed = check(f"{section}\nany_name = on\n").stderr.partition("use one of: ")[2]
        for key in listed.replace(",", " ").split() or ["any_name"]:
            yield f"{section} {key}", [value for value in SAMPLES
                                       if check(f"{section}\n{key} = {value}\n").returncode == 0]
