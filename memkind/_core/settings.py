"""The resources that memkind may use."""

from memkind._core import buffers, tuning, workers
from memkind._core.model import integer


def configure(*, threads: int | None = None, staging_bytes: int | None = None) -> None:
    """Sets the most threads that one copy uses, and the most pinned staging memory. None keeps a value."""
    settings = tuning.current()
    threads = settings.threads if threads is None else integer("threads", threads, 1)
    budget = settings.staging_bytes if staging_bytes is None else integer("staging_bytes", staging_bytes)
    if threads != settings.threads:
        settings.threads = threads
        workers.stop()
    if budget != settings.staging_bytes:
        settings.staging_bytes = budget
        buffers.release()


def release_staging() -> None:
    """Frees memkind's staging memory and ends its threads. Both come back when a copy needs them."""
    buffers.release()
    workers.stop()
