from dataclasses import dataclass
from typing import ClassVar

import numpy as np
import pytest

from causecast_models import archive
from causecast_models.arrays import Floats
from tests.harness import refused
from tests.stored.shapes import STORED, recording, shape


@pytest.mark.parametrize("kind", STORED, ids=lambda kind: kind.__name__)
def test_a_stored_shape_changes_only_with_its_version(kind):
    advice = "Add an upgrade to its UPGRADES, and run `python -m tests.stored.shapes`."
    assert shape(kind) == recording(kind).read_text(), advice


@dataclass(frozen=True)
class Line:
    slope: float


@dataclass(frozen=True)
class Step:
    slope: float


@dataclass(frozen=True)
class Curves:
    pieces: tuple[Line | Step | None, ...]
    pair: tuple[Line, Step]


@dataclass(frozen=True)
class First:
    gradient: float


def _rename_gradient(tree, arrays):
    archive.rename(tree, gradient="slope")


def _add_knots(tree, arrays):
    tree["knots"] = archive.store_array(arrays, np.array([0.0, tree["slope"]]))


@dataclass(frozen=True)
class Second:
    UPGRADES: ClassVar = (_rename_gradient,)
    slope: float


@dataclass(frozen=True)
class Third:
    UPGRADES: ClassVar = (_rename_gradient, _add_knots)
    slope: float
    knots: Floats


def test_each_value_of_a_union_keeps_its_type():
    curves = Curves((Step(1.0), None, Line(2.0)), (Line(3.0), Step(4.0)))
    assert archive.load(Curves, archive.dump(curves)) == curves


def test_a_value_that_would_come_back_as_another_type_is_not_stored():
    with pytest.raises(TypeError, match="read back"):
        archive.dump(Curves((), (Step(3.0), Step(4.0))))


@pytest.mark.parametrize("earlier", [First(2.0), Second(2.0)])
def test_upgrades_run_in_order_from_the_stored_version(earlier):
    loaded = archive.load(Third, archive.dump(earlier))
    assert (loaded.slope, loaded.knots.tolist()) == (2.0, [0.0, 2.0])


def test_a_newer_format_and_a_wrong_shape_are_refused_by_name():
    with refused("FORMAT_TOO_NEW", "format 2"):
        archive.load(First, archive.dump(Second(2.0)))
    with refused("UNREADABLE_FILE", "Line"):
        archive.load(Line, archive.dump(First(2.0)))
