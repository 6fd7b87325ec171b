# SPDX-License-Identifier: MIT
"""What `iolens prometheus` exports."""
import itertools
import re

from lib.daemon import run_program
from lib.dashboards import Relay, Samples
from lib.filesystems import mount_new


def with_every_series(daemon, mount):
    """For a Relay: each metric in the daemon's catalogue has rows, whatever this kernel can do.

    A family's labels show only in its samples.
    """
    catalogue = {metric["name"]: metric for metric in daemon.call("metrics")["metrics"]}
    filesystem = daemon.wait_monitored(mount)
    present = {"fsid": filesystem["fsid"], "disk": mount.disk.name}
    gap = {"labels": {"fstype": "ext4", "op": "read"}, "partial": True, "reason": "unseen"}
    finding = dict.fromkeys(("mount", "disk", "op", "cause", "root_cause"), "any")

    def values(metric, label):
        return [value["name"] for value in metric["values"].get(label, ())] or [
            present.get(label, "any")]

    def edit(request, ask):
        if request["method"] == "query":
            metric, by = catalogue[request["params"]["metric"]], request["params"]["by"]
            rows = [{"labels": dict(zip(by, row)), "count": 1, "sum": 1, "value": 1, "buckets": []}
                    for row in itertools.product(*(values(metric, label) for label in by))]
            return {"jsonrpc": "2.0", "id": request["id"],
                    "result": {"rows": rows, "unmeasured": [gap]}}
        if request["method"] == "findings":
            return {"jsonrpc": "2.0", "id": request["id"], "result": {"findings": [finding]}}
        reply = ask(request)
        for metric in reply["result"].get("metrics", ()):
            metric["available"] = True
        for disk in reply["result"].get("disks", ()):
            disk["model"] = "any"
        return reply

    return edit


def families(daemon):
    """Each family with its type and its labels, and those that --who adds."""
    with mount_new() as mount, Relay(daemon, with_every_series(daemon, mount)) as relay:
        plain, with_who = (run_program("iolens", "prometheus", "--socket", relay.socket,
                                       *flags).stdout for flags in ((), ("--who",)))

    def labels(samples, family):
        names = (family, family + "_bucket")
        return {label for name, own, _ in samples if name in names for label in own}

    samples, samples_with_who = Samples(plain), Samples(with_who)
    for family, kind in re.findall(r"^# TYPE (\w+) (\w+)$", plain, re.MULTILINE):
        always = labels(samples, family)
        yield family, [f"type={kind}", *always,
                       *(f"who={label}" for label in labels(samples_with_who, family) - always)]
