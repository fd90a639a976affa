"""Programs rely on the reasons of errors and warnings, so each must have a test that provokes it.

A reason belongs with the tests of its subject. The other files here hold those that have none.
"""

import ast
import re
from pathlib import Path

ROOT = Path(__file__).parents[2]
SPELLING = re.compile(r"[A-Z]{2,}(_[A-Z0-9]+)*")
BUILT_FROM_A_KIND = {"unknown": "UNKNOWN_{}", "NotFound": "{}_NOT_FOUND"}
TAKE_OTHER_CAPITALS = {"normalize", "utf8_normalize", "get", "setdefault", "replace", "spell"}


def trees(*folders):
    for folder in folders:
        for path in (ROOT / folder).rglob("*.py"):
            if not {"v1", "generated"} & set(path.parts):
                yield path.relative_to(ROOT), ast.parse(path.read_text())


def texts(*nodes):
    for node in nodes:
        if isinstance(node, ast.IfExp):
            yield from texts(node.body, node.orelse)
        elif isinstance(node, ast.Constant) and isinstance(node.value, str):
            yield node.value


def reasons_in(tree):
    """A reason is text in capitals that is passed, or listed in a tuple, beside its message."""
    for node in ast.walk(tree):
        if isinstance(node, ast.Call):
            callee = ast.unparse(node.func).rpartition(".")[2]
            given = [*node.args, *(one.value for one in node.keywords if one.arg == "reason")]
            if callee == "get" and "_database" in ast.unparse(node.func):
                yield from (f"{kind.upper()}_NOT_FOUND" for kind in texts(*node.args))
            elif callee in BUILT_FROM_A_KIND:
                kinds = (kind.upper().replace(" ", "_") for kind in texts(*node.args[:1]))
                yield from map(BUILT_FROM_A_KIND[callee].format, kinds)
            elif callee not in TAKE_OTHER_CAPITALS and len(node.args) + len(node.keywords) > 1:
                yield from filter(SPELLING.fullmatch, texts(*given))
        elif isinstance(node, ast.Tuple):
            capitals = list(filter(SPELLING.fullmatch, texts(*node.elts)))
            yield from (one for one in capitals if len(capitals) == 1 and "_" in one)


def test_the_search_finds_each_way_of_giving_a_reason():
    source = """
Note("MY_NOTE", message), Warning(reason="BY_NAME", message=message), unknown("event type", name)
table.refuse_rows(name, is_bad, "ROWS" if many else "ROW", "is bad."), ("IN_A_LIST", "places")
normalize("NFC", text), Option(metavar="FILE", help=""), ("TLS_CERT", "TLS_KEY")
"""
    found = {"MY_NOTE", "BY_NAME", "UNKNOWN_EVENT_TYPE", "ROWS", "ROW", "IN_A_LIST"}
    assert set(reasons_in(ast.parse(source))) == found


def test_every_reason_has_a_test():
    given = {
        reason: str(path)
        for path, tree in trees("client/causecast", "server", "models")
        for reason in reasons_in(tree)
    }
    tested = {
        word
        for _, tree in trees("tests")
        for text in texts(*ast.walk(tree))
        for word in re.findall(r"\w+", text)
    }
    assert len(given) > 200
    untested = [f"{reason} in {path}" for reason, path in given.items() if reason not in tested]
    assert not untested, "\n".join(untested)
