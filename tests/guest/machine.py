# SPDX-License-Identifier: MIT
"""Boots one guest under QEMU, runs one command in it, and returns its exit code."""
import os
import select
import shlex
import shutil
import struct
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

import cache

INIT = Path(__file__).with_name("init")
BOOT_MODULES = ["virtio_pci", "9pnet_virtio", "9p", "overlay"]
# With norandmaps, a new process reuses the code that QEMU translated for the last.
COMMAND_LINE = ("console=ttyS0 loglevel=5 panic=-1 oops=panic mitigations=off no_timer_check "
                "tsc=reliable cryptomgr.notests init_on_alloc=0 audit=0 apparmor=0 norandmaps")
GUEST_FROZE, GUEST_FAILED = 124, 125
# With threads, QEMU 7.2 can keep an int3 that the kernel has patched out, which kills the guest.
ACCELERATORS = {"tcg": "tcg,thread=single", "tcg-threads": "tcg,thread=multi", "kvm": "kvm"}
# Without the features that make real CPUs faster or safer, and emulated ones slower.
EMULATED_CPU = "max,la57=off,erms=off,fsrm=off,smap=off,pku=off,avx=off,avx2=off,xsave=off"

JOB = """\
{exports}
cd {folder}
# ext4 asks for this one by a name that nothing provides.
modprobe -qa crc32c_generic loop{more_modules}
{prepare}
{command}
echo $? >/results/exit-code
exec /run/busybox poweroff -nf
"""
JOB_UNIT = """\
[Unit]
Description=The command given to the guest
Wants=dbus.socket
[Service]
ExecStart=/bin/sh /results/job
"""


@dataclass
class Machine:
    kernel: str = "6.12"
    append: str = ""
    possible_cpus: int = 0
    memory: str = "3G"
    accel: str = "tcg"
    systemd: bool = False
    icount: bool = False
    zfs: bool = False
    disk: str = ""


def initramfs(kernel):
    def fill(entry):
        tree = entry / "tree"
        (tree / "bin").mkdir(parents=True)
        (tree / "modules").mkdir()
        shutil.copy("/bin/busybox", tree / "bin")
        shutil.copy(INIT, tree)
        plan = cache.output("modprobe", "-d", kernel / "usr", "-S", cache.release_of(kernel),
                            "--show-depends", "-a", *BOOT_MODULES)
        in_order = dict.fromkeys(line.split()[1] for line in plan.splitlines()
                                 if line.startswith("insmod"))
        for number, module in enumerate(in_order):
            shutil.copy(module, tree / "modules" / f"{number:02}-{Path(module).name}")
        cache.output("sh", "-ec", "find . | /bin/busybox cpio -o -H newc >../image", cwd=tree)
        shutil.rmtree(tree)

    name = f"initramfs-{kernel.name}-{cache.digest(INIT.read_bytes())}"
    return cache.cached(name, fill) / "image"


def job_script(machine, command, environment, interactive):
    environment = {"PATH": "/usr/sbin:/usr/bin", "HOME": "/root", "LANG": "C.UTF-8",
                   "TERM": os.environ.get("TERM", "dumb"), "TMPDIR": "/dev/shm",
                   "IOLENS_RESULTS": "/results", **environment}
    line = shlex.join(command)
    if interactive:
        line = f"setsid -cw {line} <>/dev/ttyS1 >&0 2>&0"
    else:
        # Through a pipe, so that programs see no terminal and bytes arrive as they were written.
        line = (f"{{ {line} </dev/null 2>&1; echo $? >/run/exit-code; }} |"
                " { stty raw <&3; cat >&3; } 3<>/dev/ttyS1\n(exit $(cat /run/exit-code))")
    return JOB.format(
        exports="\n".join(f"export {name}={shlex.quote(value)}"
                          for name, value in environment.items()),
        folder=shlex.quote(os.getcwd()), command=line,
        more_modules=" virtio_blk" if machine.disk else "",
        prepare="insmod_all() { for module; do insmod /lib/modules/*/extra/$module.ko; done; }\n"
                "insmod_all spl znvpair zcommon zavl icp zlua zzstd zunicode zfs"
                if machine.zfs else "")


