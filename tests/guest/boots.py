# SPDX-License-Identifier: MIT
"""The kinds of boot that a test can ask for, with `guest_only(boot=NAME)`."""

# Each value holds fields of machine.Machine.
BOOTS = {
    "plain": {},
    "preempt": {"append": "preempt=full", "possible_cpus": 255},
    "lockdown": {"append": "lockdown=integrity"},
    "cgroup-v1": {"kernel": "6.1", "append": "systemd.unified_cgroup_hierarchy=0"},
    "systemd": {"systemd": True},
    "zfs": {"kernel": "6.1", "zfs": True},
}
