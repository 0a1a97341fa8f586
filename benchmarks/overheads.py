"""What one small call costs."""

from typing import Any

from cases import KIB, Case
from subjects import Arena, cupy, optional, torch
from timing import side_by_side

import memkind

ROUNDS = 41
TILE = Case("tile", "pinned", "up", (16, 8), 8, (128, 8), (128, 8))
VIEW = Case("view", "pageable", "up", (16, 8), 8, (128, 8), (128, 8))
assert TILE.nbytes == VIEW.nbytes == KIB


def measure(arena: Arena) -> dict[str, dict[str, float]]:
    """Seconds a call, for each comparison whose peer is installed."""
    found = {f"blocking {case.host} tile": _blocking_tile(arena, case) for case in (TILE, VIEW)}
    if arena.raw.cupy_has_2d:
        found["asynchronous tile"] = _asynchronous_tile(arena)
    if cupy and torch:
        dst, src = arena.tensors(VIEW)
        subjects = {"memkind": lambda: memkind.copy(dst, src), "PyTorch": lambda: dst.copy_(src)}
        found["strided view"] = _checked(arena, VIEW, subjects)
    if memkind.runtime().platform == "hip" and (hip := optional("hip")):
        found["resolve_kind"] = _resolve_kind(arena, hip.hip)
    return found


def _checked(
    arena: Arena, case: Case, subjects: dict[str, Any], settle: Any = lambda: None
) -> dict[str, float]:
    if not arena.is_right(case, lambda: (subjects["memkind"](), settle())):
        raise SystemExit(f"wrong bytes in: {case.name}")
    return side_by_side(subjects, ROUNDS, settle)


def _blocking_tile(arena: Arena, case: Case) -> dict[str, float]:
    subjects = {"memkind": arena.memkind(case), "memcpy2D": arena.peers(case)["memcpy2D"]}
    return _checked(arena, case, subjects)


def _asynchronous_tile(arena: Arena) -> dict[str, float]:
    dst, src, raw, copy2d = arena.far.address, arena.pinned.address, arena.raw.memcpy2d, memkind.copy2d
    with arena.raw.driver.stream() as stream:
        subjects = {
            "memkind": lambda: copy2d(
                dst, src, width=64, height=16, dst_pitch=128, src_pitch=128, stream=stream, blocking=False
            ),
            "memcpy2DAsync": lambda: raw(dst, 128, src, 128, 64, 16, 1, stream),
        }
        return _checked(arena, TILE, subjects, lambda: arena.raw.wait(stream))


def _resolve_kind(arena: Arena, hip: Any) -> dict[str, float]:
    dst, src, query = arena.far.address, arena.pinned.address, hip.hipPointerGetAttributes
    try:
        query(dst)
        room = ()
    except TypeError:  # before hip-python 10 the caller supplies the result
        room = (hip.hipPointerAttribute_t(),)
    subjects = {
        "memkind": lambda: memkind.resolve_kind(dst, src),
        "hip-python": lambda: (query(*room, dst), query(*room, src)),
    }
    return side_by_side(subjects, ROUNDS)
