"""What the steps share that distort audio."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from _importing import ImportingStep

from vcsvm.conf.schema import Augment, Mfcc
from vcsvm.data.audio_tree import DECODED
from vcsvm.data.datadir import Cut
from vcsvm.errors import UserError
from vcsvm.io.files import digest, files_below, signature

AUDIO_KEYS = "sample_frequency", "allow_downsample", "allow_upsample", "channel"  # Those of mfcc.conf.
_VOICES = 16  # Utterances that babble is made from.


class DistortingStep(ImportingStep):
    def real_sounds(self, name: str) -> list[Path]:
        """The files in the folder of --noises or --rooms."""
        if not (folder := getattr(self.get(Augment), name)):
            return []
        if files := list(files_below(self.arguments.root / folder, DECODED)):
            return files
        raise UserError(f"--{name}: {folder} holds no files that end in {', '.join(DECODED)}")

    def sound_inputs(self) -> dict[str, str]:
        """For the stamp."""
        return {
            name: digest([(file.name, signature(file)) for file in self.real_sounds(name)])
            for name in ("noises", "rooms")
        }

    def material(self, cuts: Mapping[str, Cut]) -> dict[str, Any]:
        """The arguments of vcsvm.data.material.material_of, with babble from these utterances of DATA."""
        voices = sorted(cuts, key=digest)[:_VOICES]
        return {
            "root": self.data.root,
            "mfcc": vars(self.get(Mfcc)),
            "voices": {utterance: cuts[utterance] for utterance in voices},
            "noises": self.real_sounds("noises"),
            "rooms": self.real_sounds("rooms"),
        }
