"""Declare an option once, as a dataclass field; parse, check and print it from that declaration."""

import dataclasses
import math
import os
import re
import typing
from pathlib import Path
from typing import Any, TypeVar

T = TypeVar("T")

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

    def check(self, value: object) -> None:
        if self.choices and value not in self.choices:
            raise ValueError(f"'{value}' is not one of {', '.join(self.choices)}")
        if not isinstance(value, int | float):
            return
        for broken, wanted in (
            (abs(value) == math.inf and not self.infinite, "finite"),
            (self.low is not None and value < self.low, f"at least {self.low}"),
            (self.above is not None and value <= self.above, f"above {self.above}"),
            (self.high is not None and value > self.high, f"at most {self.high}"),
            (self.below is not None and value >= self.below, f"below {self.below}"),
        ):
            if broken:
                raise ValueError(f"{show(value)} must be {wanted}")


def option(default: T, help: str, **limits: Any) -> T:
    """A dataclass field with a Rule."""
    return dataclasses.field(default=default, metadata={"rule": Rule(help, **limits)})


def rules(section: type) -> dict[str, Rule]:
    return {field.name: field.metadata["rule"] for field in dataclasses.fields(section)}


def flag(name: str) -> str:
    return "--" + name.replace("_", "-")


def _convert(kind: Any, text: str) -> Any:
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


def parse_value(section: type, name: str, text: str) -> Any:
    """The value that `text` gives the option `name`. Raises ValueError with the reason."""
    kind, rule = typing.get_type_hints(section)[name], rules(section)[name]
    is_list = typing.get_origin(kind) is tuple
    if is_list:
        values = [_convert(typing.get_args(kind)[0], item.strip()) for item in text.split(",") if item.strip()]
    else:
        values = [_convert(kind, text)]
    for value in values:
        rule.check(value)
    return tuple(dict.fromkeys(values)) if is_list else values[0]


def absolute_paths(section: type, name: str, text: str) -> str:
    """An option's text with any paths made absolute, so that it can be remembered."""
    kind = typing.get_type_hints(section)[name]
    if Path not in typing.get_args(kind):
        return text
    items = text.split(",") if typing.get_origin(kind) is tuple else [text]
    return ",".join(os.path.abspath(os.path.expanduser(item)) for item in items if item)


def show(value: object) -> str:
    """A value as a conf file spells it."""
    if isinstance(value, tuple | list):
        return ",".join(show(item) for item in value)
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, float):
        return repr(value).removesuffix(".0")
    return "" if value is None else str(value)


def as_text(options: Any, *names: str) -> dict[str, str]:
    """The options of a section, or only those in `names`, as a conf file spells them."""
    return {flag(name): show(getattr(options, name)) for name in names or rules(type(options))}
