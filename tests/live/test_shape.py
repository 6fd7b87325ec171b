# SPDX-License-Identifier: MIT
"""The daemon's folders keep to their places, and the answering side needs only a recording."""
import re
import shutil

import pytest

from lib.place import BIN, REPO
from lib.system import run

pytestmark = pytest.mark.unsanitized
PURE = [BIN.parent / "daemon" / f"lib{name}.a" for name in ("recording", "answers")]


def test_the_answering_side_has_no_mutable_statics():
    sections = re.findall(r"^(\.\S+) +(\d+)", run("size", "-A", *PURE).stdout, re.M)
    writable = [(name, int(size)) for name, size in sections
                if re.match(r"\.t?(data|bss)", name) and not name.startswith(".data.rel.ro")]
    assert len(writable) > 50
    assert [section for section in writable if section[1]] == []


def test_the_answering_side_reads_no_clock_and_no_file():
    needed = set(run("nm", "--undefined-only", "--just-symbols", *PURE).stdout.split())
    assert "xcalloc" in needed
    outside = re.compile(r"(uv_|bpf_|log_|clock_|time$|gettimeofday|f?open|opendir|p?read|access)")
    assert sorted(filter(outside.match, needed)) == []
    libraries = run("ldd", BIN / "test_past").stdout
    assert "libcjson" in libraries and not re.search("libbpf|libuv", libraries)


@pytest.fixture(scope="module")
def copy(tmp_path_factory):
    top = tmp_path_factory.mktemp("source")
    for name in "bpf", "daemon", "proto":
        shutil.copytree(REPO / name, top / name)
    shutil.copy(REPO / "CMakeLists.txt", top)
    run("cmake", "-S", top, "-B", top / "build", "-G", "Ninja")
    return top


@pytest.mark.parametrize("file, header", [
    ("recording/losses.c", '"daemon/answers/method.h"'),
    ("answers/query/scan.c", '"daemon/collectors/collectors.h"'),
    ("answers/fields.h", '"../host/who.h"'),
    ("answers/fields.c", "<bpf/layout.h>"),
    ("server/rpc.c", '"daemon/host/mount_watch.h"'),
    ("server/rpc.c", '"core.skel.h"'),
    ("kernel/rows.c", '"daemon/recording/recording.h"'),
    ("collectors/dcache.c", '"daemon/config/config.h"'),
])
def test_an_include_against_the_rule_fails_the_build(copy, file, header):
    path, part = copy / "daemon" / file, file.split("/")[0]
    ninja, original = ["ninja", "-C", copy / "build"], path.read_text()
    run(*ninja, f"daemon/{part}.includes")
    path.write_text(f"{original}#include {header}\n")
    try:
        failed = run(*ninja, part, check=False)
    finally:
        path.write_text(original)
    assert failed.returncode
    assert f"includes {header[1:-1]}, but may include only" in " ".join(failed.stdout.split())
