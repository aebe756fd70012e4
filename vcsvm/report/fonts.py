"""Letters that matplotlib's own font lacks, and would draw as boxes."""

from contextlib import suppress
from functools import cache

from matplotlib import font_manager
from matplotlib.figure import Figure
from matplotlib.ft2font import FT2Font
from matplotlib.text import Text

CURE = "No installed font has some of its letters, so it shows their code points; install one, such as Noto Sans."


@cache
def _installed() -> list[str]:
    """Read from the disk, as matplotlib's list misses fonts that are newer than its cache. Plain ones come first."""
    return sorted(font_manager.findSystemFonts(), key=lambda path: ("Regular" not in path, "Sans" not in path, path))


@cache
def _family(letter: str) -> str | None:
    """A font that has it: empty for the default one, and None if there is none."""
    if letter == "\n" or font_manager.get_font(font_manager.findfont(font_manager.FontProperties())).get_char_index(
        ord(letter)
    ):
        return ""
    for path in _installed():
        with suppress(RuntimeError, OSError):  # Fonts of bitmaps, and damaged ones.
            if (font := FT2Font(path)).get_char_index(ord(letter)):
                font_manager.fontManager.addfont(path)
                return font.family_name
    return None


def lacks_letters(figure: Figure) -> bool:
    return any(_family(letter) is None for text in figure.findobj(Text) for letter in text.get_text())


def make_legible(figure: Figure) -> bool:
    """Give each text the fonts that it needs, and spell out a letter that none has. Returns whether any needs one."""
    borrowed = False
    for text in figure.findobj(Text):
        families = {letter: _family(letter) for letter in text.get_text()}
        if None in families.values():
            text.set_text("".join(f"<{ord(c):04X}>" if families[c] is None else c for c in text.get_text()))
        if more := list(dict.fromkeys(filter(None, families.values()))):
            text.set_fontfamily([*text.get_fontfamily(), *more])
            borrowed = True
    return borrowed
