"""What the steps that distort audio have in common."""

from collections.abc import Mapping
from functools import cached_property
from pathlib import Path
from typing import Any

from _importing import ImportingStep

from vcsvm.conf.schema import Augment, Mfcc
from vcsvm.data.audio_tree import AUDIO_SUFFIXES
from vcsvm.data.datadir import Cut
from vcsvm.errors import UserError
from vcsvm.io.files import digest, files_below, signature

AUDIO_KEYS = "sample_frequency", "allow_downsample", "allow_upsample", "channel"  # Those of mfcc.conf.
_VOICES = 16  # Utterances that babble is made from.


def real_sounds(options: Augment, name: str, root: str) -> list[Path]:
    """The files in the folder of --noises or --rooms."""
    folder = getattr(options, name)
    if not folder:
        return []
    files = list(files_below(root / folder, AUDIO_SUFFIXES)) if (root / folder).is_dir() else []
    if files:
        return files
    raise UserError(f"--{name}: {root / folder} is no folder with files that end in {', '.join(AUDIO_SUFFIXES)}")


class DistortingStep(ImportingStep):
    @cached_property
    def sounds(self) -> dict[str, list[Path]]:
        return {name: real_sounds(self.get(Augment), name, self.arguments.root) for name in ("noises", "rooms")}

    def sound_inputs(self) -> dict[str, str]:
        """A digest of the real noises, and one of the real rooms, for the stamp."""
        return {name: digest([(file.name, signature(file)) for file in files]) for name, files in self.sounds.items()}

    def material(self, cuts: Mapping[str, Cut]) -> dict[str, Any]:
        """The arguments of vcsvm.data.material.material_of, with babble from these utterances of DATA."""
        voices = sorted(cuts, key=digest)[:_VOICES]
        return {
            "root": self.data.root,
            "mfcc": vars(self.get(Mfcc)),
            "voices": {utterance: cuts[utterance] for utterance in voices},
            **self.sounds,
        }
