# SPDX-License-Identifier: MIT
"""What the daemon's socket takes and gives."""
import time

from interface import schemas
from lib.replies import real_replies
from lib.rpc import RpcError

# Sent beside each parameter that is tried.
NEEDED = {"query": {"metric": "fs.latency"}, "subscribe": {"topic": "mounts"},
          "enable": {"collector": "sched"}, "disable": {"collector": "dcache"}}
OWN_VALUES = {"where": {"fstype": "*"}, "not": {"fstype": "tmpfs"}, "params": {}}
WORDS = ["total", "op", "count", "time", "duration", "slow", "mounts"]


def valid_names(daemon, method, params=None):
    return daemon.refusal(method, params).data["valid"]


def methods(daemon):
    """The methods, and the topics of `subscribe`."""
    for method in valid_names(daemon, "absent"):
        yield method, []
    yield "subscribe", valid_names(daemon, "subscribe", {"topic": "absent"})


def accepts(client, method, params):
    try:
        client.call(method, params)
    except RpcError as error:
        # A method whose collector is off says so only once the request is sound.
        assert error.kind in ("invalid_params", "not_measured"), error
        return error.kind == "not_measured"
    return True


def parameters(daemon):
    """Each method's parameters, with the types of value and the =words that they take."""
    cursor = daemon.mark()
    for method in valid_names(daemon, "absent"):
        for name in valid_names(daemon, method, {"absent": 1}):
            with daemon.connect(check_schemas=False) as client:
                needed = NEEDED.get(method, {})
                if method == "unsubscribe":
                    needed = client.call("subscribe", topic="mounts")
                number = time.time() - 2.5 if name in ("start", "end") else 2.5
                samples = [None, True, int(number), number, ["op"], OWN_VALUES.get(name),
                           needed.get(name), cursor, *WORDS]
                yield f"{method} {name}", [
                    f"={value}" if value in WORDS else schemas.type_of(value) for value in samples
                    if accepts(client, method, {**needed, name: value})]


def fields(_):
    """The fields of replies: their types, whether they are always there, and their =values."""
    for schema, part in {(reply.schema, reply.part) for reply in real_replies()}:
        yield from schemas.fields(schema, part, schema)
    yield from schemas.fields("mounts", "notification", "mount_event")


def errors(_):
    """Errors that the daemon really gave, with their codes."""
    for reply in real_replies():
        if reply.schema == "error":
            yield reply.value["data"]["kind"], [reply.value["code"]]


def metrics(daemon):
    """Each metric, its labels, and their values with any unit; and each kind's statistics."""
    for metric in daemon.call("metrics")["metrics"]:
        name = metric["name"]
        yield name, [f"{field}={metric[field]}" for field in ("kind", "unit", "collector")]
        yield name, [f"distinct={metric['distinct'] or ''}"]
        yield f"{name} labels", metric["labels"]
        for label, values in metric["values"].items():
            yield f"{name} {label}", [
                f"={value['name']}" + (f"/{value['unit']}" if value["unit"] else "")
                for value in values]
    for reply in real_replies():
        if reply.schema == "query":
            yield f"of kind {reply.value['kind']}", reply.value["rows"][0]
