# SPDX-License-Identifier: MIT
"""Running commands, waiting, scratch space, and undoing what a test made."""
import contextlib
import functools
import itertools
import os
import subprocess
import tempfile
import time
from pathlib import Path

from lib.place import IN_GUEST, PATIENCE

_serial = itertools.count(1)


def run(*command, check=True, timeout=PATIENCE, **options):
    """Returns the finished process, with its output as text. A failure fails the test."""
    if "input" not in options:
        options.setdefault("stdin", subprocess.DEVNULL)
    done = subprocess.run([os.fspath(word) if isinstance(word, (bytes, Path)) else str(word)
                           for word in command],
                          capture_output=True, encoding="utf-8", errors="surrogateescape",
                          timeout=timeout, **options)
    if check and done.returncode:
        raise AssertionError(f"{done.args} exited {done.returncode}:\n{done.stdout}{done.stderr}")
    return done


def wait_for(condition, what=None, timeout=PATIENCE):
    """Returns the first true value of condition()."""
    started = time.monotonic()
    while not (value := condition()):
        waited = time.monotonic() - started
        if waited > timeout:
            raise AssertionError(f"waited {timeout} s for {what or condition}")
        # Less and less often, so that asking does not starve what is waited for.
        time.sleep(min(0.5, waited / 10 + (0.1 if IN_GUEST else 0.02)))
    return value


def unique(prefix):
    """A name that no other test or run has. With a prefix of up to 5 it fits a process name."""
    return f"{prefix}{os.getpid():x}-{next(_serial):x}"


@functools.cache
def scratch():
    """A tmpfs of this run's own, so that images cost no disk and sockets have short paths."""
    top = Path(tempfile.mkdtemp(prefix="iolens-test-", dir="/tmp"))
    run("mount", "-t", "tmpfs", "-o", "mode=755,size=8G", "iolens-test", top)
    return top


def remove_scratch():
    if scratch.cache_info().currsize:
        run("umount", "--lazy", scratch())
        scratch().rmdir()


def new_folder(parent=None, prefix="d"):
    folder = Path(parent or scratch()) / f"{prefix}{next(_serial)}"
    folder.mkdir()
    return folder


class Resource(contextlib.ExitStack):
    """Something that a test made. `close()`, or leaving a `with`, undoes it, last step first."""

    @contextlib.contextmanager
    def building(self):
        """Undoes the steps so far when a later one fails."""
        try:
            yield
        except BaseException:
            self.close()
            raise

    def spawn(self, *command, **options):
        """Starts a process, which is killed on close if it still runs."""
        process = self.enter_context(subprocess.Popen(command, **options))
        self.callback(process.kill)
        return process
