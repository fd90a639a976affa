"""The axes, tables, maps and words that every page is made of."""

import re

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from causecast.errors import to_notes
from causecast.reports.axes import MAX_TICKS, axis
from causecast.reports.charts import Series, plot
from causecast.reports.maps import draw_map
from causecast.reports.plans import which_does_more
from causecast.reports.tables import Table
from causecast.reports.trust import plain_words
from causecast.v1.common_pb2 import Warning
from causecast.wording import day, in_units, percent, span, when


@given(st.lists(st.floats(-1e15, 1e15, allow_subnormal=False, width=64), min_size=1, max_size=5))
def test_an_axis_holds_its_values_under_a_few_distinct_ticks(values):
    scale = axis(values)
    labels = [label for _, label in scale.ticks]
    assert scale.low <= min(values) <= max(values) <= scale.high
    assert 2 <= len(set(labels)) == len(labels) <= MAX_TICKS + 1


@pytest.mark.parametrize(
    ("ends", "first", "last"),
    [
        (("2024-03-04", "2024-03-08"), "4 Mar", "8 Mar"),
        (("2023-11-15", "2024-04-02"), "Dec 2023", "Apr 2024"),
        (("1961-06-01", "2020-01-01"), "1970", "2020"),
        (("2024-03-04T05:00", "2024-03-04T09:00"), "4 Mar 05:00", "4 Mar 09:00"),
        (("FY99", "FY00"), "FY99", "FY00"),
    ],
)
def test_times_are_ticked_by_the_calendar(ends, first, last):
    ticks = axis(ends).ticks
    assert (ticks[0][1], ticks[-1][1]) == (first, last)


def test_a_gap_breaks_a_line_and_a_lone_point_shows():
    rows = [{"x": x, "y": y} for x, y in enumerate([1, 2, None, 3, float("nan"), 1, 2])]
    chart = plot([Series("", rows, "x", "y")], "", "")
    assert re.search(r'class="line".* d="(.*)"', chart)[1].count("M") == 3
    assert chart.count("<circle") == 1


def test_a_range_is_one_cell_with_the_decimals_of_its_figure():
    rows = [{"a": 1234.56, "lo": 0.4, "hi": 2999.9}, {"a": None, "lo": None, "hi": None}]
    table = Table(rows, {"a": "A", ("lo", "hi"): "B", ("a", "lo", "hi"): "C"}).drawn()
    cells = re.findall(r">([^<>]*)</t[hd]>", re.sub("</?span>", "", table.partition("<tbody>")[2]))
    assert cells == ["1,235", "0 to 3,000", "1,235 (0 to 3,000)", "–", "–", "–"]


@pytest.mark.parametrize("size", [1, 2, 80, 400])
def test_a_map_draws_every_place_inside_itself_and_labels_the_highest(size):
    spots = np.random.default_rng(0).integers(0, 30, (size, 2)).tolist()
    found = {f"place {n}": {"type": "Point", "coordinates": xy} for n, xy in enumerate(spots)}
    drawn = draw_map({name: size - n for n, name in enumerate(found)}, found, "Sales", str)
    width, height = map(float, re.search(r'viewBox="0 0 (\S+) (\S+)"', drawn).groups())
    corners = np.array(re.findall(r"[M ](-?[\d.]+),(-?[\d.]+)", drawn), float)
    assert drawn.count("<path") == size
    assert ((corners >= 0) & (corners <= [width, height])).all()
    assert (">place 0</text>" if size < 3 else ">1</text>") in drawn


def test_time_and_chance_are_in_everyday_words():
    assert [span(3, one) for one in ("1w", "6h", "3mo")] == ["3 weeks", "18 hours", "3 quarters"]
    assert when("2025-04-14", "1w") == "in the week from 14 Apr 2025"
    assert (day("2025-04-01", "1mo"), when(12, "1w")) == ("Apr 2025", "in week 12")
    assert list(map(percent, [0, 0.0031, 0.74, 0.9991, 1])) == [
        "0%",
        "0.31%",
        "74%",
        ">99%",
        "100%",
    ]


def test_a_warning_reaches_a_manager_without_its_jargon_or_its_advice():
    known, other = to_notes(
        [
            Warning(reason="POOR_BALANCE", message="They differ by 0.1 standard deviations."),
            Warning(
                reason="OUTAGE",
                message="The log stops for 2 periods in St. Ives. Say so with quiet.",
            ),
        ]
    )
    assert "deviation" not in plain_words([known])[0]
    assert plain_words([other], "1w") == ["The log stops for 2 weeks in St. Ives."]


@pytest.mark.parametrize(
    ("a", "b", "words"),
    [
        ([1, -2, 4], [2, -3, 9], "Neither plan has a clear effect"),
        ([4, 2, 8], [-27, -47, -16], "B lowers riots over 2 days, and A raises it"),
        ([-9, -11, -7], [-2, -5, 1], "A does more to lower riots than B"),
        ([3, 1, 5], [4, 2, 6], "B seems to do more to raise riots than A"),
    ],
)
def test_two_plans_are_ranked_only_as_far_as_their_intervals_allow(a, b, words):
    assert which_does_more({"A": a, "B": b}, "riots", "2 days").startswith(words)


def test_a_message_gets_days_and_dates_in_words_but_its_names_stay():
    message = "The period 2024-03-04 lacks 'a period 2024-03-04' and 2024-02-30. Set period='1d'."
    assert in_units(message, "1w") == message.replace("period 2024-03-04", "week 4 Mar 2024", 1)
