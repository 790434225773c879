"""A one-line progress display for a terminal or a notebook. Elsewhere nothing is displayed."""

import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass

_DISPLAY_DELAY_SECONDS = 0.3  # shorter tasks display nothing
_REFRESH_SECONDS = 0.1


@dataclass(eq=False)
class ProgressTask:
    """A running step, of which `done` of `total` units are complete.

    If `total` is None, the progress bar is indeterminate.
    """

    description: str
    total: float | None
    hide_nested: bool
    done: float = 0.0


_active_tasks: list[ProgressTask] = []
_lock = threading.Lock()


@contextmanager
def show_progress(
    description: str, total: float | None = None, *, hide_nested: bool = False
) -> Iterator[ProgressTask]:
    """Display a task during a `with` block.

    Of nested tasks the innermost is displayed, unless an outer one has `hide_nested`.
    """
    task = ProgressTask(description, total, hide_nested)
    render = _select_renderer()
    if render is None:
        yield task
        return
    finished = threading.Event()
    render_thread = threading.Thread(target=render, args=(finished,), daemon=True)
    with _lock:
        is_outermost = not _active_tasks
        _active_tasks.append(task)
    if is_outermost:
        render_thread.start()
    try:
        yield task
    finally:
        finished.set()
        if is_outermost:
            render_thread.join()
        _active_tasks.remove(task)


def _select_renderer() -> Callable[[threading.Event], None] | None:
    multiprocessing = sys.modules.get("multiprocessing")
    if multiprocessing and multiprocessing.parent_process():  # the terminal is the parent's
        return None
    if "ipykernel" in sys.modules:
        return _render_in_notebook
    return _render_in_terminal if sys.stderr is not None and sys.stderr.isatty() else None


def _poll_displayed_task(finished: threading.Event) -> Iterator[ProgressTask]:
    """Yield the task to display at each refresh, until `finished` is set."""
    while not finished.is_set():
        if tasks := _active_tasks.copy():
            yield next((task for task in tasks if task.hide_nested), tasks[-1])
        finished.wait(_REFRESH_SECONDS)


def _render_in_terminal(finished: threading.Event) -> None:
    if finished.wait(_DISPLAY_DELAY_SECONDS):
        return
    from rich.console import Console
    from rich.live import Live
    from rich.progress_bar import ProgressBar
    from rich.table import Table

    console = Console(stderr=True)
    with Live(console=console, auto_refresh=False, transient=True, redirect_stdout=False) as live:
        for task in _poll_displayed_task(finished):
            line = Table.grid(padding=(0, 1))
            percentage = f"{task.done / task.total:.0%}" if task.total else ""
            line.add_row(ProgressBar(task.total, task.done, width=24), task.description, percentage)
            live.update(line, refresh=True)


def _render_in_notebook(finished: threading.Event) -> None:
    if finished.wait(_DISPLAY_DELAY_SECONDS):
        return
    from IPython.display import HTML, display

    handle = display(HTML(""), display_id=True)
    for task in _poll_displayed_task(finished):
        attributes = f'value="{task.done}" max="{task.total}"' if task.total else ""
        handle.update(HTML(f"<progress {attributes}></progress> {task.description}"))
    handle.update(HTML(""))
