"""The stages of run.sh, read from its text. Nothing else lists them."""

import re
from pathlib import Path

from vcsvm.edits import checksum, shipped

_STAGE = re.compile(r"^if stage (\d+)\b(?:[^\n]*; *fi *$|.*?^fi\b)", re.MULTILINE | re.DOTALL)
_FUNCTION = re.compile(r"^(\w+) *\(\) *\{(?:[^\n]*\} *$|.*?^\})", re.MULTILINE | re.DOTALL)
_SHELL_SCRIPT = re.compile(r"\b(?:steps|local)/[\w./-]+\.sh\b")
_COMMENT = re.compile(r"(?:^[ \t]*#|[ \t]+#[ \t][^\"'\n]*$).*", re.MULTILINE)
_OUTSIDE = "outside the stages"


def _code(file: Path) -> str:
    """Without comments and blank lines."""
    lines = _COMMENT.sub("", file.read_text(encoding="utf-8")).split("\n")
    return "\n".join(line.rstrip() for line in lines if line.strip())


def _has_word(text: str, word: str) -> bool:
    return bool(re.search(rf"\b{re.escape(word)}\b", text))


class Script:
    """run.sh, or the user's copy of it. It has the stages after `open_experiment`, as those before write no stamps."""

    def __init__(self, file: Path) -> None:
        self.file = file
        self._code = _code(file)
        before, _, code = self._code.partition("\nopen_experiment\n")
        functions = {match[1]: match[0] for match in _FUNCTION.finditer(code)}
        self.outside = " ".join((_STAGE.sub("", before) + _FUNCTION.sub("", _STAGE.sub("", code))).split())
        self.stages: dict[int, str] = {}  # The text of each, with the functions and the shell scripts that it calls.
        for match in _STAGE.finditer(code):
            number = int(match[1])
            self.stages[number] = self.stages.get(number, "") + self._with_callees(match[0], functions)

    def _with_callees(self, stage: str, functions: dict[str, str]) -> str:
        parts = [stage]
        for part in parts:
            called = [text for name, text in functions.items() if _has_word(part, name)]
            for name in _SHELL_SCRIPT.findall(part):
                if (self.file.parent / name).is_file():
                    called.append(_code(self.file.parent / name))
            parts += [text for text in called if text not in parts]
        return "\n".join(parts)

    def checksums(self) -> dict[str, list[str]]:
        """For shipped.json."""
        texts = {f"stage {number}": text for number, text in self.stages.items()} | {_OUTSIDE: self.outside}
        texts["all"] = self._code
        return {f"run.sh, {name}": [checksum(text)] for name, text in texts.items()}

    @property
    def _outside_is_edited(self) -> bool:
        return [checksum(self.outside)] != shipped().get(f"run.sh, {_OUTSIDE}")

    @property
    def is_as_shipped(self) -> bool:
        return all(shipped().get(name) == sums for name, sums in self.checksums().items())

    def edit_of(self, stage: int) -> str:
        """A checksum of all that decides what a stage does; nothing if that is as it was shipped."""
        text = self.stages.get(stage, "")
        if [checksum(text)] == shipped().get(f"run.sh, stage {stage}") and not self._outside_is_edited:
            return ""
        return checksum(text + self.outside)

    def may_use(self, stage: int, name: str) -> bool:
        """Whether a stage may use this entry of the plan."""
        return self._outside_is_edited or _has_word(self.stages.get(stage, ""), name)

    def first_stage_with(self, step: str) -> int:
        stages = [number for number, text in self.stages.items() if _has_word(text, step)]
        return min(stages or self.stages, default=0)
