# SPDX-License-Identifier: MIT
"""Prints the build's interface, to be kept when it is released."""
from interface import PARTS, observe
from lib.daemon import Daemon, run_program
from lib.system import remove_scratch

print(f"# The interface of {run_program('iolens', '--version').stdout.strip()}, "
      "from `python3 -m interface`. Later builds may only add to it.")
try:
    with Daemon(hooks="syscall") as daemon:
        for part in PARTS:
            print(f"\n# {PARTS[part].__doc__}")
            for subject, words in sorted(observe(part, daemon).items()):
                print(f"{subject}:", *sorted(words))
finally:
    remove_scratch()
