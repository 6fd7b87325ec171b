# SPDX-License-Identifier: MIT
"""A private `iolens record`, and reading what it wrote."""
import json
import signal
import subprocess

from lib.daemon import assert_no_sanitizer_report, run_program
from lib.place import BIN, PATIENCE
from lib.system import Resource, new_folder, wait_for


def archived_calls(folder, app):
    """{op: count} of an app over all runs in the folder; empty while that cannot be read."""
    done = run_program("iolens", "--from", folder, "query", "fs.latency", f"app={app}", "--by",
                       "op", "--window", "1h", "--json", check=False)
    rows = [] if done.returncode else json.loads(done.stdout)["rows"]
    return {row["labels"]["op"]: row["count"] for row in rows if row["count"]}


class Recorder(Resource):
    """Syncs every second unless `sync` is None. On close it must exit 0, unless it was killed."""

    def __init__(self, folder, socket, *options, sync="1s"):
        super().__init__()
        self.folder, self._log, self._ended = folder, new_folder() / "log", False
        with self.building(), open(self._log, "wb") as log:
            self.process = self.spawn(
                BIN / "iolens", "record", folder, "--socket", socket, *options,
                *(["--sync", sync] if sync else []), stdin=subprocess.DEVNULL, stderr=log)
            self.wait_said("recording into", "waiting for the daemon")
            self.callback(self.stop)

    def log(self):
        return self._log.read_text(errors="replace")

    def wait_said(self, *any_of):
        def said():
            assert self.process.poll() is None, self.log()
            return any(words in self.log() for words in any_of)
        wait_for(said, f"the recorder to say {any_of}")

    def wait_archived(self, app, **counts):
        wait_for(lambda: archived_calls(self.folder, app) == counts, f"{counts} in the archive")

    def stop(self, expected=0):
        if not self._ended:
            self._ended = True
            self.process.send_signal(signal.SIGTERM)
            assert self.process.wait(PATIENCE) == expected, self.log()
            assert_no_sanitizer_report(self.log())

    def kill(self):
        self._ended = True
        self.process.kill()
        self.process.wait(PATIENCE)
