# SPDX-License-Identifier: MIT
"""Whatever a release offered is still there: tests/interface holds each release's interface."""
import pytest

import interface
from interface.schemas import type_of
from lib.relay import Relay
from lib.replies import real_replies
from lib.rpc import Client

pytestmark = pytest.mark.unsanitized
releases = pytest.mark.parametrize("release", interface.RELEASES, ids=lambda path: path.stem)


@releases
@pytest.mark.parametrize("part", interface.PARTS)
def test_nothing_released_is_gone_or_changed(start_daemon, release, part):
    released = interface.read(release, part)
    assert released
    assert interface.missing(released, interface.observe(part, start_daemon(hooks="syscall"))) == []


def faults(released, path, value):
    """Where a reply's value breaks with the released fields at and below its path."""
    [types] = (word.split("|") for word in released[path] if word != "always" and word[0] != "=")
    if type_of(value) not in types and not (type_of(value) == "integer" and "number" in types):
        yield f"{path} is {value!r}"
    elif isinstance(value, list):
        for item in value:
            yield from faults(released, path + "[]", item)
    elif isinstance(value, dict):
        for inner, words in released.items():
            parent, _, name = inner.rpartition(".")
            if parent == path and name in value:
                yield from faults(released, inner, value[name])
            elif parent == path and "always" in words:
                yield f"{inner} is missing"


@releases
def test_real_replies_have_the_released_fields(release):
    released = interface.read(release, "field")
    assert [fault for reply in real_replies()
            for fault in faults(released, f"field {reply.schema}", reply.value)] == []


@releases
def test_a_field_that_is_gone_or_retyped_is_noticed(release):
    [why] = (reply.value for reply in real_replies() if reply.schema == "why")
    finding = {**why["findings"][0], "share": "most", "novel": 1}
    del finding["cause"]
    assert set(faults(interface.read(release, "field"), "field why",
                      {**why, "findings": [finding]})) == {
        "field why.findings[].cause is missing", "field why.findings[].share is 'most'"}


@releases
def test_a_metric_that_is_renamed_or_changed_is_noticed(daemon, cleanup, release):
    def change(result):
        metrics = {metric["name"]: metric for metric in result["metrics"]}
        metrics["self.cpu"]["name"] = "self.time"
        metrics["fs.latency"]["unit"] = "count"
        metrics["fs.bytes"]["labels"].remove("op")
        metrics["fs.time"]["labels"].append("novel")

    changed = cleanup(Client(cleanup(Relay(daemon, metrics=change)).socket))
    gone = interface.missing(interface.read(release, "metric"),
                             interface.observe("metric", changed))
    assert [line for line in gone if "self.cpu" not in line] == [
        "metric fs.bytes labels: op", "metric fs.latency: unit=ns"]
    assert any(line.startswith("metric self.cpu:") for line in gone)