def share(tag, path, options):
    path = str(path).replace(",", ",,")
    return ["-virtfs", f"local,path={path},mount_tag={tag},security_model=none,{options}"]


def cpu_table(count):
    """An ACPI MADT that lists CPUs which are never started.

    Under emulation the kernel ignores QEMU's hot-plug slots, and real CPUs take minutes to boot.
    """
    table = struct.pack("<II", 0xfee00000, 1)
    for cpu in range(count):
        table += struct.pack("<BBBBI", 0, 8, cpu, cpu, 1)
    # The rest is as QEMU has it: the I/O APIC, the timer's line, and the level-triggered lines.
    table += struct.pack("<BBBxII", 1, 12, 0, 0xfec00000, 0)
    for irq, line, flags in [(0, 2, 0), *((irq, irq, 0xd) for irq in (5, 9, 10, 11))]:
        table += struct.pack("<BBxBIH", 2, 10, irq, line, flags)
    return table


def qemu_command(machine, kernel, results, interactive):
    cpus = "acpi_apic_instance=2 maxcpus=2" if machine.possible_cpus else ""
    command = ["qemu-system-x86_64", "-nodefaults", "-display", "none", "-no-reboot",
               "-nic", "none", "-m", machine.memory,
               "-cpu", "max" if machine.accel == "kvm" else EMULATED_CPU,
               "-accel", ACCELERATORS[machine.accel],
               "-kernel", kernel / "boot" / f"vmlinuz-{cache.release_of(kernel)}",
               "-initrd", initramfs(kernel), "-append", f"{COMMAND_LINE} {cpus} {machine.append}",
               "-serial", f"file:{results}/kernel.log",
               "-chardev", f"stdio,id=job,signal={'off' if interactive else 'on'}",
               "-serial", "chardev:job"]
    if machine.icount:
        command += ["-smp", "1", "-icount", "shift=0,sleep=off"]
    else:
        command += ["-smp", "2"]
    if machine.possible_cpus:
        (results / "cpus").write_bytes(cpu_table(machine.possible_cpus))
        command += ["-acpitable", f"sig=APIC,data={results}/cpus"]
    if machine.disk:
        command += ["-drive", f"file={machine.disk.replace(',', ',,')},format=raw,if=virtio"]
    command += share("host", "/", "readonly=on,multidevs=remap")
    command += share("cache", cache.CACHE, "readonly=on")
    command += share("results", results, "multidevs=remap")
    return command


def run_until_silent(command, timeout):
    """Passes the guest's output on. Returns False if it had to be ended for giving none."""
    with subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE) as qemu:
        try:
            while select.select([qemu.stdout], [], [], timeout)[0]:
                output = os.read(qemu.stdout.fileno(), 65536)
                if not output:
                    qemu.wait()
                    return True
                sys.stdout.buffer.write(output)
                sys.stdout.flush()
            return False
        finally:
            qemu.kill()


def boot(machine, command, environment, results=None, interactive=False, timeout=None):
    kernel = cache.kernel(machine.kernel)
    layers = [kernel, cache.programs()] + ([cache.zfs(kernel)] if machine.zfs else [])
    with tempfile.TemporaryDirectory(prefix="iolens-guest-") as temporary:
        results = Path(results or temporary).resolve()
        results.mkdir(parents=True, exist_ok=True)
        for stale in ("exit-code", "job.service"):
            (results / stale).unlink(missing_ok=True)
        (results / "layers").write_text(":".join(f"/cache/{layer.name}" for layer in layers))
        (results / "job").write_text(job_script(machine, command, environment, interactive))
        if machine.systemd:
            (results / "job.service").write_text(JOB_UNIT)
        problem, status = "stopped before its command ended", GUEST_FAILED
        qemu = qemu_command(machine, kernel, results, interactive)
        if interactive:
            subprocess.run(qemu)
        elif not run_until_silent(qemu, timeout):
            problem, status = f"printed nothing for {timeout} s (see --timeout)", GUEST_FROZE
        if (results / "exit-code").exists():
            return int((results / "exit-code").read_text())
        log = results / "kernel.log"
        tail = log.read_text(errors="replace")[-5000:] if log.exists() else ""
        print(f"\nThe guest {problem}. Its kernel log ends:\n{tail}", file=sys.stderr)
        return status
