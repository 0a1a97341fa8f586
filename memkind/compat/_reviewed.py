"""hip-python's fills and other copies. They stay its own, under the guard's rules."""

import ctypes
import functools
import inspect
import operator
from collections.abc import Callable
from typing import Any

from memkind.compat._binding import Binding
from memkind.guard.rules import GUARDED_CALLS

# By name, since the versions of hip-python put some parameters in different places.
_ROLE_OF = {
    **{name: name for name in ("dst", "src", "width", "height", "kind", "stream", "value", "offset", "node")},
    "dest": "dst",
    "spitch": "src_pitch",
    "dstDeviceId": "dst_gpu",
    "numOps": "count",
    "flags": "attributes",
    **dict.fromkeys(("dpitch", "pitch", "dstPitch"), "dst_pitch"),
    **dict.fromkeys(("srcDeviceId", "srcDevice"), "src_gpu"),
    **dict.fromkeys(("sizeBytes", "count"), "width"),
    **dict.fromkeys(("p", "pCopy", "pCopyParams", "pNodeParams", "copyParams", "nodeParams"), "parms"),
    **dict.fromkeys(("pMemsetParams", "memsetParams", "opList"), "parms"),
}
_POINTERS = ("dst", "src", "stream", "parms", "node")
_NARROW_ROLES = ("value", "dst_gpu", "src_gpu")
_INTS = range(-(2**31), 2**31)
_UNSIGNED_VALUES = {"D8": range(2**8), "D16": range(2**16), "D2D32": range(2**32)}  # by a part of the name
_UNUSABLE = "hipMemcpyBatchAsync"  # hip-python takes its sizes for an output


def reviewed_calls(binding: Binding) -> dict[str, Callable[..., object]]:
    """A replacement for each guarded call that the module has, and that has none yet."""
    names = (name for name in GUARDED_CALLS if name not in (*binding.replacements, _UNUSABLE))
    return {name: _reviewed(binding, name) for name in names if hasattr(binding.module, name)}


def _reviewed(binding: Binding, name: str) -> Callable[..., object]:
    original = getattr(binding.module, name)
    signature = inspect.signature(original)
    roles = {**_ROLE_OF, "symbol": "dst" if "ToSymbol" in name else "src"}
    parameters = {
        roles[each]: each for each in signature.parameters if roles.get(each) in GUARDED_CALLS[name]
    }
    values = next((values for part, values in _UNSIGNED_VALUES.items() if part in name), _INTS)
    ranges = {role: values if role == "value" else _INTS for role in _NARROW_ROLES if role in parameters}

    @functools.wraps(original)
    def call(*arguments: Any, **keywords: Any) -> object:
        given = signature.bind(*arguments, **keywords).arguments
        words = {role: _to_word(binding, role, given[parameter]) for role, parameter in parameters.items()}
        if any(words[role] not in allowed for role, allowed in ranges.items()):
            return original(**given)  # which raises
        if "pitchedDevPtr" in given:
            words |= _block_of(binding.module, given["pitchedDevPtr"], given["extent"])
        failed = ctypes.c_size_t()
        review = binding.review(name, {**words, "failed": ctypes.addressof(failed)})
        if review.status is not None and "GraphAdd" in name:
            # Refused. hip-python's versions return different tuples here, so it is made to refuse too.
            return original(
                **{**given, parameters.get("parms") or ("dst" if "dst" in given else "src"): None}
            )
        if review.status is not None:
            return (binding.module.hipError_t(review.status), *[failed.value] * ("Batch" in name))
        for role, word in review.changes.items():
            given[parameters[role]] = binding.from_kind(word) if role == "kind" else word
        return original(**given)

    return call


def _to_word(binding: Binding, role: str, value: Any) -> int:
    if role in _POINTERS:
        return binding.to_pointer(value).address
    if role in _NARROW_ROLES:
        return int(value) if isinstance(value, float) else operator.index(value)  # as hip-python does
    return binding.to_kind(value) if role == "kind" else binding.to_size(value)


def _block_of(module: Any, pointer: Any, extent: Any) -> dict[str, int]:
    """The two structures of hipMemset3D."""
    pointer, extent = module.hipPitchedPtr.fromObj(pointer), module.hipExtent.fromObj(extent)
    place = {"dst": int(pointer.ptr or 0), "dst_pitch": pointer.pitch, "dst_rows": pointer.ysize}
    return {**place, "width": extent.width, "height": extent.height, "depth": extent.depth}
