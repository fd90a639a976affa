"""A progress bar on standard error."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager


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
