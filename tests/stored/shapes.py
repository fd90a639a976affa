"""The shape of each stored class, as text: `python -m tests.stored.shapes` records a new format."""

from dataclasses import is_dataclass
from pathlib import Path
from types import NoneType, UnionType
from typing import Union, get_args, get_origin

import numpy as np

from causecast_models import archive
from causecast_models.effects.individual.model import EffectModel
from causecast_models.forecasting.data.log import Change, EventLog
from causecast_models.forecasting.model import Forecaster
from causecast_models.forecasting.serving.monitoring import Issued
from causecast_models.graphs.stored import StoredGraph
from causecast_models.networks.model import Network
from causecast_server.bundles import Bundle

STORED = (Bundle, Change, EffectModel, EventLog, Forecaster, Issued, Network, StoredGraph)


def recording(kind):
    name = f"{kind.__name__}.{archive.format_version(kind)}.txt"
    return Path(__file__).with_name("shapes") / name


def shape(kind):
    return "".join(f"{line}\n" for line in sorted(_leaves(kind, "", ())))


def _leaves(kind, path, within):
    """One line for each value in a file. Only a union's tags show the names of classes."""
    origin, arguments = get_origin(kind), get_args(kind)
    if origin in (Union, UnionType):
        members = [one for one in arguments if one is not NoneType]
        path += "?" * (NoneType in arguments)
        for one in members:
            tag = f"<{(get_origin(one) or one).__name__}>" * (len(members) > 1)
            yield from _leaves(one, path + tag, within)
    elif origin is np.ndarray:
        yield f"{path}: array"
    elif origin is dict:
        yield from _leaves(arguments[1], path + "{}", within)
    elif origin is tuple and arguments[-1] is Ellipsis:
        yield from _leaves(arguments[0], path + "[]", within)
    elif origin is tuple:
        for position, one in enumerate(arguments):
            yield from _leaves(one, f"{path}[{position}]", within)
    elif kind in within:
        yield f"{path}: recursive"
    elif is_dataclass(kind):
        for name, one in archive.field_types(kind).items():
            yield from _leaves(one, f"{path}.{name}", (*within, kind))
    else:
        assert kind in (str, int, float, bool), f"{path} is a {kind}, which cannot be stored"
        yield f"{path}: {kind.__name__}"


if __name__ == "__main__":
    for stored in STORED:
        if not recording(stored).exists():
            recording(stored).write_text(shape(stored))
