# SPDX-License-Identifier: MIT
"""The scoreboard, as text."""
import json

from scenes.score import MARKS, chain

ROW = "{:<24} {:<10} {:<14} {:<9} {:<24} {}"


def remarks(score):
    missed = [mark for mark in MARKS if mark in score.missed]
    return "; ".join(filter(None, [
        missed and "wrong " + ", ".join(missed),
        score.innocents and "INNOCENT: " + ", ".join(score.innocents),
        score.false_all_clear and "FALSE ALL-CLEAR",
        score.false_findings and "FINDING IN A CONTROL"])) or "right"


def row(score):
    faults = score.truth["faults"]
    said = " + ".join(">".join(chain(finding)) for finding in score.answer["findings"])
    return ROW.format(score.truth["scene"], "+".join(score.truth["filesystems"]) or "-",
                      faults[0]["victim"]["habit"] if faults else "-",
                      "+".join(fault["cause"] for fault in faults) or "-",
                      said or score.answer["verdict"], remarks(score))


def explanation(score):
    """The truth, and what `why` said."""
    truth, answer = score.truth, score.answer
    start = truth["question"]["start"]
    lines = [truth["story"]]
    lines += [f"planted at +{fault['onset'] - start:.1f}s: {fault['cause']}, for "
              f"{fault['victim']['app']}, by {json.dumps(fault['culprits'])}"
              for fault in truth["faults"]]
    lines += [f"{one['app']}: {one['habit']}, {one['calm']['mean_ms']} ms and then "
              f"{one['then']['mean_ms']} ms" for one in truth["players"]]
    lines += [f"> {line}" for line in answer["summary"]]
    for finding in answer["findings"]:
        lines += [f"since +{finding['since'] - start:.1f}s:"]
        lines += [f"> {line}" for line in finding["lines"]]
    return "".join(f"    {line}\n" for line in lines)


def totals(scores):
    incidents = [score for score in scores if score.truth["faults"]]
    controls = [score for score in scores if not score.truth["faults"]]
    marks = ", ".join(f"{mark} {sum(mark not in score.missed for score in incidents)}"
                      for mark in MARKS)
    return (f"{sum(score.right for score in incidents)} of {len(incidents)} incidents right "
            f"({marks}); innocents blamed in {sum(bool(score.innocents) for score in scores)}, "
            f"false all-clears {sum(score.false_all_clear for score in scores)}, findings in "
            f"{sum(not score.right for score in controls)} of {len(controls)} controls")


def table(scores, verbose=False):
    lines = [ROW.format("scene", "on", "victim's I/O", "planted", "said", "score")]
    for score in scores:
        lines.append(row(score))
        if verbose and not score.right:
            lines.append(explanation(score))
    return "\n".join([*lines, totals(scores)])
