"""A progress bar at a terminal, and plain lines in a log."""

import sys
import time
from collections.abc import Callable

_LINE_EVERY = 30.0


class Progress:
    def __init__(self, title: str, total: int, unit: str = "it") -> None:
        self.title, self.total = title, total
        self._started = self._said = self._polled = time.monotonic()
        self._bar = None
        if sys.stderr.isatty():
            from tqdm import tqdm  # Jobs import this module, but never show a bar.

            form = "{desc}: {percentage:3.0f}%|{bar}| {elapsed}<{remaining}"
            self._bar = tqdm(desc=f"  {title}", total=total, unit=unit, leave=False, bar_format=form)

    def __enter__(self) -> Progress:
        return self

    def update(self, done: int) -> None:
        if self._bar is not None:
            self._bar.update(done - self._bar.n)
        elif time.monotonic() - self._said > _LINE_EVERY:
            self._said = time.monotonic()
            say(f"{self.title}: {100 * done // max(1, self.total)}%")

    def poll(self, count_done: Callable[[], int]) -> None:
        """Update, but count no more than four times a second."""
        if time.monotonic() - self._polled > 0.25:
            self.update(count_done())
            self._polled = time.monotonic()

    def __exit__(self, failure: object, *_: object) -> None:
        if self._bar is not None:
            self._bar.close()
        if failure is None:
            say(f"{self.title}: done in {time.monotonic() - self._started:.1f} s")


def say(message: str) -> None:
    """One line of a stage's commentary."""
    print(f"  {message}", flush=True)
