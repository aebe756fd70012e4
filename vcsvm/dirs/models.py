"""Model dirs. Each holds a trained thing with every setting that is needed to apply it."""

from collections.abc import Callable, Mapping
from functools import cached_property
from pathlib import Path
from typing import Any

from vcsvm.backend.back_end import BackEnd
from vcsvm.conf.options import from_text
from vcsvm.dirs.data import InputDir, stamp_of
from vcsvm.errors import UserError
from vcsvm.io import npy
from vcsvm.io.files import read_json
from vcsvm.io.matrix_file import MatrixFile
from vcsvm.io.npy import load_bundle
from vcsvm.io.output import identity
from vcsvm.io.text import read_lines, read_table
from vcsvm.systems import system_named

UBM_FILE, CENTRE_FILE = "final.dubm", "centre.dubm"
# Settings in which features may differ from those that a model was trained on.
_FREE = ("--channel", "--dither", "--allow-downsample", "--allow-upsample")


class ModelDir:
    def __init__(self, path: Path, *makers: str) -> None:
        """`makers` are the steps whose output will do."""
        self.path, self.stamp = path, stamp_of(path)
        self.about: dict[str, Any] = self.stamp.get("about", {})
        if self.about.get("step") not in makers:
            what = "was not made by" if path.is_dir() else "is not there; it is made by"
            raise UserError(f"{path} {what} {' or '.join(f'steps/{name}.py' for name in makers)}")
        self.identity = identity(self.stamp)
        self.settings: dict[str, dict[str, str]] = self.about["settings"]

    def get[T](self, section: type[T], name: str) -> T:
        return from_text(section, self.settings[name])

    def files(self, pattern: str) -> dict[str, bytes]:
        return {name: (self.path / name).read_bytes() for name in self.stamp["files"] if Path(name).match(pattern)}

    @property
    def ubm(self) -> str:
        """The identity of the UBM that it is, or holds."""
        return self.about.get("ubm", self.identity)

    def check_front_end(self, feats: InputDir) -> None:
        ours, theirs = (source.settings.get("mfcc", {}) for source in (self, feats))
        for name, value in ours.items():
            if name not in _FREE and theirs.get(name, value) != value:
                raise UserError(
                    f"{feats.path} has {name}={theirs[name]}, but {self.path} was trained with {value}; "
                    f"make the features with --conf {self.path / 'conf'}"
                )

    def extractor(self) -> Callable[[Any, Any], Any]:
        """What train_factors.py stored, as a function from statistics to vectors."""
        declared = system_named(self.about["system"]).extractor
        assert declared
        return declared.load(load_bundle(self.path / "model.npz"))

    def background(self) -> dict[str, str | None]:
        """The utterances that a back end was trained on, with their speakers."""
        people = read_table(self.path / "utt2spk", allow_empty=True)
        return {utterance: people.get(utterance) for _, utterance in read_lines(self.path / "utterances")}

    @cached_property
    def back_end(self) -> BackEnd:
        """What train_subspaces.py stored. Its arrays are mapped, so jobs on one machine share them."""
        back_end = BackEnd(read_json(self.path / "info.json"), npy.load_all(self.path, self.stamp["files"]))
        if back_end.form.large:
            back_end.arrays["vectors"] = MatrixFile.open(self.path / "vectors.npy")
        return back_end


def check_same_space(vectors: InputDir, about: Mapping[str, Any], other: Path) -> None:
    """Vectors of one size can still come from different UBMs or extractors."""
    ours, theirs = vectors.about.get("space"), about.get("space")
    if ours and theirs and ours != theirs:
        raise UserError(f"{vectors.path} and {other} come from different models; extract both with the same one")


def conf_files(settings: dict[str, dict[str, str]]) -> dict[str, bytes]:
    """A model's settings as a folder that --conf takes."""
    files = {}
    for name, values in settings.items():
        files[f"conf/{name}.conf"] = "".join(f"{key}={value}\n" for key, value in values.items()).encode()
    return files
