"""A stand-in for a GPU. It computes on the CPU, and refuses what CUDA refuses: tensors of two
devices in one operation, a CPU generator, and reading its tensors as numpy arrays.

It also refuses two things that CUDA allows and we must not do: to pickle one of its tensors, and to
sum in no fixed order. Importing this changes torch for the whole process.
"""

from collections import Counter

import torch
from torch.utils._foreach_utils import _foreach_supported_types
from torch.utils._python_dispatch import return_and_correct_aliasing
from torch.utils._pytree import tree_leaves, tree_map, tree_map_only
from torch.utils.backend_registration import _setup_privateuseone_for_python_backend

_setup_privateuseone_for_python_backend(NAME := "standin")
DEVICE, CPU = torch.device(NAME, 0), torch.device("cpu")
COPIES = {"copy_", "_copy_from", "_to_copy"}
INDEXED = {"index", "index_put", "index_put_", "_index_put_impl_"}
"""Their indices may be on the CPU."""
UNORDERED = {"index_add", "index_add_", "scatter_add", "scatter_add_", "scatter_reduce"}
"""On CUDA these add with atomics, unless torch is told to be deterministic."""

calls = Counter()


class DeviceTensor(torch.Tensor):
    __torch_function__ = torch._C._disabled_torch_function_impl

    def __new__(cls, held):
        tensor = cls._make_wrapper_subclass(
            cls, held.shape, held.stride(), held.storage_offset(), dtype=held.dtype, device=DEVICE
        )
        tensor.held = held
        return tensor

    def __reduce_ex__(self, protocol):
        raise RuntimeError("A tensor on the device was pickled, which its reader may not have.")

    def __repr__(self):
        return f"DeviceTensor({self.held})"

    def tolist(self):
        return self.held.tolist()

    @classmethod
    def __torch_dispatch__(cls, operation, types, args=(), kwargs=None):
        result = _run(operation, *args, **kwargs or {})
        if torch.Tag.inplace_view in operation.tags:
            return return_and_correct_aliasing(operation, args, kwargs or {}, result)
        return result


def _run(operation, *args, **kwargs):
    calls[name := operation.overloadpacket.__name__] += 1
    leaves = tree_leaves((args, kwargs))
    checked = tree_leaves((args[0], args[2:])) if name in INDEXED else leaves
    if name not in COPIES and any(map(_is_on_cpu, checked)):
        raise RuntimeError(f"{name} was given something on the CPU beside a tensor on the device.")
    if name in UNORDERED and not torch.are_deterministic_algorithms_enabled():
        raise RuntimeError(f"{name} would not repeat on CUDA.")
    if name == "_copy_from":
        operation, args = torch.ops.aten.copy_.default, (args[1], args[0])
    given = {id(_held(one)): one for one in leaves if isinstance(one, torch.Tensor)}
    is_leaving = kwargs.get("device") == CPU
    result = operation(*tree_map(_held, args), **tree_map(_held, kwargs))
    if is_leaving:
        return result
    writes = operation._schema.is_mutable
    return tree_map_only(
        torch.Tensor, lambda one: given[id(one)] if writes else DeviceTensor(one), result
    )


def _is_on_cpu(value):
    if isinstance(value, torch.Tensor):
        return not isinstance(value, DeviceTensor) and value.ndim > 0
    return isinstance(value, torch.Generator)


def _held(value):
    if isinstance(value, torch.device):
        return CPU
    return value.held if isinstance(value, DeviceTensor) else value


_foreach_supported_types.append(DeviceTensor)
_factories = torch.library.Library("aten", "IMPL")
for _name in ("empty.memory_format", "empty_strided", "_copy_from", "eye", "eye.m", "arange"):
    _packet, _, _overload = _name.partition(".")
    _operation = getattr(getattr(torch.ops.aten, _packet), _overload or "default")
    _factories.impl(_name, lambda *a, _op=_operation, **k: _run(_op, *a, **k), "PrivateUse1")
