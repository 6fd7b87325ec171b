# SPDX-License-Identifier: MIT
"""Files of version 1 give the same figures for ever."""
import json

import pytest

from lib.daemon import run_program
from lib.place import BIN, REPO
from lib.recordings import Replay
from lib.system import run

SAMPLE = REPO / "tests/samples/version-1.iolens"
EXPECTED = json.loads(SAMPLE.with_suffix(".json").read_text())


def assert_holds(answer, expected, name=None):
    """An answer may gain fields. A time may be rounded to another millisecond."""
    if isinstance(expected, dict):
        for key, value in expected.items():
            assert_holds(answer[key], value, key)
    elif isinstance(expected, list):
        assert len(answer) == len(expected), name
        for pair in zip(answer, expected):
            assert_holds(*pair, name)
    elif name in ("start", "end", "time", "since"):
        assert answer == pytest.approx(expected, abs=0.0015), name
    else:
        assert answer == expected, name


def test_the_sample_gives_its_expected_answers():
    with Replay(SAMPLE) as replay:
        for case in EXPECTED:
            assert_holds(replay.call(case["method"], case["params"]), case["result"])
        assert replay.call("status")["recording"]["damage"] == []


def test_the_hourly_sample_gives_its_counts_and_its_verdicts():
    """The first file of tests/samples/make_days.c."""
    with Replay(SAMPLE.with_name("version-1-hours.iolens")) as replay:
        [row] = replay.call("query", metric="fs.latency", where={"app": "db"}, window=86400)["rows"]
        hours = replay.call("verdicts", window=86400)["hours"]
    assert row["count"] == 20 * 86400
    assert [len(hour["findings"]) for hour in hours] == [0] * 5 + [1] + [0] * 18
    [finding] = hours[5]["findings"]
    assert (finding["since"] - hours[5]["start"], finding["end"] - finding["since"]) == (600, 20)
    assert (finding["mount"], finding["neighbours"][0]["app"]) == ("/data", "backup")


def test_it_holds_the_work_that_was_done():
    with Replay(SAMPLE) as replay:
        answer = replay.call("query", metric="fs.latency", by=["op"], window="total",
                             where={"app": ["worka2-6", "worka2-7"]})
    assert {row["labels"]["op"]: row["count"] for row in answer["rows"]} == {
        "write": 5, "fsync": 37, "read": 1}


def test_the_client_reads_it_without_a_daemon():
    [why] = (case for case in EXPECTED if case["method"] == "why")
    shown = run_program("iolens", "--from", SAMPLE, "why", check=False).stdout
    assert why["result"]["findings"][0]["mount"] in shown


@pytest.mark.unsanitized
@pytest.mark.parametrize("stated, words", [(1 << 33, "more than the limit of 16 MiB"),
                                           (1 << 20, "checksum is wrong")])
def test_a_frame_of_8_gib_is_refused_in_little_memory(tmp_path, stated, words):
    """Each block is one byte, repeated 128 Ki times."""
    blocks = [(1 << 20 | 2 | last).to_bytes(3, "little") + b" " for last in [0] * 65535 + [1]]
    bomb = tmp_path / "bomb"
    bomb.write_bytes(b"\x28\xb5\x2f\xfd\xc4\x50" + stated.to_bytes(8, "little")
                     + b"".join(blocks) + bytes(4))
    done = run("prlimit", f"--as={64 << 20}", "--cpu=1", BIN / "iolens-archive", "serve", bomb,
               check=False)
    assert done.returncode == 1 and words in done.stderr
