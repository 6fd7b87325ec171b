# SPDX-License-Identifier: MIT
"""iolens-web as a server: what it serves, and what it refuses."""
import json
import signal
import socket

import pytest

from lib.daemon import run_program
from lib.dashboards import Samples, Web
from lib.disks import SlowDisk
from lib.system import wait_for
from lib.workload import Workload


@pytest.fixture(scope="module")
def web(daemon):
    with Web(daemon.socket, "--allow-host", "db1.example.com,db2.example.com") as started:
        yield started


def test_serves_loopback_under_a_strict_policy(web):
    assert web.url.startswith("http://127.0.0.1:")
    for path, kind in [("/", "text/html"), ("/main.js", "text/javascript"),
                       ("/dygraph.min.js", "text/javascript"), ("/api/status", "application/json"),
                       ("/metrics", "text/plain; version=0.0.4")]:
        reply = web.get(path)
        assert reply.status == 200 and reply.headers["Content-Type"].startswith(kind)
        policy = reply.headers["Content-Security-Policy"]
        assert policy.startswith("default-src 'none'") and "unsafe" not in policy
    assert web.get("/", verb="HEAD").status == 200
    assert web.get("/missing").status == web.get("/../main.c").status == 404


def test_host_header_must_name_this_host(web):
    def status(host):
        return {web.get(path, headers={"Host": host}).status
                for path in ("/", "/metrics", "/api/status")}

    for host in ["localhost", "LOCALHOST:8080", "[::1]:80", "192.0.2.7:10105", "db2.example.com:1",
                 socket.gethostname()]:
        assert status(host) == {200}, host
    for host in ["other.example", "localhost.other.example", "127.0.0.1.other.example:80", "",
                 "db1.example", "localhost:80@other.example", "[::1", "x" * 500]:
        assert status(host) == {403}, host
    foreign = {"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Dest": "empty"}
    assert web.get("/api/status", headers=foreign).status == 403
    assert web.get("/", headers={**foreign, "Sec-Fetch-Dest": "document"}).status == 200


def test_nothing_can_be_changed(web, daemon):
    for method in "disable", "enable", "subscribe", "unsubscribe", "", 'status","x":"':
        assert web.api(method, collector="fs")["error"]["data"]["kind"] == "unknown_method"
    for verb in "POST", "PUT", "DELETE":
        assert web.get("/api/status", verb=verb).status == 405
    assert daemon.collector("fs")["state"] == "on"


@pytest.mark.parametrize("params", ["{", "[]", "1", "{}\n{}", '{"metric":"none"}'])
def test_bad_params_are_explained(web, params):
    reply = web.get("/api/query", params=params)
    assert reply.status == 400
    assert json.loads(reply.text)["error"]["data"]["kind"] == "invalid_params"


@pytest.mark.parametrize("method, params", [
    ("capture", {}), ("report", {"start": "--help", "end": 5}), ("report", {"start": 9, "end": 5}),
    ("capture", {"start": 1, "end": 1e300}), ("diff", {"against": "yesterday"})])
def test_a_bad_span_is_explained(web, method, params):
    error = web.api(method, **params)["error"]
    assert error["data"]["kind"] == "invalid_params" and "start" in error["message"]


def test_a_capture_leaves_nothing_behind(daemon, folder, cleanup, monkeypatch):
    monkeypatch.setenv("TMPDIR", str(folder))
    daemon.settle()
    web = cleanup(Web(daemon.socket))
    assert "holds nothing of that span" in web.api("capture", start=5, end=9)["error"]["message"]
    span = json.dumps({"start": 5, "end": daemon.call("status")["time"]})
    assert int(web.get("/api/capture", verb="HEAD", params=span).headers["Content-Length"]) > 1000
    assert not list(folder.iterdir())


def test_paths_and_pids_are_hidden_unless_asked_for(web, daemon, new_fs, cleanup):
    disk = cleanup(SlowDisk())
    fs = new_fs(disk=disk)
    daemon.wait_monitored(fs)
    (fs / "confidential").mkdir()
    work = cleanup(Workload(fs / "confidential", "pread:3:4096", direct=True))
    where = {"app": work.name}
    disk.set_delay(30)
    disk.hold()
    work.go()
    wait_for(lambda: web.api("stuck", where=where)["result"]["calls"], "a stuck call")
    disk.release()
    work.finish()
    wait_for(lambda: daemon.call("slow", where=where)["calls"], "a slow call")

    open_web = cleanup(Web(daemon.socket, "--show-paths"))
    for method in "slow", "stuck":
        call = open_web.api(method, where=where, window=600)["result"]["calls"][0]
        assert "confidential" in call["path"] and call["pid"] == work.pid
    span = json.dumps({"start": call["since"] - 1, "end": daemon.call("status")["time"]})
    assert "confidential" in open_web.get("/api/report", params=span).text
    hidden = web.get("/api/report", params=span).text
    assert work.name in hidden and "confidential" not in hidden
    for method in "slow", "stuck", "why":
        for plea in "", ',"redact":false', ',"redact":false,"redact":false':
            reply = web.get(f"/api/{method}",
                            params=f'{{"where":{json.dumps(where)},"window":600{plea}}}')
            assert reply.status == 200 and "confidential" not in reply.text
            if method != "why":
                call = json.loads(reply.text)["result"]["calls"][0]
                assert (call["path"], call["pid"], call["redacted"]) == (None, None, True)


def test_a_hung_daemon_reads_as_down(start_daemon, cleanup):
    daemon = start_daemon()
    web = cleanup(Web(daemon.socket, "--timeout", "300ms"))
    daemon.process.send_signal(signal.SIGSTOP)
    assert Samples(web.get("/metrics").text) == [("iolens_up", {}, 0)]
    assert web.get("/api/status").status == 503
    daemon.process.send_signal(signal.SIGCONT)
    wait_for(lambda: Samples(web.get("/metrics").text).values("iolens_up") == [1])


def test_metrics_only_serves_nothing_else(daemon, cleanup):
    web = cleanup(Web(daemon.socket, "--metrics-only"))
    assert [web.get(path).status for path in ("/metrics", "/", "/api/slow")] == [200, 404, 404]


def test_bad_addresses_are_explained(web, daemon):
    for address, code, message in [(f"127.0.0.1:{web.port}", 1, "already in use"), *[
            (bad, 2, "numeric address") for bad in ("", "70000", "127.0.0.1:x", "::1", "name:80")]]:
        done = run_program("iolens-web", "--listen", address, "--socket", daemon.socket,
                           check=False)
        assert done.returncode == code and message in done.stderr
