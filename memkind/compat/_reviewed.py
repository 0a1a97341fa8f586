"""hip-python's other copy calls. They stay its own, with the arguments that the guard's rules give them."""

import functools
import inspect
from collections.abc import Callable
from typing import Any

from memkind.compat._binding import Binding
from memkind.guard.rules import GUARDED_CALLS

# By name, since the versions of hip-python put some parameters in different places.
_ROLE_OF = {
    **{name: name for name in ("dst", "src", "width", "height", "kind", "stream", "value")},
    **dict.fromkeys(("dpitch", "pitch"), "dst_pitch"),
    "spitch": "src_pitch",
    **dict.fromkeys(("sizeBytes", "count"), "width"),
    **dict.fromkeys(("p", "pCopy", "pCopyParams", "pNodeParams", "copyParams", "nodeParams"), "parms"),
}
_POINTERS = ("dst", "src", "stream", "parms")


def reviewed_calls(binding: Binding) -> dict[str, Callable[..., object]]:
    """A replacement for each guarded call that the module has, and that has none yet."""
    names = (name for name in GUARDED_CALLS if name not in binding.replacements)
    return {name: _reviewed(binding, name) for name in names if hasattr(binding.module, name)}


def _reviewed(binding: Binding, name: str) -> Callable[..., object]:
    original = getattr(binding.module, name)
    signature = inspect.signature(original)
    parameters = {
        _ROLE_OF[each]: each for each in signature.parameters if _ROLE_OF.get(each) in GUARDED_CALLS[name]
    }

    @functools.wraps(original)
    def call(*arguments: Any, **keywords: Any) -> object:
        given = signature.bind(*arguments, **keywords).arguments
        words = {role: _to_word(binding, role, given[parameter]) for role, parameter in parameters.items()}
        if "pitchedDevPtr" in given:
            words |= _block_of(binding.module, given["pitchedDevPtr"], given["extent"])
        review = binding.review(name, words)
        if review.status is not None and "GraphAdd" in name:
            # Refused. hip-python's versions return different tuples here, so it is made to refuse too.
            return original(**{**given, parameters.get("parms") or "dst": None})
        if review.status is not None:
            return (binding.module.hipError_t(review.status),)
        for role, word in review.changes.items():
            given[parameters[role]] = binding.from_kind(word) if role == "kind" else word
        return original(**given)

    return call


def _to_word(binding: Binding, role: str, value: Any) -> int:
    if role in _POINTERS:
        return binding.to_pointer(value).address
    if role == "value":
        return int(binding.module.hipChannelFormatDesc(x=value).x)  # as hip-python reads an int
    return binding.to_kind(value) if role == "kind" else binding.to_size(value)


def _block_of(module: Any, pointer: Any, extent: Any) -> dict[str, int]:
    """The two structures of hipMemset3D."""
    pointer, extent = module.hipPitchedPtr.fromObj(pointer), module.hipExtent.fromObj(extent)
    place = {"dst": int(pointer.ptr or 0), "dst_pitch": pointer.pitch, "dst_rows": pointer.ysize}
    return {**place, "width": extent.width, "height": extent.height, "depth": extent.depth}
