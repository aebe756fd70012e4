"""Declare an option once, as a dataclass field; parse, check and print it from that declaration."""

import argparse
import dataclasses
import math
import os
import re
import typing
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from vcsvm.backend.axes import ALL, spelt

HUB = "hf:"  # What the name of a file on Hugging Face starts with, where a path would stand.
_BOOLEANS = {"true": True, "t": True, "1": True, "": True, "false": False, "f": False, "0": False}
_NUMBER = re.compile(r"[+-]?(([0-9]+\.?[0-9]*|\.[0-9]+)(e[+-]?[0-9]+)?|inf|infinity)", re.IGNORECASE)


@dataclasses.dataclass(frozen=True)
class Rule:
    """What an option means and which values it takes. In a list, each item must keep the rule."""

    help: str
    low: float | None = None
    above: float | None = None
    high: float | None = None
    below: float | None = None
    choices: tuple[str, ...] = ()
    infinite: bool = False
    takes_all: bool = False  # The word `all`, in place of a number.
    repeats: bool = False  # In a list, a second mention of a value counts.
    # For an option that format 1 lacked: the value that changes nothing. Stamps leave it out, so old ones still fit.
    neutral: object = None

    def check(self, value: object) -> None:
        if self.choices and value is not None and value not in self.choices:
            raise ValueError(f"'{value}' is not one of {', '.join(self.choices)}")
        if not isinstance(value, int | float):
            return
        for broken, wanted in (
            (abs(value) == math.inf and not self.infinite, "finite"),
            (self.above is not None and value <= self.above, f"above {self.above}"),
            (self.low is not None and value < self.low, f"at least {self.low}"),
            (self.high is not None and value > self.high, f"at most {self.high}"),
            (self.below is not None and value >= self.below, f"below {self.below}"),
        ):
            if broken:
                raise ValueError(f"{show(value)} must be {wanted}")


def option[T](default: T, help: str, **limits: Any) -> T:
    """A dataclass field with a Rule."""
    return dataclasses.field(default=default, metadata={"rule": Rule(help, **limits)})


def rules(section: type) -> dict[str, Rule]:
    return {field.name: field.metadata["rule"] for field in dataclasses.fields(section) if field.metadata}


def flag(name: str) -> str:
    return "--" + name.replace("_", "-")


def _convert(kind: Any, text: str, rule: Rule) -> Any:
    if rule.takes_all and text.lower() == "all":
        return ALL
    if kind in (bool | None, int | None, float | None, str | None):
        return _convert(typing.get_args(kind)[0], text, rule) if text else None
    if kind is bool:
        if text.lower() not in _BOOLEANS:
            raise ValueError(f"'{text}' is neither true nor false")
        return _BOOLEANS[text.lower()]
    if kind is int:
        if not re.fullmatch(r"[+-]?[0-9]{1,15}", text):
            raise ValueError(f"'{text}' is not a whole number")
        return int(text)
    if kind is float:
        if not _NUMBER.fullmatch(text):
            raise ValueError(f"'{text}' is not a number")
        return float(text)
    if kind in (Path, Path | None):
        return Path(text).expanduser() if text else None
    return text


def parse_value(section: Any, name: str, text: str) -> Any:
    """The value that `text` gives the option `name`. Raises ValueError with the reason."""
    kind, rule = section.__dataclass_fields__[name].type, rules(section)[name]
    is_list = typing.get_origin(kind) is tuple
    if is_list:
        values = [_convert(typing.get_args(kind)[0], item.strip(), rule) for item in text.split(",") if item.strip()]
    else:
        values = [_convert(kind, text, rule)]
    for value in values:
        rule.check(value)
    if not is_list:
        return values[0]
    return tuple(values if rule.repeats else dict.fromkeys(values))


def parse_numbers(text: str) -> tuple[float, ...]:
    """Parse the values of a parameter that only one method has. Raises ValueError with the reason."""
    return tuple(dict.fromkeys(_convert(float, item.strip(), Rule("")) for item in text.split(",") if item.strip()))


def absolute_paths(section: Any, name: str, text: str) -> str:
    """An option's text with any paths made absolute, so that it can be remembered."""
    kind = section.__dataclass_fields__[name].type if name in rules(section) else str
    if Path not in typing.get_args(kind) or text.startswith(HUB):
        return text
    items = text.split(",") if typing.get_origin(kind) is tuple else [text]
    return ",".join(os.path.abspath(os.path.expanduser(item)) for item in items if item)


def show(value: object) -> str:
    """A value as a conf file spells it."""
    if isinstance(value, tuple | list):
        return ",".join(show(item) for item in value)
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, int | float):
        return spelt(value)
    return "" if value is None else str(value)


def as_text(options: Any, *names: str) -> dict[str, str]:
    """The options of a section, or only those in `names`, as a conf file spells them."""
    return {flag(name): show(getattr(options, name)) for name in names or rules(type(options))}


def stamped(options: Any, *names: str) -> dict[str, str]:
    """As `as_text`, for the stamp of an output. Options that have their neutral value are left out."""
    declared = rules(type(options))
    kept = [
        name
        for name in names or declared
        if declared[name].neutral is None or getattr(options, name) != declared[name].neutral
    ]
    return as_text(options, *kept) if kept else {}


def from_text[T](section: type[T], texts: Mapping[str, str]) -> T:
    """The inverse of `as_text`. An option that `texts` lacks gets its neutral value, if it has one."""
    neutral = {name: rule.neutral for name, rule in rules(section).items() if rule.neutral is not None}
    given = {name: parse_value(section, name, texts[flag(name)]) for name in rules(section) if flag(name) in texts}
    return section(**neutral | given)


def add_options(parser: argparse.ArgumentParser, title: str, section: type, names: Iterable[str]) -> None:
    """Offer conf keys on a command line. They arrive as text, under the names `key.NAME`."""
    group = parser.add_argument_group(title)
    for name in names:
        rule = rules(section)[name]
        words = rule.help + (f" ({', '.join(rule.choices)})" if rule.choices else "")
        group.add_argument(flag(name), dest=f"key.{name}", metavar="VALUE", help=words.replace("%", "%%"))


def given_options(arguments: argparse.Namespace) -> dict[str, str]:
    return {name[4:]: text for name, text in vars(arguments).items() if name.startswith("key.") and text is not None}


def with_dashes(words: Iterable[str]) -> list[str]:
    """Turn underscores in the names of options into dashes. Values stay as they are."""
    result = []
    for word in words:
        if word.startswith("--"):
            name, sign, value = word.partition("=")
            result.append(name.replace("_", "-") + sign + value)
        else:
            result.append(word)
    return result


def positive(text: str) -> int:
    if not text.isdigit() or not int(text):
        raise argparse.ArgumentTypeError(f"'{text}' is not a whole number above zero")
    return int(text)
