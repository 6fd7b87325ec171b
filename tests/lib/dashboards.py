# SPDX-License-Identifier: MIT
"""iolens-web, and the programs that consume iolens: Prometheus and Netdata, on loopback."""
import http.client
import json
import os
import re
import socket
import socketserver
import subprocess
import threading
import types
import urllib.parse

from guest import cache
from lib.daemon import assert_no_sanitizer_report
from lib.place import BIN, PATIENCE, REPO
from lib.rpc import Client
from lib.system import Resource, new_folder, run, wait_for


def get(port, path, verb="GET", headers=None, **arguments):
    connection = http.client.HTTPConnection("127.0.0.1", port, timeout=PATIENCE)
    try:
        query = "?" + urllib.parse.urlencode(arguments) if arguments else ""
        connection.request(verb, path + query, headers=headers or {})
        reply = connection.getresponse()
        return types.SimpleNamespace(status=reply.status, headers=reply.headers,
                                     text=reply.read().decode())
    finally:
        connection.close()


def assert_counted(daemon, made, **where):
    """Waits until the daemon has the calls that were made, which must be all of them."""
    daemon.settle()
    answer = daemon.query("fs.latency", where=where, window="total")
    assert answer["rows"][0]["count"] == made, answer


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def unpacked(package, program):
    """Installing these packages would start their services, so they are only unpacked."""
    root = cache.cached(package, lambda folder: cache.fetch(
        {package, *cache.missing_on_host([package])}, folder))
    return root / program


def promtool(*arguments, **options):
    return run(unpacked("prometheus", "usr/bin/promtool"), *arguments, **options)


class Samples(list):
    """Prometheus's text format, as (name, labels, value)."""

    def __init__(self, text):
        for line in text.split("\n"):
            if line and not line.startswith("#"):
                name, labels, value = re.fullmatch(r"(\w+)(?:\{(.*)\})? (\S+)", line).groups()
                pairs = re.findall(r'(\w+)=("(?:[^"\\]|\\.)*")', labels or "")
                self.append((name, {key: json.loads(text, strict=False) for key, text in pairs},
                             float(value)))

    def select(self, name, **wanted):
        return [(labels, value) for found, labels, value in self if found == name
                and all(labels.get(key) == str(text) for key, text in wanted.items())]

    def values(self, name, **wanted):
        return [value for _, value in self.select(name, **wanted)]


class Web(Resource):
    def __init__(self, socket_path, *flags):
        super().__init__()
        self.log = new_folder() / "log"
        with self.building(), open(self.log, "wb") as log:
            self.process = self.spawn(
                BIN / "iolens", "web", "--socket", socket_path, "--listen", "0", *flags,
                stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=log, text=True)
            self.url = self.process.stdout.readline().split()[1]
            self.port = urllib.parse.urlsplit(self.url).port
            self.callback(self.stop)

    def stop(self):
        self.process.terminate()
        assert self.process.wait(PATIENCE) == 0, self.log.read_text()
        assert_no_sanitizer_report(self.log.read_text())

    def get(self, path, **options):
        return get(self.port, path, **options)

    def api(self, method, **params):
        return json.loads(self.get(f"/api/{method}", params=json.dumps(params)).text)


class _Server(Resource):
    def __init__(self):
        super().__init__()
        self.folder, self.port = new_folder(), free_port()

    def start(self, *command, ready, **options):
        def answers():
            assert process.poll() is None, self.log()
            try:
                return get(self.port, ready).status == 200
            except ConnectionError:
                return False

        with self.building(), open(self.folder / "log", "ab") as log:
            process = self.spawn(*command, stdin=subprocess.DEVNULL, stdout=log, stderr=log,
                                 **options)
            self.callback(process.wait, PATIENCE)
            self.callback(process.terminate)
            wait_for(answers, f"{command[0]} to answer")

    def log(self):
        return (self.folder / "log").read_text(errors="replace")


class Prometheus(_Server):
    """Scrapes {instance name: Web} each second, and evaluates the shipped rules."""

    def __init__(self, targets):
        super().__init__()
        config = self.folder / "prometheus.yml"
        config.write_text(json.dumps({
            "global": {"scrape_interval": "1s", "evaluation_interval": "1s"},
            "rule_files": [str(REPO / "packaging/prometheus/alerts.yml")],
            "scrape_configs": [{"job_name": "iolens", "static_configs": [
                {"targets": [f"127.0.0.1:{web.port}"], "labels": {"instance": name}}
                for name, web in targets.items()]}]}))
        self.start(unpacked("prometheus", "usr/bin/prometheus"), f"--config.file={config}",
                   f"--storage.tsdb.path={self.folder}/data",
                   f"--web.listen-address=127.0.0.1:{self.port}", ready="/-/ready")

    def query(self, expression):
        """{instance, or None when aggregated away: value} of the last series for each."""
        reply = json.loads(get(self.port, "/api/v1/query", query=expression).text)
        assert reply["status"] == "success", (expression, reply)
        return {series["metric"].get("instance"): float(series["value"][1])
                for series in reply["data"]["result"]}


