# SPDX-License-Identifier: MIT
"""The published schemas accept what a later release adds; the tests' closed copies do not."""
import copy

import jsonschema
import pytest

from lib.relay import Relay
from lib.replies import real_replies
from lib.rpc import Client, validator

OPEN_SETS = {"op", "io", "cause", "waiting", "hooks", "mount_events", "collector", "kind", "unit",
             "symptom", "event", "code"}
# Their keys are the names of labels, so even a closed schema takes any.
MAPS = {"where", "labels", "values"}

pytestmark = pytest.mark.unsanitized


@pytest.fixture(scope="module")
def replies():
    return real_replies()


def shortened(value):
    """Lists keep their first item, since each change validates the whole reply again."""
    if isinstance(value, list):
        return [shortened(item) for item in value[:1]] if value and isinstance(
            value[0], dict) else value
    if isinstance(value, dict):
        return {name: shortened(item) for name, item in value.items()}
    return value


def objects_in(value, path=()):
    if isinstance(value, dict) and not MAPS.intersection(path):
        yield path, value
    if isinstance(value, (dict, list)):
        for key, item in value.items() if isinstance(value, dict) else enumerate(value):
            yield from objects_in(item, (*path, key))


def verdicts(reply, path=(), **changes):
    """Whether the published schema and the closed one accept the reply with these fields."""
    changed = part = copy.deepcopy(shortened(reply.value))
    for key in path:
        part = part[key]
    part.update(changes)
    return tuple(validator(reply.schema, reply.part, strict).is_valid(changed)
                 for strict in (False, True))


def test_both_accept_this_release(replies):
    assert {verdicts(reply) for reply in replies} == {(True, True)}


def test_only_the_published_ones_accept_a_new_field(replies):
    paths = set()
    for reply in replies:
        for path, _ in objects_in(shortened(reply.value)):
            assert verdicts(reply, path, novel=1) == (True, False), (reply.schema, path)
            paths.add((reply.schema, *path))
    assert paths >= {("slow", "calls", 0, "causes"), ("query", "rows", 0, "points", 0),
                     ("why", "findings", 0), ("error", "data"), ("notify", "result")}


def test_only_the_published_ones_accept_a_new_value(replies):
    tried = set()
    for reply in replies:
        for path, fields in objects_in(shortened(reply.value)):
            # A loss may also be that of a part of the daemon which is no collector.
            for name in OPEN_SETS.intersection(fields) if path[:1] != ("lost",) else ():
                if (name, path[-2:]) == ("op", ("disks", 0)):
                    continue
                novel = -32099 if name == "code" else "novel"
                assert verdicts(reply, path, **{name: novel}) == (True, False), (
                    reply.schema, path, name)
                tried.add(name)
    assert tried == OPEN_SETS


def test_neither_accepts_a_wrong_type_or_an_unknown_parameter(replies):
    [why] = (reply for reply in replies if reply.schema == "why")
    assert verdicts(why, ("findings", 0), cause=7) == (False, False)
    assert verdicts(why, verdict="novel") == (False, False)
    for strict in False, True:
        assert not validator("query", "params", strict).is_valid({"metric": "x", "novel": 1})


def test_the_test_client_is_strict(daemon, cleanup):
    for change in {"novel": 1}, {"mount_events": "novel"}:
        relay = cleanup(Relay(daemon, status=lambda result: result.update(change)))
        with Client(relay.socket) as client, pytest.raises(jsonschema.ValidationError,
                                                           match="novel"):
            client.call("status")
