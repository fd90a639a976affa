"""Frozen dataclasses as safetensors files: arrays as tensors, the rest as JSON, no pickle."""

import json
from dataclasses import fields, is_dataclass
from types import NoneType, UnionType
from typing import Any, TypeVar, Union, get_args, get_origin, get_type_hints

import numpy as np
import safetensors.numpy

from causecast_models.errors import Unanswerable

FORMAT_VERSION = 1

Stored = TypeVar("Stored")


def dump(value: object) -> bytes:
    arrays: dict[str, np.ndarray] = {}
    tree = json.dumps(_flatten(value, arrays)).encode()
    return safetensors.numpy.save(
        arrays
        | {"tree": np.frombuffer(tree, np.uint8), "format_version": np.array([FORMAT_VERSION])}
    )


def load(kind: type[Stored], data: bytes) -> Stored:
    """Read a `kind`. Its type hints decide what is built, never the file."""
    arrays = safetensors.numpy.load(data)
    if (version := int(arrays["format_version"][0])) > FORMAT_VERSION:
        raise Unanswerable(
            "FORMAT_TOO_NEW",
            f"This was stored in format {version}, and this release reads up to {FORMAT_VERSION}. "
            "Upgrade causecast.",
        )
    value: Stored = _rebuild(kind, json.loads(arrays["tree"].tobytes()), arrays)
    return value


def _flatten(value: object, arrays: dict[str, np.ndarray]) -> object:
    if isinstance(value, np.ndarray):
        key = str(len(arrays))
        arrays[key] = np.asarray(value, order="C")
        return key
    if is_dataclass(value):
        return {field.name: _flatten(getattr(value, field.name), arrays) for field in fields(value)}
    if isinstance(value, dict):
        return {key: _flatten(item, arrays) for key, item in value.items()}
    if isinstance(value, tuple):
        return [_flatten(item, arrays) for item in value]
    return value.item() if isinstance(value, np.generic) else value


def _rebuild(kind: Any, tree: Any, arrays: dict[str, np.ndarray]) -> Any:
    origin, arguments = get_origin(kind), get_args(kind)
    if tree is None:
        return None
    if origin in (Union, UnionType):
        return _rebuild(next(one for one in arguments if one is not NoneType), tree, arrays)
    if origin is np.ndarray:
        return arrays[tree]
    if origin is dict:
        return {key: _rebuild(arguments[1], item, arrays) for key, item in tree.items()}
    if origin is tuple:
        return tuple(_rebuild(arguments[0], item, arrays) for item in tree)
    if isinstance(kind, type) and is_dataclass(kind):
        hints = get_type_hints(kind)
        return kind(**{name: _rebuild(hints[name], item, arrays) for name, item in tree.items()})
    return tree
