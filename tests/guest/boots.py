# SPDX-License-Identifier: MIT
"""The kinds of boot that a test can ask for, with `guest_only(boot=NAME)`."""

# Each value holds fields of machine.Machine.
BOOTS = {
    "plain": {},
    "preempt": {"append": "preempt=full", "possible_cpus": 255},
    "lockdown": {"append": "lockdown=integrity"},
    # With a thread for each CPU, this guest has frozen while the daemon was stopped and started.
    "systemd": {"systemd": True, "accel": "tcg,thread=single"},
    "zfs": {"kernel": "6.1", "zfs": True},
}
