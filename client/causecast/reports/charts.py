"""One look for every figure, as inline SVG whose text stays text."""

import io
import warnings
from collections.abc import Callable, Sequence
from functools import wraps
from textwrap import fill
from typing import Any, ParamSpec

import matplotlib as mpl
from markupsafe import Markup
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from causecast.wording import printable

BLUE, ORANGE, GREY, PALE, INK = "#1f6fb2", "#d9730d", "#8a94a1", "#e1e5ea", "#1c2430"
WIDTH = 6.0
"""Inches. A phone then shows the whole of a chart, with text that can still be read."""
STYLE: Any = {
    "svg.fonttype": "none",
    "svg.hashsalt": "causecast",
    "text.parse_math": False,
    "font.size": 10,
    "font.sans-serif": ["DejaVu Sans", "Verdana", "Arial"],
    "text.color": INK,
    "axes.edgecolor": GREY,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.formatter.useoffset": False,
    "xtick.color": GREY,
    "ytick.color": GREY,
    "xtick.labelcolor": INK,
    "ytick.labelcolor": INK,
    "legend.frameon": False,
    "date.converter": "concise",
}

Arguments = ParamSpec("Arguments")


def chart(draw: Callable[Arguments, Axes]) -> Callable[Arguments, Markup]:
    """Makes a drawing function return SVG, in our style whatever the caller's matplotlib uses."""

    @wraps(draw)
    def as_svg(*arguments: Arguments.args, **options: Arguments.kwargs) -> Markup:
        with mpl.rc_context(), warnings.catch_warnings():
            mpl.rcdefaults()
            mpl.rcParams.update(STYLE)
            # The browser draws the text, with fonts that have every script.
            warnings.filterwarnings("ignore", "Glyph|Matplotlib currently does not support")
            figure = draw(*arguments, **options).figure
            assert isinstance(figure, Figure)
            no_metadata = dict.fromkeys(("Creator", "Date", "Format", "Type"))
            figure.savefig(
                text := io.StringIO(), format="svg", bbox_inches="tight", metadata=no_metadata
            )
        svg = text.getvalue()
        return Markup(svg[svg.index("<svg") :])

    return as_svg


def canvas(height: float, width: float = WIDTH) -> Axes:
    return Figure((width, height), layout="constrained").add_subplot()


def label(text: object, most: int = 32) -> str:
    plain = printable(str(text))
    return plain if len(plain) <= most else f"{plain[: most - 1]}…"


def rows_of(names: Sequence[object], quantity: str) -> Axes:
    """A canvas with a line for each name, the first at the top."""
    axes = canvas(0.95 + 0.27 * len(names))
    axes.set_yticks(range(len(names)), [label(name) for name in names])
    axes.set(ylim=(len(names) - 0.4, -0.6), xlabel=fill(label(quantity, 100), 58))
    axes.tick_params(axis="y", length=0)
    axes.spines["left"].set_visible(False)
    return axes


def legend(axes: Axes) -> Axes:
    names = axes.get_legend_handles_labels()[1]
    columns = len(names) if sum(len(name) + 7 for name in names) <= 64 else 1 + (len(names) > 2)
    axes.legend(loc="lower left", bbox_to_anchor=(0, 1), ncols=columns, borderpad=0)
    return axes


def whole_counts(axes: Axes) -> Axes:
    axes.set(ylabel="Events", ylim=(0, None))
    axes.yaxis.set_major_locator(MaxNLocator(5, integer=True))
    axes.yaxis.set_major_formatter("{x:,.10g}")
    return axes


@chart
def bars(
    names: Sequence[object], values: Sequence[float], quantity: str, form: str = "{:.3g}"
) -> Axes:
    axes = rows_of(names, quantity)
    axes.bar_label(axes.barh(range(len(names)), values, 0.65, color=BLUE), fmt=form, padding=3)
    axes.margins(x=0.2)
    axes.set_xticks([])
    axes.spines["bottom"].set_visible(False)
    return axes


@chart
def intervals(
    rows: Sequence[tuple[object, float, float | None, float | None]],
    quantity: str,
    beside: tuple[str, Sequence[float | None]] | None = None,
    interval: str = "95% interval",
) -> Axes:
    """Each row is a name, an estimate and its limits. `beside` adds a labelled second series."""
    axes = rows_of([name for name, *_ in rows], quantity)
    axes.axvline(0, color=GREY, linewidth=0.8)
    for line, (_, _, low, high) in enumerate(rows):
        if low is not None and high is not None:
            axes.hlines(line, low, high, BLUE, linewidth=2.5)
    estimates = [row[1] for row in rows]
    axes.plot(estimates, range(len(rows)), "o", color=BLUE, label=f"Estimate, with its {interval}")
    if beside:
        others = [float("nan") if value is None else value for value in beside[1]]
        axes.plot(others, range(len(rows)), "D", color=ORANGE, fillstyle="none", label=beside[0])
    return legend(axes)
