# SPDX-License-Identifier: MIT
"""Asks a recording what the daemon is asked, and reads one as docs/archive-format.md says."""
import json
import socket
import subprocess
import tempfile

from lib.place import BIN
from lib.rpc import Client

DIGITS = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/"


class Replay(Client):
    """A client of `iolens-archive serve`."""

    def __init__(self, source, *flags):
        with tempfile.TemporaryDirectory() as folder, socket.socket(socket.AF_UNIX) as listener:
            listener.bind(f"{folder}/socket")
            listener.listen()
            super().__init__(f"{folder}/socket")
            with listener.accept()[0] as theirs:
                self.process = subprocess.Popen([BIN / "iolens-archive", "serve", source, *flags],
                                                stdin=theirs)

    def close(self):
        super().close()
        assert self.process.wait() == 0


def unpacked(path):
    return subprocess.run(["zstd", "-dcq", path], check=True, stdout=subprocess.PIPE).stdout


def records(path):
    return [json.loads(line) for line in unpacked(path).splitlines()]


def numbers(digits):
    number = shift = 0
    for digit in map(DIGITS.index, digits):
        number |= digit % 32 << shift
        shift += 5
        if digit < 32:
            yield number
            number = shift = 0


def from_differences(differences):
    value = 0
    for number in differences:
        value += -(number + 1) // 2 if number % 2 else number // 2
        yield value


def series(step, metric):
    """Each of a step's series as its labels and its sum."""
    for table in step["metrics"]:
        if table["name"] == metric:
            columns = {label: [step["values"][label][index]
                               for index in from_differences(numbers(digits))]
                       for label, digits in table["keys"].items()}
            for row, total in enumerate(numbers(table["sum"])):
                yield {label: values[row] for label, values in columns.items()}, total
