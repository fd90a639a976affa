"""Runs each page's examples in order, as a reader would, on the demo's files."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from tests.harness import Server

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]


def examples(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(), re.S | re.M)


@pytest.mark.parametrize(
    "page", [p for p in PAGES if examples(p, "(?:sh|python)")], ids=lambda page: page.stem
)
def test_the_examples_run(page, tmp_path):
    """On every page the commands come before the Python, which may use what they stored."""
    commands, code = ("\n".join(examples(page, language)) for language in ("sh", "python"))
    if "demo --save" not in commands:
        (tmp_path / "city").mkdir()
        commands = f"python -m causecast_server.demo_data city\n{commands}"
    for number, knowledge in enumerate(examples(page, "toml")):
        (tmp_path / f"{number}.toml").write_text(knowledge)
        commands += f"\ncausecast graph learn city/loans.csv --knowledge {number}.toml"
    with Server(tmp_path / "home") as server:
        path = f"{Path(sys.executable).parent}:{os.environ['PATH']}"
        environment = os.environ | {"CAUSECAST_ADDRESS": server.address, "PATH": path}
        for command in (["bash", "-ec", commands], [sys.executable, "-c", code]):
            subprocess.run(command, cwd=tmp_path, env=environment, check=True)
    for report in re.findall(r"[\w-]+\.html", commands + code):
        assert "<svg" in (tmp_path / report).read_text()


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_the_links_lead_somewhere(page):
    for file, anchor in re.findall(r"\]\(([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / file if file else page
        assert target.exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.M)
            assert anchor in [re.sub(r"[^\w-]", "", h.lower().replace(" ", "-")) for h in headings]
