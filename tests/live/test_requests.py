# SPDX-License-Identifier: MIT
"""JSON-RPC as clients speak it, well and badly, and each limit of the protocol."""
import json
import os
import socket

import pytest

from lib.rpc import request, validate
from lib.system import wait_for

NOBODY = 65534


def assert_error(reply, kind, words, request_id=None):
    validate("error", "error", reply["error"])
    assert (reply["id"], reply["error"]["data"]["kind"]) == (request_id, kind), reply
    assert words in reply["error"]["message"]


@pytest.fixture
def client(daemon, cleanup):
    return cleanup(daemon.connect())


HEAD = b'{"jsonrpc":"2.0","id":7,'


@pytest.mark.parametrize("line, kind, words, request_id", [
    (b"status", "parse_error", "one whole request a line", None),
    (HEAD, "parse_error", "not JSON", None),
    (HEAD + b'"method":"status"} x', "parse_error", "not JSON", None),
    (b'{"jsonrpc":"2.0","id":07,"method":"status"}', "parse_error", "not JSON", None),
    (HEAD + b'"method":"st\xffatus"}', "parse_error", "byte 37 of the request is not UTF-8", None),
    (HEAD + b'"method":"status"}\0', "parse_error", "NUL", None),
    (HEAD + b'"method":"status\\u0000x"}', "parse_error", "\\u0000", None),
    (b"7", "invalid_request", "must be an object", None),
    (b"[]", "invalid_request", "empty", None),
    (b'{"id":7,"method":"status"}', "invalid_request", '"jsonrpc":"2.0"', 7),
    (b'{"jsonrpc":"2.0","method":1}', "invalid_request", '"method"', None),
    (b'{"jsonrpc":"2.0","id":{},"method":"status"}', "invalid_request", '"id"', None),
    (HEAD + b'"method":"query","param":{}}', "invalid_request", "params", 7),
    (HEAD + b'"method":"status","method":"mounts"}', "invalid_request", "twice", 7),
    (HEAD + b'"method":"status","params":"all"}', "invalid_request", "object", 7),
    (HEAD + b'"method":"Status"}', "unknown_method", "status, metrics", 7),
    (HEAD + b'"method":"x' + "é".encode() * 500 + b'"}', "unknown_method", "é...", 7),
    (HEAD + b'"method":"query","params":["fs.bytes"]}', "invalid_params", "by name", 7),
    (HEAD + b'"method":"status","params":{"all":1}}', "invalid_params", '"all"', 7),
    (HEAD + b'"method":"query","params":{"metric":"fs.bytes","where":{"op":"read","op":"write"}}}',
     "invalid_params", "with a list", 7),
], ids=lambda value: repr(value[-24:]) if isinstance(value, bytes) else "")
def test_a_bad_request_gets_one_error_and_the_connection_lives(client, line, kind, words,
                                                               request_id):
    client.send(line + b"\n")
    assert_error(client.receive(), kind, words, request_id)
    assert client.call("status")["protocol"] == 1


@pytest.mark.parametrize("request_id", ["a\"\né", 2**70 + 1, -1, 1.5, None])
def test_an_id_comes_back_as_it_was_sent(client, request_id):
    client.send(request("status", request_id))
    assert client.receive()["id"] == request_id


def test_line_endings_and_empty_params_are_tolerated(client):
    client.send(b"\xef\xbb\xbf" + HEAD + b'"method":"status","params":[]}\r\n\r\n \n'
                + HEAD + b'"method":"status","params":null}')
    client.socket.shutdown(socket.SHUT_WR)
    assert [reply["result"]["protocol"] for reply in iter(client.receive, None)] == [1, 1]


def test_pipelined_requests_are_all_answered_in_order_after_a_half_close(client):
    client.send(b"".join(json.dumps(request("query", number, metric="self.cpu")).encode() + b"\n"
                         for number in range(2000)))
    client.socket.shutdown(socket.SHUT_WR)
    answered = [reply["id"] for reply in iter(client.receive, None) if "result" in reply]
    assert answered == list(range(2000))


