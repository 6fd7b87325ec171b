# SPDX-License-Identifier: MIT
"""Plays a scene before some daemons, and keeps each one's capture beside the truth."""
import contextlib
import json
import os
import time

from lib.daemon import Daemon
from lib.filesystems import mount_new
from lib.system import Resource, wait_for

from scenes.score import ask
from scenes.stage import FILESYSTEMS, Stage

CALM_SECONDS, INCIDENT_SECONDS = 6, 7
# A turn that hangs is counted in the slot in which it began.
SLOT_MARGIN = 0.5


class NotPlanted(Exception):
    """By the players' own clocks, the scene was not what its plot says."""


def start_daemon(method):
    if method == "light":
        return Daemon("--disable", "fs")
    return Daemon(hooks=None if method == "default" else method)


class Watchers(Resource):
    """`daemons` has them by the name of their method."""

    def __init__(self, daemons):
        super().__init__()
        self.daemons, self._hooked = daemons, set()

    def keep_hooked(self, kind):
        """Hooking a type takes seconds under emulation, so one of each stays mounted."""
        if kind in FILESYSTEMS and kind not in self._hooked:
            self._hooked.add(kind)
            self.enter_context(mount_new(kind))

    def wait_until_watching(self, mounts):
        for method, daemon in self.daemons.items():
            for fs in mounts:
                if method == "light":
                    wait_for(lambda: daemon.filesystem(fs), f"{fs} to be known")
                else:
                    daemon.wait_monitored(fs)
            wait_for(lambda: "being attached" not in json.dumps(daemon.call("status")), "hooks")
        self.settle()

    def settle(self):
        before = {daemon: daemon.ticks() for daemon in self.daemons.values()}
        wait_for(lambda: all(daemon.ticks() > ticks for daemon, ticks in before.items()), "a tick")


def measure(stage, player, end):
    turn = stage.calm_end - SLOT_MARGIN
    return player.figures(stage.start, turn), player.figures(turn, end)


def was_stalled(fault, calm, during):
    if fault["cause"] == "errors":
        return not calm.failures and during.failures > during.turns / 2
    if calm.failures or during.failures:
        return False
    if fault["from_birth"]:
        return min(calm.mean_ms, during.mean_ms) > 30
    # A stall of its own in the calm would be an earlier onset.
    return (during.mean_ms > max(3 * calm.mean_ms, 15)
            and calm.worst_ms < max(100, 4 * calm.mean_ms, min(during.mean_ms, 250)))


def was_well(calm, during):
    return (during.mean_ms < 2 * calm.mean_ms + 2
            and max(calm.worst_ms, during.worst_ms) < 50 + calm.mean_ms)


def verify(stage, end):
    for fault in stage.faults:
        if not was_stalled(fault, *(figures := measure(stage, fault["victim"], end))):
            raise NotPlanted(f"{fault['victim'].habit}: calm and incident were {figures}")
    for player in [] if stage.faults else stage.steady:
        if not was_well(*(figures := measure(stage, player, end))):
            raise NotPlanted(f"{player.habit} was not well: {figures}")


def describe(stage, player, end):
    calm, during = measure(stage, player, end)
    return {**player.who, "habit": player.habit, "calm": calm._asdict(), "then": during._asdict()}


def plant(plot, seed, watchers, folder, seconds=(CALM_SECONDS, INCIDENT_SECONDS)):
    """Writes METHOD/NAME.iolens and the truth, NAME.json. Returns {truth's path: live answer}."""
    name, born = plot.__name__, time.time()
    files = {method: folder / method / f"{name}.json" for method in watchers.daemons}
    with Stage(name, seed, watchers, seconds[0]) as stage, contextlib.ExitStack() as unverified:
        with stage.lifting:
            plot(stage)
            time.sleep(seconds[1])
            question = {"where": stage.where, "start": stage.start, "end": time.time()}
            watchers.settle()
            live = {}
            for method, daemon in watchers.daemons.items():
                capture = files[method].with_suffix(".iolens")
                capture.parent.mkdir(parents=True, exist_ok=True)
                live[method] = ask(daemon, question)
                daemon.iolens("save", capture, "--force", f"--start=@{int(born)}")
                unverified.callback(capture.unlink)
        started = [player for player in stage.players if player.started]
        for player in started:
            player.stop()
        for player in started:
            player.collect()
        verify(stage, question["end"])
        unverified.pop_all()

    truth = {"scene": name, "story": plot.__doc__, "seed": seed, "kernel": os.uname().release,
             "filesystems": [fs.fstype for fs in stage.mounts], "question": question,
             "faults": [{**fault, "victim": {**fault["victim"].who, "habit": fault["victim"].habit}}
                        for fault in stage.faults],
             "may_be_blamed": stage.may_be_blamed,
             "players": [describe(stage, player, question["end"]) for player in started]}
    for method, file in files.items():
        file.write_text(json.dumps(truth, indent=1) + "\n")
    return {files[method]: answer for method, answer in live.items()}
