"""What an export learns from the experiment's data about the input that its system can expect."""

from pathlib import Path

import numpy as np

from vcsvm.arrays import Array, seed_of
from vcsvm.conf.options import from_text
from vcsvm.conf.schema import Mfcc
from vcsvm.data.material import openings
from vcsvm.dirs.data import InputDir, moved
from vcsvm.dirs.models import ModelDir
from vcsvm.dirs.profiles import audio_behind
from vcsvm.dirs.scores import ScoreDir
from vcsvm.errors import UserError
from vcsvm.io.ark import read_matrix
from vcsvm.neural.audio import network_input
from vcsvm.neural.model_file import model_file
from vcsvm.neural.network import Network
from vcsvm.systems.neural import Neural
from vcsvm.trained.refusals import has_upper_band
from vcsvm.trained.vector_range import VectorRange

_MOST_VALUES = 4_000_000  # Of the vectors that are read from one directory.
_LISTENED_TO = 24  # Utterances of dev.


def _some(names: list[str], most: int) -> list[str]:
    return sorted(sorted(names, key=seed_of)[:most])


def _sample(vectors: InputDir) -> Array:
    entries = vectors.vectors.entries
    dimension = read_matrix(entries, [min(entries)], vectors.root).shape[1]
    rows = read_matrix(entries, _some([*entries], max(200, _MOST_VALUES // dimension)), vectors.root)
    return rows[rows.any(axis=1)]


def vector_range(dev: ScoreDir) -> VectorRange:
    """The range of the vectors, for a system on a user's own embeddings."""
    model = ModelDir(Path(dev.arguments["backend"]), "train_subspaces")
    train = InputDir(Path(moved(model.about["arguments"]["vectors"], model.about, model.path)), dev.arguments["root"])
    sides = [side for side in dict.fromkeys(data for data, _ in dev.trial_set.sides) if isinstance(side, InputDir)]
    return VectorRange.fit(_sample(train), np.vstack([_sample(side) for side in sides]))


def _network_input(embeddings: InputDir) -> Mfcc:
    file = model_file(moved(embeddings.about["arguments"]["model"], embeddings.about, embeddings.path))
    network, options = Network(file, from_text(Neural, embeddings.settings["neural"]), 1), embeddings.stamp["options"]
    return network_input(network.rate, float(options["--highest-rate"]), int(options["--channel"]))


def is_wide(dev: ScoreDir) -> bool:
    """Whether dev's audio fills the front end's band. If it can no longer be read, the settings decide."""
    vectors = dev.trial_set.data
    assert isinstance(vectors, InputDir)
    mfcc = from_text(Mfcc, vectors.settings.get("mfcc", {}))
    try:
        if "neural" in vectors.settings:
            mfcc = _network_input(vectors)
        data = audio_behind(vectors)
        cuts = {u: data.audio.entries[u] for u in _some([*data.audio.entries], _LISTENED_TO)}
        return all(has_upper_band(samples, mfcc) for _, samples in openings(cuts, data.root, mfcc, 60))
    except UserError:
        return not mfcc.allow_upsample
