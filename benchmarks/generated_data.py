"""Data directories of simulated vectors, with speaker and channel structure, in the sizes of NIST and VoxCeleb."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np

from vcsvm.arrays import blocks, encode, seeded
from vcsvm.data.writing import write_data_dir, write_trials
from vcsvm.io.ark import writing_ark
from vcsvm.io.files import write_lines
from vcsvm.io.text import read_lines

_SESSION = 1.3  # How far a session moves a speaker's own factors, which no compensation can undo.


def write_vectors(folder: Path, utt2spk: Mapping[str, str], dimension: int, noise: float) -> None:
    """Speaker and channel factors with falling spectra, plus white noise of `noise` times their total deviation."""
    shape, rng = seeded("loadings"), seeded("vectors", folder.name)
    scales = np.concatenate([np.arange(1, 201) ** -0.25, 2 * np.arange(1, 101) ** -0.5])
    loadings = (
        shape.standard_normal((300, dimension), np.float32) * (scales / np.linalg.norm(scales)).astype("f4")[:, None]
    )
    utterances, speakers = list(utt2spk), encode(list(utt2spk.values()))
    voices = rng.standard_normal((speakers.max() + 1, 200), np.float32)
    folder.mkdir(parents=True)
    with writing_ark(folder / "vector.ark") as ark:
        for part in blocks(len(utterances), max(1, (1 << 24) // dimension)):
            factors = np.hstack([voices[speakers[part]], rng.standard_normal((len(speakers[part]), 100), np.float32)])
            factors[:, :200] += _SESSION * rng.standard_normal((len(factors), 200), np.float32)
            vectors = factors @ loadings + noise * rng.standard_normal((len(factors), dimension), np.float32)
            for utterance, vector in zip(utterances[part], vectors, strict=True):
                ark.write(utterance, vector)
    write_data_dir(folder, {"utt2spk": utt2spk, "vector.scp": {u: f"{folder}/{e}" for u, e in ark.entries.items()}})


def _write(
    data: Path,
    impostors: int,
    sessions: int,
    trials: Sequence[tuple[str, str, bool]],
    people: Mapping[str, str],
    dimension: int,
    noise: float,
) -> None:
    write_vectors(data / "train", {f"u{n:07d}": f"s{n // sessions}" for n in range(impostors)}, dimension, noise)
    write_vectors(data / "dev", {name: people[name] for trial in trials for name in trial[:2]}, dimension, noise)
    write_trials(data / "dev" / "trials", trials)
    print(
        f"{impostors} impostors of {dimension} dimensions, {len({t[0] for t in trials})} models, {len(trials)} trials",
        flush=True,
    )


def nist_size(data: Path, key: Path, share: float) -> None:
    """The SRE06 core trials in `key`. A share below 1 cuts the impostors and the models."""
    header, *rows = (line.split("\t") for _, line in read_lines(key))
    core = [
        row
        for row in (dict(zip(header, row, strict=True)) for row in rows)
        if row["mcond"] == row["tcond"] == "1conv4w"
    ]
    models = sorted({row["model"] for row in core})
    kept = set(models[: round(share * len(models))])
    trials = [
        (row["model"], f"{row['test']}_{row['chan']}", row["target"] == "True") for row in core if row["model"] in kept
    ]
    people = {name: name for trial in trials for name in trial[:2]}
    for model, test, target in trials:
        if target:  # A test can be a target of two models, which are then one person.
            merged = {people[test], people[model]}
            people = {name: people[model] if person in merged else person for name, person in people.items()}
    _write(data, round(4000 * share), 10, trials, people, 77824, noise=3.0)


def voxceleb_size(data: Path, impostors: int, share: float) -> None:
    """4,700 utterances of 40 speakers times `share`, each a model, in 37,720 trials of which half are targets."""
    count = round(4700 * share)
    names = [f"t{n:05d}" for n in range(count)]
    trials = []
    for n in range(round(37720 * share)):
        turn, model = divmod(n, count)
        test = (model + 40 * (1 + turn) + turn % 2 * (1 + n % 39)) % (count - count % 40)
        trials += [(names[model], names[test], model % 40 == test % 40)] * (model != test)
    _write(
        data,
        impostors,
        120,
        list(dict.fromkeys(trials)),
        {name: f"p{n % 40}" for n, name in enumerate(names)},
        256,
        noise=0.5,
    )


def many_supervectors(data: Path, impostors: int) -> None:
    """Of the default size, ten for each speaker. 400 models are each tried on 2,000 tests."""
    people = {f"t{n:04d}": f"p{n % 400}" for n in range(2400)}
    names = list(people)
    trials = [(model, test, people[model] == people[test]) for model in names[:400] for test in names[400:]]
    _write(data, impostors, 10, trials, people, 15360, noise=1.5)


def scored_trials(folder: Path, count: int) -> tuple[Path, Path]:
    """A score file, and its trial list in another order."""
    rng = np.random.default_rng(0)
    target = (rng.random(count) < 0.05).tolist()
    scores = (rng.normal(size=count) + 3 * np.array(target)).tolist()

    def pair(n: int) -> str:
        return f"model{n // 1000:06d} segment{n * 7919 % (count // 10):07d}"

    write_lines(folder / "trials", (f"{pair(n)} {'target' if target[n] else 'nontarget'}" for n in range(count)))
    write_lines(folder / "scores", (f"{pair(n)} {scores[n]:.6f}" for n in rng.permutation(count).tolist()))
    return folder / "scores", folder / "trials"
