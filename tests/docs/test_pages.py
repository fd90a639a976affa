"""Runs each page's examples in order, as a reader would, on the demo's files."""

import json
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from tests.docs.examples import examples, pages
from tests.harness import Server

CURRENT = examples()
RELEASED = {
    f"{release.stem}-{page}": blocks
    for release in sorted(Path(__file__).with_name("released").glob("*.json"))
    for page, blocks in json.loads(release.read_text()).items()
    if blocks not in CURRENT.values()
}
"""A program that follows a release's docs must keep working. Unchanged pages run once."""
EXAMPLES = CURRENT | RELEASED


@pytest.mark.parametrize("page", EXAMPLES)
def test_the_examples_run(page, tmp_path):
    """On every page the commands come before the Python, which may use what they stored."""
    commands, code = ("\n".join(EXAMPLES[page][language]) for language in ("sh", "python"))
    if "demo --save" not in commands:
        (tmp_path / "city").mkdir()
        commands = f"python -m causecast_server.demo_data city\n{commands}"
    for number, knowledge in enumerate(EXAMPLES[page]["toml"]):
        (tmp_path / f"{number}.toml").write_text(knowledge)
        commands += f"\ncausecast graph learn city/loans.csv --knowledge {number}.toml"
    with Server(tmp_path / "home", http="127.0.0.1:0") as server:
        path = f"{Path(sys.executable).parent}:{os.environ['PATH']}"
        environment = os.environ | {"CAUSECAST_ADDRESS": server.address, "PATH": path}
        environment |= {"URL": server.url, "no_proxy": "127.0.0.1"}
        for command in (["bash", "-ec", commands], [sys.executable, "-c", code]):
            subprocess.run(command, cwd=tmp_path, env=environment, check=True)
    for report in re.findall(r"[\w-]+\.html", commands + code):
        assert "<svg" in (tmp_path / report).read_text()


@pytest.mark.parametrize("page", pages(), ids=lambda page: page.stem)
def test_the_links_lead_somewhere(page):
    for file, anchor in re.findall(r"\]\(([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / file if file else page
        assert target.exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.M)
            assert anchor in [re.sub(r"[^\w-]", "", h.lower().replace(" ", "-")) for h in headings]
