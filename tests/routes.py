"""Settings that force each route, at chunk sizes that small test arrays exceed."""

import contextlib

import memkind
from memkind._core import tuning

NEVER = 2**60
_TINY_CHUNKS = {"least_chunk_bytes": 1, "most_chunk_bytes": 1000, "threaded_bytes": 64, "task_bytes": 16}

FORCED = {
    "default": {},
    "direct": {
        "direct_pageable_bytes": NEVER,
        "many_narrow_rows": NEVER,
        "many_odd_rows": NEVER,
        "few_calls": NEVER,
        "most_rows": 5,
    },
    "staged": {
        **_TINY_CHUNKS,
        "direct_pageable_bytes": 0,
        "few_calls": -NEVER,
        "many_narrow_rows": NEVER,
        "many_odd_rows": NEVER,
    },
    "spread": {**_TINY_CHUNKS, "direct_pageable_bytes": 0, "narrow_row_bytes": NEVER, "many_narrow_rows": 0},
    "unpinned": {**_TINY_CHUNKS, "direct_pageable_bytes": 0, "few_calls": -NEVER, "staging_bytes": 0},
}


@contextlib.contextmanager
def tuned(**values):
    settings = tuning.current()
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
