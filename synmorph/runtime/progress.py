"""Progress on stderr: a bar with the time left on a terminal, an occasional line in a log."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import timedelta

from rich.console import Console
from rich.progress import MofNCompleteColumn, Progress

LOG_INTERVAL_S = 20

console = Console(stderr=True, markup=False, highlight=False, soft_wrap=True)


def say(message: str) -> None:
    console.print(message)


@contextmanager
def progress(title: str, total: int, done: int = 0) -> Iterator[Callable[[int], None]]:
    """Yield a function that takes the number of items just finished."""
    columns = (*Progress.get_default_columns(), MofNCompleteColumn())
    with Progress(*columns, console=console, disable=not console.is_terminal, speed_estimate_period=600) as bar:
        bar.add_task(title, total=total, completed=done)
        task = bar.tasks[0]
        started = logged = time.monotonic()

        def advance(count: int) -> None:
            nonlocal logged
            bar.advance(task.id, count)
            now = time.monotonic()
            if not console.is_terminal and task.completed > done and (task.finished or now - logged > LOG_INTERVAL_S):
                logged = now
                left = (now - started) * max(total - task.completed, 0) / (task.completed - done)
                say(f"{title}: {task.completed:.0f}/{total}, {timedelta(seconds=round(left))} left")

        yield advance
