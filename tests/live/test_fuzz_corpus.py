# SPDX-License-Identifier: MIT
"""Replays what tests/fuzz/run starts from, which includes every input that once found a fault."""
import pytest

from lib.daemon import run_program
from lib.place import REPO

CORPORA = REPO / "tests/fuzz/corpus"


@pytest.mark.parametrize("name", sorted(corpus.name for corpus in CORPORA.iterdir()))
def test_corpus(name):
    inputs = sorted(map(str, (CORPORA / name).iterdir()))
    assert run_program(f"fuzz_{name}", *inputs).stdout.splitlines() == inputs
