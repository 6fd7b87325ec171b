# SPDX-License-Identifier: MIT
"""Where the tests run, and which build they test."""
import os
from pathlib import Path

REPO = Path(__file__).resolve().parents[2]
BIN = Path(os.environ.get("IOLENS_BIN", REPO / "build/bin")).resolve()

KERNEL = os.environ.get("IOLENS_GUEST", "")
IN_GUEST = bool(KERNEL)
BOOT = os.environ.get("IOLENS_BOOT", "plain")

_settings = BIN.parent / "CMakeCache.txt"
SANITIZED = _settings.exists() and "IOLENS_SANITIZE:BOOL=ON" in _settings.read_text()

# Best first. Only `syscall` is sure to work on the machine that runs the tests.
if not IN_GUEST:
    HOOK_METHODS = ["syscall"]
elif BOOT == "zfs":
    HOOK_METHODS = ["auto", "syscall"]
elif KERNEL == "newest":
    # It is preemptible: test_preemption.py has what `fentry` does there.
    HOOK_METHODS = ["kprobe", "syscall"]
else:
    HOOK_METHODS = ["fentry", "kprobe", "syscall"]

# Seconds to wait for something that should take a moment: machines are busy and guests are slow.
PATIENCE = 180 if IN_GUEST else 60
