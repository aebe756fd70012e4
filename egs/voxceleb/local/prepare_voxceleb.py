"""Stage 0 of the VoxCeleb recipe."""

import re
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

from voxceleb_inputs import convert_npy, find_audio, find_embeddings

from vcsvm.conf.options import as_text, option
from vcsvm.data.split import cross_session_trials, sessions_of, shuffled, with_two_sessions
from vcsvm.data.writing import write_data_dir, write_trials
from vcsvm.errors import UserError, first_few
from vcsvm.io.files import digest, signature, write_lines, write_text
from vcsvm.io.text import read_lines
from vcsvm.io.trials import read_trials
from vcsvm.progress import say
from vcsvm.recipes import DESCRIPTION, Target, writing_data


@dataclass(frozen=True)
class Options:
    """Where VoxCeleb is (stage 0 of egs/voxceleb)."""

    corpus: tuple[Path, ...] = option((), "folders below which the audio lies, as SPEAKER/VIDEO/00001.wav or .m4a")
    embeddings: tuple[Path, ...] = option((), "scp files, or folders of .npy files, in place of the audio")
    trials: tuple[Path, ...] = option((), "VoxCeleb's lists to evaluate on, such as veri_test2.txt")
    dev_trials: Path | None = option(None, "a list to tune on, in place of held-out speakers")
    dev_speakers: int = option(40, "speakers held out of train as dev", low=2)
    max_per_speaker: int = option(0, "utterances of each speaker in train; 0 for all", low=0)

    @property
    def condition(self) -> str:
        return "embeddings" if self.embeddings else "audio"


def _speakers(utterances: list[str]) -> dict[str, str]:
    return {utterance: utterance.split("/")[0] for utterance in utterances}


def _held_out_trials(background: list[str], count: int) -> tuple[list[tuple[str, str, bool]], set[str]]:
    speakers, sessions = _speakers(background), sessions_of({}, background)
    chosen = set(shuffled(with_two_sessions(speakers, sessions), 0)[:count])
    if len(chosen) < count or len(set(speakers.values())) < count + 2:
        raise UserError(f"too few speakers lie outside the trial lists for --dev-speakers={count} and train; lower it")
    utt2spk = {utterance: speaker for utterance, speaker in speakers.items() if speaker in chosen}
    return cross_session_trials(utt2spk, sessions, {}, models_per_speaker=8, trials_per_model=100, seed=0), chosen


def _sets_conf(options: Options, evals: list[str], official: list[str]) -> list[str]:
    """The lines of sets.conf. The `official` sets have VoxCeleb's own trial lists."""
    lines = [f"--eval={','.join(evals)}"]
    lines += [f"--{name}.as-is=true" for name in official]
    if options.embeddings and not options.dev_trials:
        lines.append(
            "--dev.note=held-out training speakers. "
            "If the extractor was trained on them, tune with --dev-trials instead."
        )
    return lines


def _write(options: Options, entries: dict[str, str], folder: Path) -> None:
    scp = "vector.scp" if options.embeddings else "wav.scp"

    def write_set(name: str, utterances: list[str]) -> None:
        write_data_dir(folder / name, {scp: {u: entries[u] for u in utterances}, "utt2spk": _speakers(utterances)})
        say(f"{name}: {len(utterances)} utterances of {len(set(_speakers(utterances).values()))} speakers")

    names = ["eval"] + [f"eval_{re.sub(r'[^A-Za-z0-9]+', '_', path.stem)}" for path in options.trials[1:]]
    if len(set(names)) < len(names):
        raise UserError("--trials: two lists have the same name; rename one")
    lists = dict(zip(names, options.trials, strict=True))
    if options.dev_trials:
        lists["dev"] = options.dev_trials
    tested: set[str] = set()
    for name, path in lists.items():
        trials = read_trials(path)
        utterances = sorted({*trials.models, *trials.tests})
        if lost := [utterance for utterance in utterances if utterance not in entries]:
            raise UserError(f"{path}: {len(lost)} of its utterances were not found: {first_few(lost)}")
        write_set(name, utterances)
        write_lines(folder / name / "trials", (line for _, line in read_lines(path)))
        tested.update(_speakers(utterances).values())
    if not options.dev_trials:
        made, held_out = _held_out_trials([u for u in entries if u.split("/")[0] not in tested], options.dev_speakers)
        write_set("dev", sorted({utterance for trial in made for utterance in trial[:2]}))
        write_trials(folder / "dev" / "trials", made)
        tested |= held_out
    train, taken = [], Counter[str]()
    for utterance, speaker in _speakers(shuffled(list(entries), 0)).items():
        taken[speaker] += 1
        if speaker not in tested and taken[speaker] <= (options.max_per_speaker or len(entries)):
            train.append(utterance)
    if not train:
        raise UserError("every speaker is in a trial list, so none is left for train; add VoxCeleb2")
    write_set("train", train)
    write_lines(folder / "sets.conf", _sets_conf(options, names, list(lists)))
    write_text(folder / DESCRIPTION, f"VoxCeleb, from {options.condition}; eval is {options.trials[0].name}.\n")


def prepare(target: Target, options: Options) -> None:
    if not options.trials or not (options.corpus or options.embeddings):
        raise UserError("this recipe needs --trials, and --corpus or --embeddings; see its README.md, or --help")
    entries = find_embeddings(options.embeddings) if options.embeddings else find_audio(options.corpus)
    files = [*options.trials, options.dev_trials, *(entry for entry in entries.values() if entry.endswith(".npy"))]
    with writing_data(target, 2, as_text(options), digest([entries, [signature(f) for f in files if f]])) as folder:
        if folder:
            _write(options, convert_npy(entries, folder / "embeddings.ark", target.data), folder)
