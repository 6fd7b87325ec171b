# SPDX-License-Identifier: MIT
"""The interface of a build, as facts that a later build must still have.

A fact is a subject and a word about it. `python3 -m interface`, run as root in tests/, prints those
of the build, a subject to a line; a release's are kept in VERSION.txt.
"""
import collections
from pathlib import Path

from interface import commands, config, prometheus, protocol

PARTS = {
    "method": protocol.methods,
    "param": protocol.parameters,
    "field": protocol.fields,
    "error": protocol.errors,
    "metric": protocol.metrics,
    "flags": commands.flags,
    "output": commands.outputs,
    "exit": commands.exit_codes,
    "config": config.keys,
    "prometheus": prometheus.families,
}
RELEASES = sorted(Path(__file__).parent.glob("*.txt"))


def observe(part, daemon):
    """{subject: its words}"""
    facts = collections.defaultdict(set)
    for subject, words in PARTS[part](daemon):
        facts[f"{part} {subject}"].update(map(str, words))
    return dict(facts)


def read(release, part):
    lines = (line.rpartition(":") for line in release.read_text().splitlines()
             if line.startswith(part + " "))
    return {subject: set(words.split()) for subject, _, words in lines}


def missing(released, found):
    """What was released and is gone, as lines. Whatever has been added does not matter."""
    return [f"{subject}: {' '.join(sorted(words - found.get(subject, set())))}"
            for subject, words in released.items()
            if subject not in found or not words <= found[subject]]
