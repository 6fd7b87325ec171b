# SPDX-License-Identifier: MIT
"""Which programs are attached and when, and what the daemon says when it can attach none."""
from pathlib import Path

import pytest

from lib import bpf
from lib.namespaces import replaced
from lib.place import BIN, HOOK_METHODS
from lib.system import Resource, new_folder, run, wait_for
from lib.workload import run_workload

MIB = 1 << 20
LOCKDOWN = Path("/sys/kernel/security/lockdown")
SYSCALL_TRACEPOINTS = {"sys_enter", "sys_exit"}


def failed_start(*wrapper, flags=()):
    """The one line that a daemon which cannot work leaves."""
    socket = new_folder() / "socket"
    done = run(*wrapper, BIN / "iolensd", "--socket", socket, "--config", "/dev/null", *flags,
               check=False)
    assert done.returncode == 1 and not socket.exists(), done
    [message] = done.stderr.splitlines()
    return message


def coverage_of(daemon, subject):
    return next(entry for entry in daemon.collector("fs")["coverage"]
                if entry["subject"] == subject)


@pytest.mark.guest
@pytest.mark.every_kernel
def test_status_names_the_method_and_only_syscall_taxes_system_calls(hooked, shared_fs):
    assert hooked.wait_monitored(shared_fs())["hooks"] == hooked.hooks
    assert hooked.collector("fs")["hooks"] == hooked.hooks
    coverage = coverage_of(hooked, "ext4")
    assert coverage["hooks"] == hooked.hooks
    on_system_calls = bpf.tracepoints(hooked.pid) & SYSCALL_TRACEPOINTS
    if hooked.hooks == "syscall":
        assert on_system_calls == SYSCALL_TRACEPOINTS
    else:
        assert not on_system_calls
        assert coverage["unmeasured"] == []
        assert set(coverage["measured"]) >= {"read", "write", "open", "fsync", "getattr", "unlink",
                                             "rename", "lookup", "fault"}


def module_is_gone():
    run("rmmod", "f2fs", check=False)
    return not Path("/sys/module/f2fs").exists()


@pytest.mark.guest_only
def test_hooks_follow_a_module_that_comes_and_goes(start_daemon, new_fs):
    wait_for(module_is_gone, "earlier tests to let go of the module")
    daemon = start_daemon()
    for _ in range(2):
        fs = new_fs("f2fs", size_mib=64)
        entry = daemon.wait_monitored(fs)
        assert entry["hooks"] == HOOK_METHODS[0] and entry["monitored_since"]
        work = run_workload(fs, "pwrite:23")
        daemon.settle()
        assert daemon.calls(app=work.name) == {"write": 23}
        fs.close()
        wait_for(module_is_gone, "rmmod to work")
    assert not bpf.tracepoints(daemon.pid) & SYSCALL_TRACEPOINTS


def load_module_with_a_function_renamed(folder):
    """The name changes in its symbols and its BTF alike. The signature would no longer match."""
    run("modprobe", "f2fs")
    wait_for(module_is_gone, "the module to go, and leave what it depends on")
    module = Path(run("modinfo", "--filename", "f2fs").stdout.strip()).read_bytes()
    renamed = module.replace(b"f2fs_rename2\0", b"f2fs_renamed\0")
    (folder / "f2fs.ko").write_bytes(renamed.removesuffix(b"~Module signature appended~\n"))
    run("insmod", folder / "f2fs.ko")


@pytest.mark.guest_only(kernel="6.1")
@pytest.mark.parametrize("hooks", ["fentry", "kprobe"])
def test_a_renamed_function_costs_only_its_operation(start_daemon, new_fs, cleanup, folder, hooks):
    load_module_with_a_function_renamed(folder)
    cleanup(Resource()).callback(wait_for, module_is_gone, "rmmod to work")
    fs = new_fs("f2fs", size_mib=64)
    daemon = start_daemon("--disable", "ext4,xfs,block,sched", hooks=hooks,
                          config="[filesystems]\next4 = off\nxfs = off\nbtrfs = off\n")
    assert daemon.wait_monitored(fs)["hooks"] == hooks
    work = run_workload(fs, "pwrite:23", "renameat:5", "unlinkat:7")
    daemon.settle()
    assert daemon.calls(app=work.name) == {"write": 23, "unlink": 7}
    [gap] = coverage_of(daemon, "f2fs")["unmeasured"]
    assert gap["name"] == "rename" and "f2fs_rename2 cannot be hooked" in gap["reason"]
    assert gap["reason"] in daemon.iolens("status").stdout
    refusal = daemon.refusal("query", metric="fs.latency", where={**fs.where, "op": "rename"})
    assert refusal.kind == "not_measured" and gap["reason"] in refusal.message


