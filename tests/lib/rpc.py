# SPDX-License-Identifier: MIT
"""A JSON-RPC client that holds every reply to its method's schema."""
import collections
import functools
import itertools
import json
import os
import socket

from lib.place import IN_GUEST, PATIENCE, REPO

SCHEMAS = REPO / "proto/schema"
# Validation takes seconds under emulation.
VALIDATE = os.environ.get("IOLENS_VALIDATE", "0" if IN_GUEST else "1") == "1"


class RpcError(Exception):
    def __init__(self, error):
        super().__init__(error["message"])
        self.code, self.message, self.data = error["code"], error["message"], error["data"]
        self.kind = self.data["kind"]


def published_schemas():
    """{file name: schema}, as installed: they let a later release add fields and values."""
    return {path.name: json.loads(path.read_text()) for path in SCHEMAS.glob("*.json")}


def closed(schema):
    """A copy that allows only the fields that it lists, and the values under `examples`."""
    if isinstance(schema, list):
        return [closed(part) for part in schema]
    if not isinstance(schema, dict):
        return schema
    copy = {keyword: closed(part) for keyword, part in schema.items()}
    if "examples" in copy:
        copy["enum"] = copy.pop("examples")
    # Without a type, `properties` is a condition on a few fields and not the list of them.
    if "type" in copy and "properties" in copy:
        copy.setdefault("additionalProperties", False)
    return copy


@functools.cache
def validator(method, part, strict=True):
    import jsonschema

    schemas = closed(published_schemas()) if strict else published_schemas()
    store = {(SCHEMAS / name).as_uri(): schema for name, schema in schemas.items()}
    address = (SCHEMAS / f"{method}.json").as_uri()
    resolver = jsonschema.RefResolver(address, store[address], store=store)
    return jsonschema.Draft202012Validator({"$ref": f"#/$defs/{part}"}, resolver=resolver)


def validate(method, part, value):
    if VALIDATE:
        validator(method, part).validate(value)


def request(method, request_id, /, **params):
    """A request for `Client.send`, alone or in a batch."""
    return {"jsonrpc": "2.0", "id": request_id, "method": method, "params": params}


class Client:
    def __init__(self, path, check_schemas=True):
        self.check_schemas = check_schemas
        self.socket = socket.socket(socket.AF_UNIX)
        self.socket.settimeout(PATIENCE)
        try:
            self.socket.connect(os.fspath(path))
        except OSError:
            self.socket.close()
            raise
        self._lines = self.socket.makefile("rb")
        self._ids = itertools.count(1)
        self._notifications = collections.deque()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.close()

    def close(self):
        self._lines.close()
        self.socket.close()

    def send(self, message):
        """Sends bytes as they are, and anything else as a line of JSON."""
        if not isinstance(message, bytes):
            message = json.dumps(message, default=os.fspath).encode() + b"\n"
        self.socket.sendall(message)

    def receive_line(self):
        return self._lines.readline()

    def receive(self):
        """The next message, which must be valid UTF-8, or None when the daemon has hung up."""
        line = self.receive_line()
        return json.loads(line.decode()) if line else None

    def call(self, method, params=None, /, **more):
        """Returns the result, or raises RpcError."""
        params = json.loads(json.dumps({**(params or {}), **more}, default=os.fspath))
        request_id = next(self._ids)
        self.send({"jsonrpc": "2.0", "id": request_id, "method": method, "params": params})
        while (reply := self.receive()) and "id" not in reply:
            self._notifications.append(reply)
        assert reply, f"the daemon hung up during {method}"
        assert (reply["jsonrpc"], reply["id"]) == ("2.0", request_id)
        if "error" in reply:
            raise RpcError(reply["error"])
        if self.check_schemas:
            validate(method, "params", params)
            validate(method, "result", reply["result"])
        return reply["result"]

    def notification(self):
        """The next notification's params: subscription, topic and result."""
        message = self._notifications.popleft() if self._notifications else self.receive()
        assert message and message["method"] == "notify"
        if self.check_schemas:
            validate("notify", "params", message["params"])
        return message["params"]
