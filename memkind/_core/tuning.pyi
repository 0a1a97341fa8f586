from typing import final

@final
class Tuning:
    threads: int
    staging_bytes: int
    direct_pageable_bytes: int
    narrow_row_bytes: int
    many_narrow_rows: int
    many_odd_rows: int
    few_calls: int
    bytes_per_call: int
    most_captured_calls: int
    most_rows: int
    least_chunk_bytes: int
    most_chunk_bytes: int
    threaded_bytes: int
    task_bytes: int

def current() -> Tuning: ...
