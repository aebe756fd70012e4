"""Errors that the user can mend, and how programs end on them."""

import difflib
import gc
import re
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager

SHOWN = 5


class UserError(Exception):
    """One or more problems with the input. Programs print them without a traceback."""

    def __init__(self, *messages: str) -> None:
        super().__init__("\n".join(messages))
        self.messages = messages


class InputError(UserError, ValueError):
    """A UserError that callers of the API can catch as a ValueError."""


@contextmanager
def as_input_errors() -> Iterator[None]:
    try:
        yield
    except UserError as error:
        raise InputError(*error.messages) from error.__cause__


class Problems:
    """Collects messages, so that one run reports all that is wrong."""

    def __init__(self) -> None:
        self.messages: list[str] = []

    def add(self, *messages: str) -> None:
        self.messages += [message for message in messages if message not in self.messages]

    def add_some(self, messages: list[str], where: object) -> None:
        """Add the first few of many messages of one kind, and count the rest."""
        self.add(*messages[:SHOWN])
        if len(messages) > SHOWN:
            self.add(f"{where}: {len(messages) - SHOWN} more problems, {len(messages)} in all")

    @contextmanager
    def noting(self) -> Iterator[None]:
        """Record a UserError of the block, and go on after it."""
        try:
            yield
        except UserError as error:
            self.add(*error.messages)

    def stop_if_any(self) -> None:
        if self.messages:
            raise UserError(*self.messages)


def first_few(items: Iterable[object]) -> str:
    names = [str(item) for item in items]
    return ", ".join(names[:SHOWN]) + (", ..." if len(names) > SHOWN else "")


def nearest(word: str, known: Iterable[str]) -> str:
    """Return "; the nearest is ...", to end a message about an unknown word."""
    match = difflib.get_close_matches(word, list(known), n=1, cutoff=0)
    return f"; the nearest is {match[0]}" if match else ""


# Ways in which two tools spell one id. Each is tried together with those before it.
_SPELLINGS: dict[str, Callable[[str], str]] = {
    "a suffix": lambda name: re.sub(r"\.[A-Za-z][A-Za-z0-9]{1,3}$", "", name),
    "quotes or letter case": lambda name: name.strip("\"'").lower(),
    "their separators": lambda name: re.sub(r"[-_/\\:.#*|+,;\s]+", "/", name),
    "leading zeros": lambda name: re.sub(r"(?<![0-9])0+(?=[0-9])", "", name),
}


def near_miss(lost: Sequence[str], have: Iterable[str]) -> str:
    """Return advice if most of the `lost` ids are only spelt differently from ids in `have`. Else return ""."""
    if not lost:
        return ""
    # Both map a simplified spelling to the id as it was written.
    missing = {name: name for name in lost[:100]}
    known = {name: name for name in have}
    for separator in ",;|*+:":
        joined = [name for name in missing if separator in name and known.keys() & name.split(separator)]
        if 2 * len(joined) > len(missing):
            return f"{joined[0]} is several fields with '{separator}' between them; separate them by blanks"
    for what, simplify in _SPELLINGS.items():
        missing = {simplify(form): name for form, name in missing.items()}
        known = {simplify(form): name for form, name in known.items()}
        both = sorted(missing.keys() & known.keys())
        if 2 * len(both) > len(missing):
            return f"the ids differ only by {what}, as {missing[both[0]]} and {known[both[0]]} do; spell them alike"
    for short, long in ((missing, known), (known, missing)):
        parts = {part: name for form, name in long.items() for part in _ends(form) if part in short}
        explained = set(parts) if short is missing else set(parts.values())
        if 2 * len(explained) > len(missing):
            part = min(parts)
            return f"one id is only a part of the other, as {short[part]} is of {parts[part]}; spell them alike"
    return ""


def _ends(path: str) -> Iterator[str]:
    """Yield what is before and what is after each slash: a, b/c, a/b and c, for a/b/c."""
    for cut in re.finditer("/", path):
        yield from (path[: cut.start()], path[cut.end() :])


def run_program(main: Callable[[], None]) -> None:
    """Run `main`, and turn bad input, a failing disk or Ctrl-C into a message and an exit status."""
    try:
        main()
    except UserError as error:
        sys.exit("\n".join(f"error: {message}" for message in error.messages))
    except OSError as error:
        sys.exit(f"error: {error}")
    except MemoryError:
        sys.exit("error: out of memory; docs/limits.md says which settings decide the need")
    except KeyboardInterrupt:
        print("interrupted; the same command goes on from here", file=sys.stderr)
        sys.exit(130)
    finally:
        gc.freeze()  # At exit, Python would spend a tenth of a second on freeing the numerical libraries.
