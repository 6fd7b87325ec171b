# SPDX-License-Identifier: MIT
"""A few calls written in Python, made by a process with a name of its own."""
import ctypes
import os
import pickle
import time
import traceback
import types

from lib.system import unique

libc = ctypes.CDLL(None, use_errno=True)
PR_SET_NAME = 15


def _set_name(name):
    libc.prctl(PR_SET_NAME, name.encode(), 0, 0, 0)


def _perform(name, action, setup, report):
    try:
        things = setup()
        _set_name(name)
        start = time.monotonic_ns()
        result = action(*things)
        took = time.monotonic_ns() - start
        # What its exit closes is not part of the action.
        _set_name("done")
        os.write(report, pickle.dumps((result, took)))
    except BaseException:
        traceback.print_exc()
    finally:
        os._exit(0)


def act(action, setup=tuple):
    """Runs action(*setup()) in a child. Gives its `name`, the `result`, and the ns that it `took`.

    Only the action runs under that name.
    """
    name = unique("act")
    reading, writing = os.pipe()
    child = os.fork()
    if not child:
        _perform(name, action, setup, writing)
    os.close(writing)
    with open(reading, "rb") as report:
        answer = report.read()
    os.waitpid(child, 0)
    assert answer, "the action failed"
    result, took = pickle.loads(answer)
    return types.SimpleNamespace(name=name, result=result, took=took)
