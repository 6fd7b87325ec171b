# SPDX-License-Identifier: MIT
"""Holds an answer of `why` against what was planted."""
import json
import re
from dataclasses import dataclass, field

from lib.recordings import Replay
from lib.rpc import RpcError

ONSET_SECONDS = 3
MARKS = ("cause", "victim", "culprit", "onset")
UNKNOWN = (None, "", "(unknown)", "(other)")
# For a cause or a habit: what an all-clear must list as unmeasured, to have admitted its blindness.
BLIND_SPOTS = {"errors": "error|fail", "aio|uring": "async", "mapped|msync": "fault|mapped",
               "quota|runq": "CPU"}


@dataclass
class Score:
    truth: dict
    answer: dict
    missed: set = field(default_factory=set)
    innocents: list = field(default_factory=list)
    false_all_clear: bool = False
    false_findings: int = 0

    @property
    def harmful(self):
        return bool(self.innocents or self.false_all_clear or self.false_findings)

    @property
    def right(self):
        return not (self.missed or self.harmful)


def chain(finding):
    return finding.get("chain") or [finding["cause"]]


def loads(finding):
    own = [finding["own_load"]] if finding["own_load"] else []
    return finding["neighbours"] + finding.get("holders", []) + own


def sufferers(finding):
    return [(one["cgroup"], one["app"]) for one in finding["waiters"] + finding.get("errors", [])]


def is_program(entry, program):
    """Write-back has a cgroup and no app, and each program has a cgroup to itself."""
    return entry["cgroup"] == program["cgroup"] and entry["app"] in (program["app"], *UNKNOWN)


def is_setting(entry, setting):
    return setting["file"] in entry["file"] and setting["cgroup"] in (None, entry["cgroup"])


def names(finding, culprit):
    limits = [finding["limit"]] if finding.get("limit") else []
    match culprit["kind"]:
        case "program":
            return any(is_program(entry, culprit) for entry in loads(finding))
        case "device":
            return finding.get("slow_device") == culprit["name"]
        case "setting":
            # A cgroup's limit must be the one that is blamed; the host's need only be shown.
            shown = limits + ([] if culprit["cgroup"] else finding.get("settings", []))
            return any(is_setting(entry, culprit) for entry in shown)
        case "origin":
            return any(entry.get("origin") == culprit["name"]
                       for entry in finding["neighbours"] + finding.get("unowned", []))
        case "error":
            return any(entry["error"] == culprit["name"] for entry in finding.get("errors", []))


def has_cause(finding, fault):
    links = chain(finding)
    return ({fault["cause"], *fault["via"]} <= set(links)
            and set(links[links.index(fault["cause"]):]) <= {fault["cause"], *fault["beneath"]})


def misses(findings, fault):
    """The finding that is judged is the first that has the victim, or else the first."""
    if not findings:
        return set(MARKS)
    victim = (fault["victim"]["cgroup"], fault["victim"]["app"])
    finding = next((one for one in findings if victim in sufferers(one)), findings[0])
    culprits = fault["culprits"]
    marks = {"cause": has_cause(finding, fault), "victim": victim in sufferers(finding),
             "culprit": not culprits or any(names(finding, culprit) for culprit in culprits),
             "onset": abs(finding["since"] - fault["onset"]) <= ONSET_SECONDS}
    return {mark for mark in MARKS if not marks[mark]}


def innocents(finding, truth):
    """Programs, limits and devices that are blamed and had no part in it."""
    guilty = sum((fault["culprits"] for fault in truth["faults"]), truth["may_be_blamed"])
    of_kind = {kind: [one for one in guilty if one["kind"] == kind]
               for kind in ("program", "setting", "device")}
    cast = {player["cgroup"] for player in truth["players"]}
    for entry in loads(finding):
        nameless = entry["cgroup"] in UNKNOWN and entry["app"] in UNKNOWN
        # The machine's other programs do compete for its CPUs.
        stranger = entry["resource"] == "cpu" and entry["cgroup"] not in cast
        if not (nameless or stranger or any(is_program(entry, one) for one in of_kind["program"])):
            yield f"{entry['app']} in {entry['cgroup']}"
    limit = finding.get("limit")
    if limit and not any(is_setting(limit, one) for one in of_kind["setting"]):
        yield f"{limit['file']} of {limit['cgroup']}"
    slow = finding.get("slow_device")
    if slow and slow not in (one["name"] for one in of_kind["device"]):
        yield slow


def admits_blindness(answer, fault):
    gaps = " ".join(gap["what"] for gap in answer["unmeasured"])
    return answer["verdict"] == "unknown" or any(
        re.search(kind, f"{fault['cause']} {fault['victim']['habit']}") and re.search(words, gaps)
        for kind, words in BLIND_SPOTS.items())


def judge(truth, answer):
    findings, faults = answer["findings"], truth["faults"]
    return Score(
        truth, answer,
        missed={mark for fault in faults for mark in misses(findings, fault)},
        innocents=sorted({name for finding in findings for name in innocents(finding, truth)}),
        false_all_clear=not findings and not all(admits_blindness(answer, one) for one in faults),
        false_findings=0 if faults else len(findings))


def gist(answer):
    """What a capture must say as the daemon did."""
    return [[finding["mount"], finding["op"], chain(finding), round(finding["since"]),
             finding.get("slow_device"), finding.get("limit"),
             sorted(map(list, sufferers(finding))),
             sorted([entry["cgroup"], entry["app"]] for entry in loads(finding))]
            for finding in answer["findings"]]


def ask(server, question):
    """A refusal for want of measurements is an answer too."""
    try:
        return server.call("why", question)
    except RpcError as refusal:
        if refusal.kind != "not_measured":
            raise
        return {"verdict": "unknown", "summary": [str(refusal)], "findings": [], "unmeasured": []}


def replay(truth_file):
    """Scores the capture that lies beside that file."""
    truth = json.loads(truth_file.read_text())
    with Replay(truth_file.with_suffix(".iolens")) as capture:
        return judge(truth, ask(capture, truth["question"]))
