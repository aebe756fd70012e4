"""Stage 0 of the default recipe: simulated voices, which need no download."""

from dataclasses import dataclass
from pathlib import Path

from vcsvm.conf.options import as_text, option
from vcsvm.data.writing import write_data_dir, write_trials
from vcsvm.io.files import write_text
from vcsvm.jobs.tasks import Task, shards
from vcsvm.recipes import DESCRIPTION, Target, writing_data

_MODELS_PER_SPEAKER = 2


@dataclass(frozen=True)
class Options:
    """The simulated voices of the default recipe (stage 0). Not used with --data."""

    train_speakers: int = option(100, "speakers in train", low=2)
    test_speakers: int = option(40, "speakers in each of dev and eval", low=4)
    sessions: int = option(7, "utterances of each speaker, each with its own channel", low=3)
    utterance_length: float = option(12.0, "seconds", low=1)
    voice_db: float = option(1.2, "how much voices differ, in dB; sessions differ by 1.4", low=0, high=20)
    seed: int = option(0, "gives other voices and sessions")


def _write(target: Target, options: Options, folder: Path) -> None:
    from simulated_voices import is_female, render_sessions  # Every run.sh reads this module; keep that quick.

    sizes = {"train": options.train_speakers, "dev": options.test_speakers, "eval": options.test_speakers}
    sets, first = {}, 0
    for name, size in sizes.items():
        numbers = range(first, first + size)
        first += size
        sets[name] = {f"sim{n:04d}-{session:02d}": n for n in numbers for session in range(options.sessions)}
    everyone = [pair for speakers in sets.values() for pair in speakers.items()]
    tasks = [Task(folder, str(n), {"speakers": dict(part)}) for n, part in enumerate(shards(everyone, 16))]
    (folder / "wav").mkdir(exist_ok=True)
    shared = {"seconds": options.utterance_length, "seed": options.seed, "voice_db": options.voice_db}
    results = target.launcher.run("simulate voices", render_sessions, tasks, shared)
    channels = {utterance: label for labels in results for utterance, label in labels.items()}
    for name, speakers in sets.items():
        tables = {
            "utt2spk": {utterance: f"sim{n:04d}" for utterance, n in speakers.items()},
            "wav.scp": {utterance: f"{target.data}/wav/{utterance}.wav" for utterance in speakers},
            "spk2gender": {f"sim{n:04d}": "f" if is_female(n) else "m" for n in speakers.values()},
            "utt2chan": {utterance: channels[utterance] for utterance in speakers},
        }
        write_data_dir(folder / name, tables)
        if name != "train":
            models = [utterance for utterance in speakers if int(utterance.split("-")[1]) < _MODELS_PER_SPEAKER]
            pairs = [(model, test) for model in models for test in speakers if test not in models]
            same_sex = [(m, t) for m, t in pairs if is_female(speakers[m]) == is_female(speakers[t])]
            write_trials(folder / name / "trials", ((m, t, speakers[m] == speakers[t]) for m, t in same_sex))
    write_text(folder / DESCRIPTION, "Simulated voices and channels: these figures say nothing about real speech.\n")


def prepare(target: Target, options: Options) -> None:
    with writing_data(target, 1, as_text(options)) as folder:
        if folder:
            _write(target, options, folder)
