# SPDX-License-Identifier: MIT
"""Stands between the client and a real daemon, and edits results.

It gives the client what a kernel does not produce on demand, such as a chosen number of losses.
"""
import contextlib
import json
import socketserver
import threading

from lib.daemon import run_program
from lib.system import Resource, new_folder


class Relay(Resource):
    """`edits` maps a method to a function that changes its result in place.

    `requests` holds the requests that came. The host's own stuck tasks are always left out.
    """

    def __init__(self, daemon, **edits):
        super().__init__()
        self.socket = new_folder() / "relay.sock"
        self.edits, self.requests = edits, []
        relay = self

        class Handler(socketserver.StreamRequestHandler):
            def handle(self):
                with daemon.connect() as upstream, contextlib.suppress(ConnectionError):
                    for line in self.rfile:
                        upstream.send(line)
                        self.wfile.write(relay.edit(json.loads(line), upstream.receive()))

        server = socketserver.ThreadingUnixStreamServer(str(self.socket), Handler)
        self.enter_context(server)
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        self.callback(server.shutdown)

    def edit(self, request, reply):
        self.requests.append(request)
        if result := reply.get("result"):
            if request["method"] == "stuck":
                result["calls"] = [call for call in result["calls"] if call["mount"]]
            self.edits.get(request["method"], id)(result)
        return json.dumps(reply).encode() + b"\n"

    def iolens(self, *arguments, **options):
        return run_program("iolens", "--socket", self.socket, *arguments, **options)
