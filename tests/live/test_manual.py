# SPDX-License-Identifier: MIT
"""The manual's commands have options that exist, and its links lead somewhere."""
import re
import shlex

import pytest

from lib.daemon import run_program
from lib.place import REPO

pytestmark = pytest.mark.unsanitized
PAGES = [REPO / "README.md", *sorted((REPO / "docs").glob("*.md"))]
IN_BLOCK = re.compile(r"^(?:\$ )?(?:sudo )?(iolensd?) (.*)", re.MULTILINE)
IN_PROSE = re.compile(r"`(?:sudo )?(iolensd?) ([^`]*)`")


def blocks(text):
    return re.findall(r"^```(?:sh|console|text)\n(.*?)^```", text, re.MULTILINE | re.DOTALL)


def commands(page):
    text = page.read_text()
    found = IN_PROSE.findall(text) + IN_BLOCK.findall("".join(blocks(text)))
    return [[program, *shlex.split(rest, comments=True)] for program, rest in found]


def complaint(command):
    """--help acts once the options before it have been taken."""
    return run_program(*command, "--help", check=False).stderr


def test_every_command_is_understood():
    assert "unknown option --absent" in complaint(["iolens", "fs", "--absent"])
    listed = [command for page in PAGES for command in commands(page) if "COMMAND" not in command]
    assert len(listed) > 100
    assert {shlex.join(command): said for command in listed if (said := complaint(command))} == {}


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def leads_somewhere(page, link):
    path, _, anchor = link.partition("#")
    target = page.parent / path if path else page
    return target.exists() and (not anchor or anchor in anchors(target))


def test_every_link_leads_somewhere():
    links = [(page, link) for page in PAGES
             for link in re.findall(r"\]\(([^):]+)\)", page.read_text())]
    assert len(links) > 100
    assert [(page.name, link) for page, link in links if not leads_somewhere(page, link)] == []