class Netdata(_Server):
    """Runs iolens.plugin and nothing else: its own folders hold no other plugin or script."""

    def __init__(self, socket_path, interval=1):
        super().__init__()
        folder = self.folder
        for name in ("plugins", "lock", "lib", "lib/cloud.d"):
            (folder / name).mkdir()
        (folder / "plugins/iolens.plugin").symlink_to(REPO / "client/export/iolens.plugin")
        (folder / ".opt-out-from-anonymous-statistics").touch()
        (folder / "lib/cloud.d/cloud.conf").write_text("[global]\nenabled = no\n")
        own = "".join(f"{name} = {folder}\n" for name in (
            "config", "stock config", "log", "web", "cache", "home", "registry"))
        own += "".join(f"{name} = {folder / name}\n" for name in ("lib", "lock", "plugins"))
        off = "".join(f"{name} = no\n" for name in (
            "proc", "diskspace", "cgroups", "tc", "idlejitter", "timex", "statsd",
            "netdata monitoring"))
        (folder / "netdata.conf").write_text(
            "[global]\nrun as user = root\nprocess scheduling policy = keep\nOOM score = keep\n"
            "[db]\nmode = ram\ngap when lost iterations above = 60\n"
            f"[directories]\n{own}"
            f"[logs]\nerror = {folder}/log\naccess = none\nerrors flood protection period = 0\n"
            f"[web]\nbind to = 127.0.0.1:{self.port}\n"
            f"[plugins]\n{off}[plugin:iolens]\ncommand options = --socket {socket_path}\n"
            f"update every = {interval}\n"
            + "".join(f"[{name}]\nenabled = no\n"
                      for name in ("registry", "statsd", "health", "ml")))
        program = unpacked("netdata-core", "usr/sbin/netdata")
        libraries = ":".join(map(str, program.parents[1].glob("lib/*-linux-*")))
        self.start(program, "-D", "-c", folder / "netdata.conf", ready="/api/v1/charts", env={
            "PATH": f"{BIN}:{os.environ['PATH']}", "DO_NOT_TRACK": "1", "DISABLE_TELEMETRY": "1",
            "NETDATA_PIPENAME": f"{folder}/pipe", "TMPDIR": str(folder),
            **({"LD_LIBRARY_PATH": libraries} if libraries else {})})

    def api(self, name, **arguments):
        return json.loads(get(self.port, f"/api/v1/{name}", **arguments).text)

    def charts(self, context=None, family=None):
        """Those that are not obsolete, by id."""
        return {name: chart for name, chart in self.api("charts")["charts"].items()
                if context in (None, chart["context"]) and family in (None, chart["family"])}

    def points(self, chart):
        """A {dimension name: value or None} for each second that has any, newest first."""
        data = self.api("data", chart=chart, after=-600, options="unaligned")
        return [dict(zip(data["labels"][1:], row[1:])) for row in data["data"]
                if set(row[1:]) != {None}]


class Relay(Resource):
    """Stands in for a daemon that a test cannot make: `edit(request, ask)` gives each reply."""

    def __init__(self, daemon, edit):
        super().__init__()
        self.socket = new_folder() / "relay.sock"

        def ask(request):
            """On a connection of its own, since the daemon may have been restarted."""
            with Client(daemon.socket) as client:
                client.send(request)
                return client.receive()

        class Handler(socketserver.StreamRequestHandler):
            def handle(self):
                for line in self.rfile:
                    self.wfile.write(json.dumps(edit(json.loads(line), ask)).encode() + b"\n")

        server = socketserver.ThreadingUnixStreamServer(str(self.socket), Handler)
        server.daemon_threads = True
        self.enter_context(server)
        threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        self.callback(server.shutdown)


def with_calls_of(app):
    """For a Relay: leaves out the single calls of other apps, and the findings that rest on them.

    A call that is stuck now is rightly shown in an unmeasured past, if it began there.
    """
    def edit(request, ask):
        if request["method"] in ("stuck", "slow", "why"):
            request["params"]["where"] = {"app": app, **request["params"].get("where", {})}
        return ask(request)
    return edit


def with_new_collector(request, ask):
    """For a Relay: adds a collector `future`, whose metric `future.waits` repeats fs.latency."""
    if request["params"].get("metric") == "future.waits":
        request["params"]["metric"] = "fs.latency"
    reply = ask(request)
    if request["method"] == "metrics":
        metrics = reply["result"]["metrics"]
        latency = next(metric for metric in metrics if metric["name"] == "fs.latency")
        metrics.append({**latency, "name": "future.waits", "collector": "future"})
    return reply
