"""Frozen dataclasses as safetensors files: arrays as tensors, the rest as JSON, no pickle.

A stored class's fields are its file format. A class whose format has changed lists in `UPGRADES`
one function for each change, which rewrites the previous format's JSON tree and arrays in place.
Its format version is one more than their number.
"""

import json
from collections.abc import Callable
from dataclasses import fields, is_dataclass
from types import NoneType, UnionType
from typing import Any, TypeVar, Union, get_args, get_origin, get_type_hints

import numpy as np
import safetensors.numpy

from causecast_models.errors import Unanswerable

Stored = TypeVar("Stored")
Tree = dict[str, Any]
"""A dataclass as JSON. Tuples are lists, and an array is its key in `Arrays`. A value of a union
is `{"type": its type's name, "value": ...}`, unless the union only adds None to one type."""
Arrays = dict[str, np.ndarray]
Upgrade = Callable[[Tree, Arrays], None]


def format_version(kind: type) -> int:
    return 1 + len(_upgrades(kind))


def dump(value: object) -> bytes:
    arrays: Arrays = {}
    tree = json.dumps(_flatten(type(value), value, arrays)).encode()
    version = np.array([format_version(type(value))])
    return safetensors.numpy.save(
        arrays | {"tree": np.frombuffer(tree, np.uint8), "format_version": version}
    )


def load(kind: type[Stored], data: bytes) -> Stored:
    """Read a `kind`, in today's format or an earlier one. Its type hints decide what may be
    built, never the file."""
    arrays = safetensors.numpy.load(data)
    version, latest = int(arrays["format_version"][0]), format_version(kind)
    if version > latest:
        raise Unanswerable(
            "FORMAT_TOO_NEW",
            f"This was stored in format {version}, and this release reads up to {latest}. "
            "Upgrade causecast.",
        )
    try:
        tree = json.loads(arrays["tree"].tobytes())
        for upgrade in _upgrades(kind)[version - 1 :]:
            upgrade(tree, arrays)
        value: Stored = _rebuild(kind, tree, arrays)
    except (AttributeError, LookupError, TypeError, ValueError) as error:
        raise Unanswerable(
            "UNREADABLE_FILE",
            f"This {kind.__name__} does not have the shape of format {version}, so it is damaged.",
        ) from error
    return value


def store_array(arrays: Arrays, value: np.ndarray) -> str:
    """Add an array, and return the key that stands for it in the tree."""
    key = str(len(arrays))
    arrays[key] = np.asarray(value, order="C")
    return key


def rename(tree: Tree, **new_names: str) -> None:
    """For upgrades: `rename(tree, old="new")`."""
    tree.update({new: tree.pop(old) for old, new in new_names.items()})


def _upgrades(kind: type) -> tuple[Upgrade, ...]:
    return getattr(kind, "UPGRADES", ())


def field_types(kind: type) -> dict[str, Any]:
    hints = get_type_hints(kind)
    return {field.name: hints[field.name] for field in fields(kind)}


def _alternatives(union: Any) -> dict[str, Any]:
    """The types of a union, by the names that tag them."""
    members = [one for one in get_args(union) if one is not NoneType]
    by_name = {(get_origin(one) or one).__name__: one for one in members}
    if len(by_name) < len(members):
        raise TypeError(f"The types of {union} cannot be told apart.")
    return by_name


def _item_types(kind: Any, length: int) -> tuple[Any, ...]:
    arguments = get_args(kind)
    return arguments[:1] * length if arguments[-1] is Ellipsis else arguments


def _flatten(kind: Any, value: Any, arrays: Arrays) -> object:
    origin = get_origin(kind)
    value = value.item() if isinstance(value, np.generic) else value
    if value is None:
        return None
    if origin in (Union, UnionType):
        alternatives = _alternatives(kind)
        if len(alternatives) == 1:
            return _flatten(alternatives.popitem()[1], value, arrays)
        name = type(value).__name__
        return {"type": name, "value": _flatten(alternatives[name], value, arrays)}
    if origin is np.ndarray:
        return store_array(arrays, value)
    if origin is dict:
        return {key: _flatten(get_args(kind)[1], item, arrays) for key, item in value.items()}
    if origin is tuple:
        items = zip(_item_types(kind, len(value)), value, strict=True)
        return [_flatten(one, item, arrays) for one, item in items]
    if is_dataclass(value):
        if type(value) is not kind:
            raise TypeError(f"A {type(value).__name__} would be read back as {kind}.")
        return {
            name: _flatten(one, getattr(value, name), arrays)
            for name, one in field_types(kind).items()
        }
    return value


def _rebuild(kind: Any, tree: Any, arrays: Arrays) -> Any:
    origin = get_origin(kind)
    if tree is None:
        return None
    if origin in (Union, UnionType):
        alternatives = _alternatives(kind)
        if len(alternatives) == 1:
            return _rebuild(alternatives.popitem()[1], tree, arrays)
        return _rebuild(alternatives[tree["type"]], tree["value"], arrays)
    if origin is np.ndarray:
        return arrays[tree]
    if origin is dict:
        return {key: _rebuild(get_args(kind)[1], item, arrays) for key, item in tree.items()}
    if origin is tuple:
        items = zip(_item_types(kind, len(tree)), tree, strict=True)
        return tuple(_rebuild(one, item, arrays) for one, item in items)
    if isinstance(kind, type) and is_dataclass(kind):
        types = field_types(kind)
        # No default may fill in for a stored field: editing it would change stored models.
        if tree.keys() != types.keys():
            raise ValueError(f"{kind.__name__} differs in {sorted(tree.keys() ^ types.keys())}.")
        return kind(**{name: _rebuild(one, tree[name], arrays) for name, one in types.items()})
    return tree
