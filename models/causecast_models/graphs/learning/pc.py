"""PC-Stable."""

from causecast_models.graphs.knowledge import Rules
from causecast_models.graphs.learning.skeleton import Tests, stable_skeleton, unshielded_colliders
from causecast_models.graphs.orientation import Pattern, colliders, extension


def pc(tests: Tests, rules: Rules) -> tuple[Pattern, bool]:
    """The pattern, and whether it has a consistent extension. Knowledge overrides the tests."""
    pattern = Pattern(stable_skeleton(tests, rules), rules.banned, rules.precedes)
    triples = unshielded_colliders(tests, pattern.adjacent)
    pattern.orient_all(pattern.adjacent & rules.precedes)
    for a, b, c in triples:
        if pattern.allows(a, b) and pattern.allows(c, b):
            pattern.orient(a, b)
            pattern.orient(c, b)
    pattern.complete()
    for a, b in zip(*pattern.undirected.nonzero(), strict=True):
        if not (pattern.allows(a, b) or pattern.allows(b, a)):
            pattern.adjacent[a, b] = False
    added = colliders(extension(pattern.arcs, pattern.undirected)) & ~pattern.arcs
    return pattern, not added.any()