@pytest.mark.guest_only(kernel="6.1")
def test_a_mount_function_out_of_fentrys_reach_costs_nothing_else(start_daemon, folder):
    """As where the compiler has replaced it by a copy, which only a kprobe can take."""
    types = Path("/sys/kernel/btf/vmlinux")
    (folder / "types").write_bytes(
        types.read_bytes().replace(b"\0attach_recursive_mnt\0", b"\0attach_recursive_new\0"))
    with replaced(types, folder / "types"):
        daemon = start_daemon("--disable", "all", hooks="fentry")
    assert daemon.call("status")["mount_events"] == "kprobe"
    assert daemon.call("enable", collector="fs")["hooks"] == "fentry"


@pytest.mark.guest_only(boot="zfs")
def test_module_without_btf_gets_kprobes(daemon, shared_fs):
    assert not Path("/sys/kernel/btf/zfs").exists()
    assert daemon.wait_monitored(shared_fs("zfs"))["hooks"] == "kprobe"
    assert daemon.wait_monitored(shared_fs("ext4"))["hooks"] == "fentry"
    assert not bpf.tracepoints(daemon.pid) & SYSCALL_TRACEPOINTS


def test_filesystem_type_can_be_switched_off(start_daemon, shared_fs):
    off, on = shared_fs("xfs"), shared_fs("ext4")
    daemon = start_daemon(config="[filesystems]\nxfs = off\n")
    daemon.wait_monitored(on)
    work = run_workload(off.new_folder(), "pread:3")
    run_workload(on.new_folder(), "pread:5", name=work.name)
    daemon.settle()
    assert daemon.calls("mount", app=work.name) == {str(on): 5}
    refusal = daemon.refusal("query", metric="fs.latency", where=off.where)
    assert refusal.kind == "not_measured" and "[filesystems]" in refusal.message


def test_without_privileges_one_message_names_them():
    message = failed_start("setpriv", "--bounding-set=-all", "--inh-caps=-all")
    assert "root" in message and "CAP_BPF" in message


def test_without_btf_one_message_names_the_kernel_option():
    with replaced("/sys/kernel/btf", new_folder()):
        message = failed_start()
    assert "CONFIG_DEBUG_INFO_BTF" in message


@pytest.mark.guest_only(boot="lockdown")
@pytest.mark.last
def test_lockdown_is_harmless_or_named(daemon, shared_fs):
    assert "[integrity]" in LOCKDOWN.read_text()
    fs = shared_fs()
    daemon.wait_monitored(fs)
    work = run_workload(fs.new_folder(), "pread:29")
    daemon.settle()
    assert daemon.calls(app=work.name) == {"read": 29}
    # This level forbids BPF programs to read kernel memory, and lasts until the guest ends.
    LOCKDOWN.write_text("confidentiality")
    assert "lockdown" in failed_start()


def check_map_memory(daemon, filesystems, budget):
    for fs in filesystems:
        daemon.wait_monitored(fs)
    daemon.settle()
    in_kernel = bpf.map_bytes(daemon.pid)
    print(f"maps: {in_kernel / MIB:.1f} MiB")
    assert in_kernel <= budget
    assert daemon.call("status")["cost"]["map_memory"] == pytest.approx(in_kernel, rel=0.1)


def test_maps_fit_in_16_mib(daemon, shared_fs):
    check_map_memory(daemon, [shared_fs("ext4"), shared_fs("xfs")], 16 * MIB)


@pytest.mark.guest_only(kernel="6.12", boot="preempt")
def test_maps_fit_in_64_mib_with_255_cpus(daemon, shared_fs):
    assert Path("/sys/devices/system/cpu/possible").read_text() == "0-254\n"
    check_map_memory(daemon, [shared_fs("ext4")], 64 * MIB)
