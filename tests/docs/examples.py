"""The examples in the docs, by page and language.

At a release, `python -m tests.docs.examples tests/docs/released/COMMIT.json` records its own.
"""

import json
import re
import sys
from pathlib import Path

ROOT = Path(__file__).parents[2]
LANGUAGES = ("sh", "python", "toml")


def pages(root=ROOT):
    return [root / "README.md", *sorted((root / "docs").rglob("*.md"))]


def examples(root=ROOT):
    """Of the pages that have any to run."""
    found = {
        page.relative_to(root).with_suffix("").as_posix().removeprefix("docs/"): {
            language: re.findall(rf"^```{language}\n(.*?)^```", page.read_text(), re.S | re.M)
            for language in LANGUAGES
        }
        for page in pages(root)
    }
    return {name: blocks for name, blocks in found.items() if blocks["sh"] or blocks["python"]}


if __name__ == "__main__":
    Path(sys.argv[1]).write_text(json.dumps(examples(), indent=1, ensure_ascii=False) + "\n")