def test_a_batch_answers_all_but_its_notifications(client):
    notifications = [{"jsonrpc": "2.0", "method": name} for name in ("status", "nothing")]
    client.send(notifications)
    client.send(notifications[1])
    client.send([request("status", 1), *notifications, 5, request("query", 2, metric="self.cpu"),
                 request("nothing", 3), notifications[0]])
    assert [(reply["id"], "result" in reply) for reply in client.receive()] == [
        (1, True), (None, False), (2, True), (3, False)]


def test_request_limits_hold_at_their_edges(client):
    line = json.dumps(request("status", 1)).encode()
    client.send(line.ljust(65536) + b"\r\n")
    assert "result" in client.receive()
    for size in (65537, 5_000_000):
        client.send(line.ljust(size) + b"\n")
        assert_error(client.receive(), "limit", "max_request")

    client.send(b"[" * 32 + b"]" * 32 + b"\n")
    assert_error(client.receive()[0], "invalid_request", "must be an object")
    for depth in (33, 30000):
        client.send(b"[" * depth + b"]" * depth + b"\n")
        assert_error(client.receive(), "limit", "max_nesting")
    client.send(request("status", '\\"' + "[" * 40))
    assert "result" in client.receive()

    client.send([request("status", number) for number in range(64)])
    assert len(client.receive()) == 64
    client.send([request("status", number) for number in range(65)])
    assert_error(client.receive(), "limit", "max_batch")


def test_a_line_that_never_ends_is_refused_at_once(client):
    client.send(b"x" * 70000)
    assert_error(client.receive(), "limit", "65536 bytes")


def test_limits_follow_the_config_file(start_daemon, cleanup):
    daemon = start_daemon(config="[daemon]\nmax_reply = 64K\nmax_clients = 2\nmax_batch = 50\n"
                                 "max_request = 6K\nmax_nesting = 8\n")
    client = daemon.connect()
    for message, key in [(b"[" * 9 + b"\n", "max_nesting"), ([1] * 51, "max_batch"),
                         (b" " * 6145 + b"\n", "max_request"),
                         (request("query", None, metric="fs.latency", window=600, step=1),
                          "larger than 64.0KiB")]:
        client.send(message)
        assert_error(client.receive(), "limit", key)

    client.send([request("metrics", number) for number in range(50)])
    replies = client.receive()
    assert "result" in replies[0]
    assert_error(replies[49], "limit", "in one batch", 49)

    refused = cleanup(daemon.connect())
    assert_error(refused.receive(), "limit", "max_clients")
    assert refused.receive() is None
    client.close()
    wait_for(lambda: daemon.call("status")["cost"]["clients"] == 1, "the place to be free")
    assert cleanup(daemon.connect()).call("status")["cost"]["clients"] == 2


def connect_as_nobody(daemon):
    """The kernel records the effective user at the moment of connecting."""
    os.seteuid(NOBODY)
    try:
        return daemon.connect()
    finally:
        os.seteuid(0)


def test_only_root_switches_collectors(start_daemon, cleanup):
    daemon = start_daemon()
    daemon.socket.chmod(0o666)
    user = cleanup(connect_as_nobody(daemon))
    for method in ("enable", "disable"):
        user.send(request(method, 1, collector="fs"))
        assert_error(user.receive(), "permission", "sudo", 1)
    user.send({"jsonrpc": "2.0", "method": "disable", "params": {"collector": "fs"}})
    assert user.call("status")["collectors"][0]["state"] == "on"

    timed = daemon.call("disable", {"collector": "fs", "for": 1})
    assert timed["state"] == "off" and timed["until"]
    wait_for(lambda: daemon.collector("fs")["state"] == "on", "the time to run out")
    assert daemon.collector("fs")["until"] is None

    with daemon.connect() as hasty:
        hasty.send({"jsonrpc": "2.0", "method": "disable", "params": {"collector": "fs"}})
    wait_for(lambda: daemon.collector("fs")["state"] == "off", "a request left behind")
    assert daemon.call("enable", collector="fs")["state"] == "on"


@pytest.mark.parametrize("params, words", [
    ({}, '"collector"'),
    ({"collector": "disk"}, "block"),
    ({"collector": "self"}, "cannot be turned off"),
    *[({"collector": "dcache", "for": span}, '"for"') for span in (0, -1, "5m", 1e300)],
])
def test_a_wrong_switch_is_refused(daemon, params, words):
    error = daemon.refusal("disable", params)
    assert error.kind == "invalid_params" and words in error.message
