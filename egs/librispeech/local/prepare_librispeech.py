"""Stage 0 of the LibriSpeech recipe."""

from dataclasses import dataclass
from pathlib import Path

from librispeech_corpus import audio_files, fetch, locate, read_chapters
from librispeech_protocol import (
    ENROLMENT_SIZES,
    FOLDS,
    Chapter,
    deal_speakers,
    enrolment_trials,
    rotate_speakers,
    single_utterance_trials,
)

from vcsvm.conf.options import option, stamped
from vcsvm.data.writing import write_data_dir, write_trials
from vcsvm.errors import UserError
from vcsvm.io.files import digest, write_lines, write_text
from vcsvm.io.text import write_table
from vcsvm.jobs.tasks import Task
from vcsvm.recipes import DESCRIPTION, Target, writing_data

CREDIT = "LibriSpeech (Panayotov, Chen, Povey and Khudanpur; CC BY 4.0)"


@dataclass(frozen=True)
class Options:
    """The LibriSpeech protocol (stage 0 of egs/librispeech)."""

    corpus: Path | None = option(None, "the folder that holds dev-clean and the rest, or its parent; else download")
    condition: str = option("clean", "the channel; telephone is simulated", choices=("clean", "telephone"))
    fold: int = option(
        0, f"1 to {FOLDS} rotate all speakers through train, dev and eval; 0 does not", low=0, high=FOLDS, neutral=0
    )
    train_subsets: tuple[str, ...] = option(("dev-clean", "dev-other", "train-clean-5"), "subsets for train")
    test_subsets: tuple[str, ...] = option(("test-clean", "test-other"), "subsets that are dealt to dev and eval")
    utterance_length: float = option(30.0, "seconds", low=1)
    renderings: int = option(3, "telephone channels for each utterance of train", low=1)
    download_dir: Path | None = option(None, "where downloads go; by default egs/librispeech/download")
    url: str = option("https://www.openslr.org/resources", "OpenSLR, or a mirror of it")

    @property
    def variant(self) -> str:
        return f"fold{self.fold}" if self.fold else ""


def _write_enrolment_sets(folder: Path, chapters: list[Chapter]) -> None:
    """eval_1utt and so on: the eval speakers with more enrolment, where they have enough chapters."""
    models, trials = enrolment_trials(chapters)
    if len({label for _, _, label in trials}) < 2:
        return
    write_trials(folder / "eval" / "trials_enrolment", trials)
    lines = ["--eval=" + ",".join(["eval", *(f"eval_{size}utt" for size in ENROLMENT_SIZES)])]
    for size in ENROLMENT_SIZES:
        write_table(folder / "eval" / f"model2utt_{size}", {m: " ".join(utts[:size]) for m, utts in models.items()})
        parts = "dir=eval", "trials=eval/trials_enrolment", f"model2utt=eval/model2utt_{size}"
        lines += [f"--eval_{size}utt.{part}" for part in parts]
    write_lines(folder / "sets.conf", lines)


def _write(target: Target, options: Options, corpus: Path, folder: Path) -> None:
    from librispeech_audio import render_chapter  # scipy.signal is slow to load, and every run.sh reads this module.

    sets = {"train": read_chapters(corpus, options.train_subsets, options.utterance_length)}
    sets["dev"], sets["eval"] = deal_speakers(read_chapters(corpus, options.test_subsets, options.utterance_length))
    if options.fold:
        sets = rotate_speakers([chapter for chapters in sets.values() for chapter in chapters], options.fold)
    if not all(sets.values()):
        raise UserError(f"{corpus} has too few chapters of {options.utterance_length:g} s; lower --utterance-length")
    telephone = options.condition == "telephone"
    tasks, speakers = [], {}
    for name, chapters in sets.items():
        suffixes = [f"-r{n + 1}" for n in range(options.renderings)] if telephone and name == "train" else [""]
        speakers[name] = {utt + end: c.speaker for c in chapters for utt in c.utterances for end in suffixes}
        for c in chapters:
            pieces = [[utterance + suffix for suffix in suffixes] for utterance in c.utterances]
            tasks.append(Task(folder, f"{c.subset}-{c.name}", {"files": c.files, "pieces": pieces}))
    (folder / "wav").mkdir(exist_ok=True)
    shared = {"seconds": options.utterance_length, "telephone": telephone}
    results = target.launcher.run("render audio", render_chapter, tasks, shared)
    channels = {utterance: label for labels in results for utterance, label in labels.items()}
    for name, utt2spk in speakers.items():
        tables = {
            "utt2spk": utt2spk,
            "utt2session": {utterance: "-".join(utterance.split("-")[:2]) for utterance in utt2spk},  # The chapter.
            "wav.scp": {utterance: f"{target.data}/wav/{utterance}.wav" for utterance in utt2spk},
            "spk2gender": {chapter.speaker: chapter.sex for chapter in sets[name]},
            "utt2chan": {utterance: channels[utterance] for utterance in utt2spk if telephone},
        }
        write_data_dir(folder / name, tables)
        if name != "train":
            write_trials(folder / name / "trials", single_utterance_trials(sets[name]))
    _write_enrolment_sets(folder, sets["eval"])
    channel = "telephone condition: real speech through a simulated channel" if telephone else "clean condition"
    text = f"{CREDIT}, {options.utterance_length:g} s utterances at 8 kHz, {channel}."
    if options.fold:
        text += f" Fold {options.fold} of {FOLDS}."
    write_text(folder / DESCRIPTION, text + "\n")


def prepare(target: Target, options: Options) -> None:
    subsets = options.train_subsets + options.test_subsets
    downloads = options.download_dir or target.recipe.folder / "download"
    corpus = locate((options.corpus or fetch(subsets, options.url, downloads)).absolute(), subsets)
    listing = [(path.name, path.stat().st_size) for subset in subsets for path in audio_files(corpus, subset)]
    settings = stamped(options, "condition", "fold", "train_subsets", "test_subsets", "utterance_length", "renderings")
    with writing_data(target, 1, settings, digest(listing)) as folder:
        if folder:
            _write(target, options, corpus, folder)
