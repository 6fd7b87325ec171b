# SPDX-License-Identifier: MIT
"""Building with older headers, with Ubuntu's apt or none, or without some libraries."""
import json
import os
import re
import shlex
import shutil
from pathlib import Path

import pytest

from guest.cache import cached
from lib.namespaces import replaced
from lib.place import BIN, PATIENCE, REPO
from lib.system import run

pytestmark = pytest.mark.unsanitized

INSTALL = REPO / "packaging/install-packages"
MAGIC = Path("/usr/include/linux/magic.h")
NEWER_MAGIC = re.compile(r"^#define\s+((?:FUSE|CIFS|SMB2|CEPH)_SUPER_MAGIC)\s+(\w+).*$", re.M)


def bpf_compiler(*flags):
    cache = (BIN.parent / "CMakeCache.txt").read_text()
    own = re.search(r"^IOLENS_BPF_FLAGS:INTERNAL=(.*)", cache, re.M)[1].split(";")
    return ["clang", *flags, *own, "-Werror", "-fsyntax-only"]


def test_magic_numbers_that_older_headers_lack_are_supplied(tmp_path):
    (tmp_path / "linux").mkdir()
    (tmp_path / "linux/magic.h").write_text(NEWER_MAGIC.sub("", MAGIC.read_text()))
    numbers = NEWER_MAGIC.findall(MAGIC.read_text())
    assert len(numbers) == 4
    run(*bpf_compiler("-isystem", tmp_path), *REPO.glob("bpf/*.bpf.c"), "-xc", "-",
        input='#include "bpf/magic.h"\n' + "".join(
            f'_Static_assert({name} == {number}, "");\n' for name, number in numbers))


class TestWithTheHeadersOfRhel9:
    """conda-forge has them, so this applies only where micromamba is installed."""
    __test__ = bool(shutil.which("micromamba"))

    def test_all_that_includes_them_compiles(self):
        root = cached("rhel-9-headers", lambda folder: run(
            "micromamba", "create", "--yes", "--no-deps", "--prefix", folder / "env", "--channel",
            "conda-forge", "kernel-headers_linux-64=5.14", timeout=PATIENCE * 5))
        [headers] = root.glob("env/*/sysroot/usr/include")
        assert "RHEL_MAJOR 9" in (headers / "linux/version.h").read_text()
        used = run(*bpf_compiler("-H", "-isystem", headers), *REPO.glob("bpf/*.bpf.c")).stderr
        # The rest cannot include bpf/, and gets the kernel's headers only through libc.
        sources = [entry for entry in json.loads((BIN.parent / "compile_commands.json").read_text())
                   if not entry["file"].startswith(f"{REPO}/tests/")
                   and re.search(r'#include .(linux/|asm/|bpf/|sys/syscall|daemon/kernel/)',
                                 Path(entry["file"]).read_text())]
        assert len(sources) > 30
        for entry in sources:
            flags = [word for word in shlex.split(entry["command"])
                     if word[:2] in ("-D", "-I", "-W")]
            used += run("cc", "-H", "-isystem", headers, "-isystem", BIN.parent / "bpf", *flags,
                        "-Werror", "-fsyntax-only", entry["file"]).stderr
        assert f"{headers}/linux/magic.h" in used and " /usr/include/linux/" not in used


@pytest.fixture
def tools(tmp_path):
    """A folder to use as PATH, with all of this machine's programs but apt."""
    folder = tmp_path / "bin"
    folder.mkdir()
    for program in Path("/usr/bin").iterdir():
        if not program.name.startswith("apt"):
            (folder / program.name).symlink_to(program)
    return folder


def stand_in(tools, name, script):
    (tools / name).unlink(missing_ok=True)
    (tools / name).write_text(f"#!/bin/sh\n{script}\n")
    (tools / name).chmod(0o755)


def hide_libraries(tools, *names):
    stand_in(tools, "pkg-config", f'case "$*" in {"|".join(f"*{name}*" for name in names)}) '
                                  'exit 1;; esac; exec /usr/bin/pkg-config "$@"')


def test_without_apt_all_that_is_missing_is_named_at_once(tools):
    env = {"PATH": str(tools)}
    assert run(INSTALL, "build", env=env).stdout.split() == ["-DIOLENS_TOP=ON", "-DIOLENS_WEB=ON"]
    (tools / "clang").unlink()
    stand_in(tools, "bpftool", "exit 2")
    hide_libraries(tools, "libuv", "cjson", "ncurses")
    done = run(INSTALL, "build", env=env, check=False)
    assert done.returncode == 1 and "ncurses-devel" in done.stderr
    assert done.stderr.endswith("sudo dnf install clang bpftool libuv-devel cjson-devel\n")


def test_the_page_and_top_are_left_out_without_their_libraries(tools, tmp_path):
    hide_libraries(tools, "ncurses", "microhttpd")
    env = {"PATH": str(tools)}
    options = run(INSTALL, "build", env=env).stdout.split()
    run("cmake", "-S", REPO, "-B", tmp_path / "build", "-G", "Ninja", *options, env=env)
    targets = run("ninja", "-C", tmp_path / "build", "-t", "targets", "all").stdout
    assert sorted(set(re.findall(r"^bin/([\w-]+):", targets, re.M))) == [
        "iolens", "iolens-archive", "iolensd"]
    assert not re.search("iolens-(top|web)",
                         (tmp_path / "build/packaging/cmake_install.cmake").read_text())


def test_a_client_without_them_says_what_is_missing(tmp_path):
    shutil.copy(BIN / "iolens", tmp_path)
    for name in ("top", "web"):
        done = run(tmp_path / "iolens", name, env={"PATH": str(tmp_path)}, check=False)
        assert done.returncode == 1 and f"cannot run iolens-{name}" in done.stderr


def test_on_ubuntu_bpftool_comes_with_the_kernels_tools(tools, tmp_path):
    """As a user, so that the script can only say what it would install."""
    (tmp_path / "os-release").write_text("ID=ubuntu\nID_LIKE=debian\n")
    stand_in(tools, "apt-get", "exit 100")
    stand_in(tools, "id", "echo 1000")
    stand_in(tools, "dpkg-query", 'case "$*" in *bpftool | *linux-tools*) exit 1;; esac\n'
                                  "echo installed")

    def install():
        with replaced("/etc/os-release", tmp_path / "os-release"):
            return run(INSTALL, "build", env={"PATH": str(tools)}, check=False)
    assert install().returncode == 0
    stand_in(tools, "bpftool", "exit 2")
    assert install().stderr.endswith(f"install: linux-tools-{os.uname().release}\n")
