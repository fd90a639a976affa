"""Signs of progress, on standard error."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager

PATIENCE_SECONDS = 1


@contextmanager
def progress_bar(visible: bool) -> Iterator[Callable[[str, float], None]]:
    if not visible:
        yield lambda stage, fraction: None
        return

    from rich import progress
    from rich.console import Console

    columns = (
        progress.TextColumn("{task.description:<30}", markup=False),
        progress.BarColumn(),
        progress.TaskProgressColumn(),
        progress.TimeElapsedColumn(),
    )
    with progress.Progress(*columns, console=Console(stderr=True), transient=True) as bar:
        task = bar.add_task("Waiting", total=1)
        yield lambda stage, fraction: bar.update(task, description=stage, completed=fraction)


@contextmanager
def waiting(visible: bool) -> Iterator[None]:
    """A spinner, but only once the block has taken a second."""
    if not visible:
        yield
        return

    def spin() -> None:
        if not done.wait(PATIENCE_SECONDS):
            from rich.console import Console

            with Console(stderr=True).status("Waiting for the server"):
                done.wait()

    done, spinner = threading.Event(), threading.Thread(target=spin, daemon=True)
    spinner.start()
    try:
        yield
    finally:
        done.set()
        spinner.join()
