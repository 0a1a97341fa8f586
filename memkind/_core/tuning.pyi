from typing import final

@final
class Tuning:
    threads: int
    staging_bytes: int
    direct_upload_bytes: int
    direct_download_bytes: int
    few_rows: int
    wide_row_bytes: int
    narrow_row_bytes: int
    many_narrow_rows: int
    sparse_pitch: int
    spread_rows: int
    many_odd_rows: int
    few_calls: int
    bytes_per_call: int
    most_captured_calls: int
    most_rows: int
    chunks: int
    least_chunk_bytes: int
    most_chunk_bytes: int
    threaded_bytes: int
    task_bytes: int
    most_tasks: int
    prefetch_bytes: int
    streamed_host_bytes: int
    def block_bytes(self) -> int: ...

def current() -> Tuning: ...
