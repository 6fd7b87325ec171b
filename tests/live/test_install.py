# SPDX-License-Identifier: MIT
"""The package's files and a source install. Nothing is installed on this machine."""
import os
import re

import pytest
from lib.daemon import run_program
from lib.package import PREFIX, debian_package, products
from lib.place import REPO
from lib.system import new_folder, run
from lib.workload import run_workload

pytestmark = pytest.mark.unsanitized

EXAMPLE = REPO / "packaging/iolens.conf"
PAGES = {"iolens.1": "iolens", "iolens-top.1": "iolens-top", "iolens-web.1": "iolens-web",
         "iolensd.8": "iolensd", "iolens.conf.5": None}


@pytest.fixture(scope="module")
def unpacked():
    root = new_folder()
    run("dpkg-deb", "--extract", debian_package(), root)
    return root


@pytest.fixture(scope="module")
def installed():
    return products() / f"destdir{PREFIX}"


@pytest.fixture(params=["package", "source"])
def prefix(request):
    if request.param == "package":
        return request.getfixturevalue("unpacked") / "usr"
    return request.getfixturevalue("installed")


def test_it_counts_with_the_source_tree_gone(prefix, start_daemon, shared_fs):
    daemon, fs = start_daemon(program=prefix / "sbin/iolensd"), shared_fs()

    def iolens(*arguments):
        return run(prefix / "bin/iolens", "--socket", daemon.socket, *arguments,
                   env={"PATH": "/none"}).stdout

    daemon.wait_monitored(fs)
    work = run_workload(fs.new_folder(), "fsync:37")
    daemon.settle()
    assert iolens("get", "fs.latency", "count", fs, "op=fsync", f"app={work.name}") == "37\n"
    assert str(fs) in iolens()
    for front_end in ("top", "web"):
        assert iolens(front_end, "--help").startswith(f"Usage: iolens {front_end}")


def test_a_source_install_honours_prefix_and_destdir(installed):
    files = [path for path in (products() / "destdir").rglob("*") if path.is_file()]
    assert [path for path in files if installed not in path.parents] == []
    unit = (installed / "lib/systemd/system/iolens.service").read_text()
    assert f'\nExecStart="{PREFIX}/sbin/iolensd"\n' in unit
    unit = (installed / "lib/systemd/system/iolens-record.service").read_text()
    assert f'\nExecStart=!"{PREFIX}/share/iolens/record-service"\n' in unit
    assert os.access(installed / "share/iolens/record-service", os.X_OK)
    for path in files:
        content = path.read_bytes()
        assert bytes(products()) not in content, path
        assert not re.search(rb"@(S?BINDIR|DATADIR|VERSION)@", content), path


def test_lintian_finds_no_error():
    run("lintian", "--allow-root", "--fail-on", "error", debian_package(), timeout=300)


def test_the_package_needs_only_libraries_and_sysusers():
    depends = run("dpkg-deb", "--field", debian_package(), "Depends").stdout
    names = {entry.split()[0] for entry in depends.split(",")}
    assert {name for name in names if not name.startswith("lib")} == {"systemd"}
    assert not [name for name in names if re.search("clang|llvm|-dev$", name)]


def manual(installed, page):
    shown = run("man", "--warnings=w", "--no-hyphenation", "--local-file",
                installed / f"share/man/man{page[-1]}" / page,
                env={"PATH": "/usr/bin:/bin", "LC_ALL": "C.UTF-8", "MANWIDTH": "80"})
    assert shown.stderr == ""
    return shown.stdout


def options_in(text):
    return set(re.findall(r"--[a-z-]+", text))


@pytest.mark.parametrize("page", [page for page in PAGES if PAGES[page]])
def test_a_man_page_has_the_options_and_commands_of_the_help(installed, page):
    text, usage = manual(installed, page), run_program(PAGES[page], "--help").stdout
    section = re.search(r"^OPTIONS\n(.*?)^\S", text, re.S | re.M)[1]
    assert options_in(section) == options_in(" ".join(re.findall(r"^  (-.*?)  ", usage, re.M)))
    if page == "iolens.1":
        commands = re.findall(r"^  (\S+)", usage.split("Commands:\n")[1].split("\n\n")[0], re.M)
        section = re.search(r"^COMMANDS\n.*?\n\n(.*?)^\S", text, re.S | re.M)[1]
        assert re.findall(r"^ {7}([a-z0-9][a-z0-9-]*)", section, re.M) == commands


def settings(path):
    return run_program("iolensd", "--check-config", "--config", path).stdout


def test_the_config_page_has_every_key_and_the_daemons_defaults(installed):
    text, defaults = manual(installed, "iolens.conf.5"), settings("/dev/null")
    assert set(re.findall(r"^\[?(\w+)", defaults, re.M)) <= set(re.findall(r"\w+", text))
    for line in defaults.split("\n\n")[0].splitlines()[1:]:
        assert line in text


def test_the_example_config_shows_the_defaults(unpacked, folder):
    assert (unpacked / "etc/iolens/iolens.conf").read_text() == EXAMPLE.read_text()
    uncommented, keys = re.subn(r"^#(?=\w)", "", EXAMPLE.read_text(), flags=re.M)
    (folder / "uncommented").write_text(uncommented)
    assert keys and settings(EXAMPLE) == settings(folder / "uncommented") == settings("/dev/null")
