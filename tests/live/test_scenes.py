# SPDX-License-Identifier: MIT
"""A scene for each cause, played live; and the captures of many more. See docs/scoreboard.md."""
import pytest

from lib.place import KERNEL, REPO
from scenes import board, score
from scenes.planting import NotPlanted, Watchers, plant
from scenes.plots import PLOTS

CAPTURES = sorted((REPO / "tests/scenes/captures").rglob("*.json"))
ON_THIS_MACHINE = ["disk_slows", "slow_journal", "inode_lock", "frozen", "slow_fuse", "full"]
IN_A_GUEST = ["dm_delay", "io_max", "cpu_max", "cpu_neighbour", "dirty_limit", "memory_max",
              "dead_nfs"]
if KERNEL == "newest":
    # There a quota slows no call: test_why.py has what is said instead.
    IN_A_GUEST.remove("cpu_max")
SEED, SECONDS, TRIES = 5, (4, 5), 4
# SEED draws XFS for it, where the wait falls outside the calls and `why` can only own up to it.
OWN_SEEDS = {"cpu_neighbour": 6}


def told(result):
    return f"{board.row(result)}\n{board.explanation(result)}"


@pytest.fixture(scope="module")
def watchers(daemon):
    with Watchers({"default": daemon}) as made:
        yield made


@pytest.mark.unsanitized
@pytest.mark.parametrize("name", ON_THIS_MACHINE + [
    pytest.param(name, marks=pytest.mark.guest_only(kernel="6.12")) for name in IN_A_GUEST])
def test_a_planted_cause_is_found(watchers, folder, name):
    """A busy machine adds stalls of its own, which are not in the truth. So there are retries."""
    failures, seed = [], OWN_SEEDS.get(name, SEED)
    for _ in range(TRIES):
        try:
            [(truth_file, live)] = plant(PLOTS[name], seed, watchers, folder, SECONDS).items()
        except NotPlanted as reason:
            failures.append(f"not planted: {reason}")
            continue
        result = score.replay(truth_file)
        if result.right and score.gist(result.answer) == score.gist(live):
            return
        failures.append(f"{told(result)}live: {score.gist(live)}")
    pytest.fail("\n".join(failures))


@pytest.mark.parametrize("truth_file", CAPTURES, ids=lambda file: f"{file.parent.name}-{file.stem}")
def test_a_capture_is_judged_rightly(truth_file):
    result = score.replay(truth_file)
    assert result.right, told(result)
