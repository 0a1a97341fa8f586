"""Settings that force each route, at chunk sizes that small test arrays exceed."""

import contextlib

import memkind
from memkind._core.planning import current_tuning

NEVER = 2**60
_TINY_CHUNKS = {
    "chunks": 4,
    "least_chunk_bytes": 1,
    "most_chunk_bytes": 1000,
    "threaded_bytes": 64,
    "task_bytes": 100,
}
_NO_SCRATCH = {"few_rows": NEVER, "many_narrow_rows": NEVER, "scratch_rows": NEVER, "many_odd_rows": NEVER}
_EVERY_KERNEL = {
    **dict.fromkeys(["kernel_rows", "awaited_link_bytes", "reordered_rows"], 0),
    **dict.fromkeys(["narrow_row_bytes", "wide_row_bytes"], NEVER),
}

WITHOUT_KERNELS = {
    "default": {},
    "direct": {
        **_NO_SCRATCH,
        "few_calls": NEVER,
        "most_rows": 5,
    },
    "staged": {
        **_TINY_CHUNKS,
        **_NO_SCRATCH,
        "few_calls": -NEVER,
        "streamed_host_bytes": 0,
    },
    "scratch": {
        **_TINY_CHUNKS,
        **dict.fromkeys(["narrow_row_bytes", "wide_row_bytes", "sparse_pitch"], NEVER),
        **dict.fromkeys(["many_narrow_rows", "scratch_rows"], 0),
    },
    "unpinned": {**_TINY_CHUNKS, "few_calls": -NEVER, "staging_bytes": 0},
}
WITH_KERNELS = {
    "default": {},
    "kernel": {**_EVERY_KERNEL, "most_launch_bytes": 3000},
    "kernel in chunks": {**_EVERY_KERNEL, **_TINY_CHUNKS, "kernel_bytes": 0, "uploaded_table_bytes": 0},
    "kernel, unpinned": {**_EVERY_KERNEL, **_TINY_CHUNKS, "staging_bytes": 0},
}
FORCED = {name: {**values, "kernels": False} for name, values in WITHOUT_KERNELS.items()} | WITH_KERNELS
# tests/runtime runs twice, and the run with MEMKIND_KERNELS=0 forces the routes that need none.
ROUTES = tuple(WITH_KERNELS if current_tuning().kernels else WITHOUT_KERNELS)


@contextlib.contextmanager
def tuned(**values):
    settings = current_tuning()
    before = {name: getattr(settings, name) for name in values}
    memkind.release_staging()
    for name, value in values.items():
        setattr(settings, name, value)
    try:
        yield
    finally:
        memkind.release_staging()
        for name, value in before.items():
            setattr(settings, name, value)
