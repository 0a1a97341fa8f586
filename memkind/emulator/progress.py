"""Tells the user how a fetch is going."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Protocol


class Report(Protocol):
    def __call__(self, step: str, done: int = 0, total: int | None = None) -> None:
        """`step` is under way, with `done` of `total` parts finished."""


@contextmanager
def reporting(title: str) -> Iterator[Report]:
    """Draws a bar on a terminal, and prints one line for each step elsewhere."""
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TaskProgressColumn, TimeElapsedColumn

    console = Console(stderr=True, markup=False, highlight=False, soft_wrap=True)
    columns = ("{task.description}", BarColumn(), TaskProgressColumn(), TimeElapsedColumn())
    with Progress(*columns, console=console, transient=True, disable=not console.is_terminal) as bar:
        task = bar.add_task(title, total=None)
        announced = set()

        def report(step: str, done: int = 0, total: int | None = None) -> None:
            bar.update(task, description=f"{title}: {step}", completed=done, total=total)
            if not console.is_terminal and step not in announced:
                announced.add(step)
                console.print(f"{title}: {step}")

        yield report
