# SPDX-License-Identifier: MIT
"""A real terminal for the client: a tmux server of the test's own. And reading its tables."""
import os
import re
import shlex

from lib.place import BIN
from lib.system import Resource, new_folder, run, wait_for


def client_environment(socket):
    """Finds the build's `iolens`, which then finds this socket."""
    return {**os.environ, "PATH": f"{BIN}:{os.environ['PATH']}", "IOLENS_SOCKET": str(socket),
            "LC_ALL": "C.UTF-8"}


class Terminal(Resource):
    """Runs a command, and prints `exit N` when it ends."""

    def __init__(self, socket, *command, columns=80, lines=24, config="/dev/null", env=None):
        super().__init__()
        self.server = new_folder() / "tmux.sock"
        self._env = {**client_environment(socket), "SHELL": "/bin/sh", "TMUX": "", **(env or {})}
        self.tmux("-f", config, "new-session", "-d", "-x", columns, "-y", lines,
                  f"trap : INT; {shlex.join(map(str, command))}; echo exit $?; read _")
        self.callback(self.tmux, "kill-server")

    def tmux(self, *arguments):
        return run("tmux", "-u", "-S", self.server, *arguments, env=self._env).stdout

    def screen(self, colours=False):
        return self.tmux("capture-pane", "-p", *(["-e"] if colours else []))

    def press(self, *keys):
        self.tmux("send-keys", *keys)

    def resize(self, columns, lines):
        self.tmux("resize-window", "-x", columns, "-y", lines)

    def shows(self, pattern, absent=None):
        """Waits for a screen that matches and is not still being drawn, and returns it."""
        def matching():
            screen = self.screen()
            return (re.search(pattern, screen, re.MULTILINE)
                    and not (absent and re.search(absent, screen, re.MULTILINE))
                    and screen == self.screen() and screen)
        try:
            return wait_for(matching)
        except AssertionError:
            raise AssertionError(f"no {pattern!r} without {absent!r} in\n{self.screen()}") from None


def read_table(text, first_heading):
    """The rows, as dicts, of the table whose headings start with that word."""
    lines = iter(text.splitlines())
    headings = next(re.split(r"  +", line.strip()) for line in lines
                    if line.lstrip().startswith(first_heading + "  "))
    rows = []
    for line in lines:
        cells = re.split(r"  +", line.strip(), maxsplit=len(headings) - 1)
        if not line:
            break
        if len(cells) == len(headings):
            rows.append(dict(zip(headings, cells)))
    return rows
