# SPDX-License-Identifier: MIT
"""Block devices of the tests' own. Each has `device` (a path) and `name` (the kernel's)."""
import mmap
import os
import subprocess
from pathlib import Path

from lib.place import BIN, IN_GUEST, PATIENCE
from lib.system import Resource, new_folder, run, unique

MIB = 1 << 20
SECTOR = 512
DIRECT = os.O_RDWR | os.O_DIRECT


def diskstats(disk):
    """Counts and bytes by operation."""
    lines = (line.split() for line in Path("/proc/diskstats").read_text().splitlines())
    fields = [int(field) for field in next(line for line in lines if line[2] == disk.name)[3:]]
    counts = {"read": fields[0], "write": fields[4], "discard": fields[11], "flush": fields[15]}
    sectors = {"read": fields[2], "write": fields[6], "discard": fields[13]}
    return counts, {op: count * SECTOR for op, count in sectors.items()}


def tune(disk, **settings):
    """A loop device keeps its settings when it is detached, so they are put back first."""
    for name, value in settings.items():
        setting = Path(f"/sys/block/{disk.name}/queue/{name}")
        before = setting.read_text()
        disk.callback(setting.write_text, before.partition("[")[2].partition("]")[0] or before)
        setting.write_text(str(value))


def transfer(call, descriptor, size, count, start=0):
    with mmap.mmap(-1, size) as aligned:
        for number in range(count):
            assert call(descriptor, [aligned], start + number * 65536) == size


def new_image(folder, size_mib):
    image = folder / "image"
    with open(image, "wb") as file:
        file.truncate(size_mib * MIB)
    return image


class LoopDisk(Resource):
    def __init__(self, size_mib=320, image=None, losetup=()):
        super().__init__()
        if not image:
            image = new_image(new_folder(), size_mib)
            self.callback(image.unlink)
        self.device = run("losetup", "--find", "--show", *losetup, image).stdout.strip()
        self.name = Path(self.device).name
        self.callback(run, "losetup", "--detach", self.device)


class SlowFolder(Resource):
    """A FUSE mount at `path` of the folder `backing`, whose data calls take a chosen time."""

    def __init__(self, path=None, backing=None, cached=True):
        super().__init__()
        self.path, self.backing = path or new_folder(), backing or new_folder()
        if IN_GUEST:
            run("modprobe", "fuse")
        self._server = subprocess.Popen(
            [BIN / "slowfs", self.backing, self.path, *([] if cached else ["--uncached"])],
            stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True, start_new_session=True)
        self.pid = self._server.pid
        self.callback(self._server.communicate, timeout=PATIENCE)
        self.set_delay(0)

    def _tell(self, line):
        print(line, file=self._server.stdin, flush=True)
        assert self._server.stdout.readline() == "ok\n"

    def set_delay(self, milliseconds):
        self._delay_ms = milliseconds
        self._tell(round(milliseconds * 1000))

    def hold(self):
        self._tell("hold")

    def release(self):
        self.set_delay(self._delay_ms)


class FuseDisk(Resource):
    """A loop device whose every request takes the delay; it serves one at a time."""

    def __init__(self, size_mib=320):
        super().__init__()
        with self.building():
            backing = new_folder()
            self.callback(new_image(backing, size_mib).unlink)
            folder = self.enter_context(SlowFolder(backing=backing, cached=False))
            loop = self.enter_context(LoopDisk(image=folder.path / "image"))
        self.device, self.name = loop.device, loop.name
        self.set_delay, self.hold, self.release = folder.set_delay, folder.hold, folder.release
        self.callback(self.set_delay, 0)


class DelayDisk(Resource):
    """dm-delay, for guests. It has no request events: those of `beneath` lack the delay."""

    def __init__(self, size_mib=320):
        super().__init__()
        self._sectors = size_mib * MIB // 512
        self._mapping = unique("delay")
        self._delay_ms = 0
        with self.building():
            run("modprobe", "dm-delay")
            self.beneath = self.enter_context(LoopDisk(size_mib))
            self._dmsetup("create", "--table", self._table())
            self.callback(self._dmsetup, "remove", "--retry")
            self.callback(self.release)
            self.device = f"/dev/mapper/{self._mapping}"
            self.name = f"dm-{os.minor(os.stat(self.device).st_rdev)}"

    def _table(self):
        return f"0 {self._sectors} delay {self.beneath.device} 0 {self._delay_ms}"

    def _dmsetup(self, action, *options):
        run("dmsetup", "--noudevsync", action, self._mapping, *options,
            env={**os.environ, "DM_DISABLE_UDEV": "1"})

    def set_delay(self, milliseconds):
        self._delay_ms = round(milliseconds)
        self._dmsetup("reload", "--table", self._table())
        self._dmsetup("resume", "--nolockfs")

    def hold(self):
        self._dmsetup("suspend", "--nolockfs")

    def release(self):
        self._dmsetup("resume")


class MappedVolume(Resource):
    """A device-mapper device, for guests, from the lines of its table."""

    def __init__(self, *table):
        super().__init__()
        mapping, env = unique("map"), {**os.environ, "DM_DISABLE_UDEV": "1"}
        run("modprobe", "-a", "dm-mod", "dm-delay")
        run("dmsetup", "--noudevsync", "create", mapping, input="\n".join(table), env=env)
        self.callback(run, "dmsetup", "--noudevsync", "remove", "--retry", mapping, env=env)
        self.device = f"/dev/mapper/{mapping}"
        self.name = f"dm-{os.minor(os.stat(self.device).st_rdev)}"


class RaidVolume(Resource):
    """An md device, for guests. The options are mdadm's."""

    def __init__(self, level, members, *options):
        super().__init__()
        self.name, env = f"md{20 + level}", {**os.environ, "MDADM_NO_UDEV": "1"}
        self.device = f"/dev/{self.name}"
        run("modprobe", f"raid{level}")
        run("mdadm", "--create", self.device, "--run", f"--level={level}", *options,
            f"--raid-devices={len(members)}", *(member.device for member in members), env=env)
        self.callback(run, "mdadm", "--stop", self.device, env=env)


# Starts with no delay. Has set_delay(milliseconds), hold() and release().
SlowDisk = DelayDisk if IN_GUEST else FuseDisk
