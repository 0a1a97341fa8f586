from typing import SupportsIndex

from memkind._core.model import MemcpyKind, Plan

def resolve_kind(dst: object, src: object) -> MemcpyKind: ...
def copy(
    dst: object,
    src: object,
    *,
    nbytes: SupportsIndex | None = None,
    dst_offset: SupportsIndex = 0,
    src_offset: SupportsIndex = 0,
    stream: object = None,
    blocking: bool = True,
) -> None: ...
def copy2d(
    dst: object,
    src: object,
    *,
    width: SupportsIndex | None = None,
    height: SupportsIndex | None = None,
    dst_pitch: SupportsIndex | None = None,
    src_pitch: SupportsIndex | None = None,
    dst_offset: SupportsIndex = 0,
    src_offset: SupportsIndex = 0,
    stream: object = None,
    blocking: bool = True,
) -> None: ...
def copy3d(
    dst: object,
    src: object,
    *,
    width: SupportsIndex | None = None,
    height: SupportsIndex | None = None,
    depth: SupportsIndex | None = None,
    dst_pitch: SupportsIndex | None = None,
    src_pitch: SupportsIndex | None = None,
    dst_slice_pitch: SupportsIndex | None = None,
    src_slice_pitch: SupportsIndex | None = None,
    dst_offset: SupportsIndex = 0,
    src_offset: SupportsIndex = 0,
    stream: object = None,
    blocking: bool = True,
) -> None: ...
def plan(
    dst: object,
    src: object,
    *,
    nbytes: SupportsIndex | None = None,
    width: SupportsIndex | None = None,
    height: SupportsIndex | None = None,
    depth: SupportsIndex | None = None,
    dst_pitch: SupportsIndex | None = None,
    src_pitch: SupportsIndex | None = None,
    dst_slice_pitch: SupportsIndex | None = None,
    src_slice_pitch: SupportsIndex | None = None,
    dst_offset: SupportsIndex = 0,
    src_offset: SupportsIndex = 0,
    stream: object = None,
    blocking: bool = True,
) -> Plan: ...
