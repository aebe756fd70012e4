"""Data directories from NIST's audio and lists."""

import fnmatch
import os
import shlex
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from nist_lists import Errata, Evaluation, Side, read_speaker_list

from vcsvm.conf.options import flag, option
from vcsvm.data.tables import Tables, combined, read_tables, restricted, utterances
from vcsvm.data.writing import write_data_dir, write_trials
from vcsvm.errors import UserError, first_few
from vcsvm.io.audio import audio_info
from vcsvm.io.files import digest, files_below, signature
from vcsvm.io.pipes import is_pipe
from vcsvm.io.text import write_table
from vcsvm.progress import say

_BACKGROUND_TABLES = ("wav.scp", "segments", "reco2file_and_channel", "utt2spk", "spk2gender", "utt2chan", "utt2uniq")


@dataclass(frozen=True)
class NistOptions:
    corpus: tuple[Path, ...] = option((), "folders below which the LDC releases lie, in any layout")
    speaker_list: Path | None = option(None, "the speaker_list of OpenSLR 15, which labels the background")
    extra_data: tuple[Path, ...] = option((), "Kaldi data directories of more background, such as Switchboard")
    errata: tuple[Path, ...] = option((), "NIST's model-errors and testseg-error files")
    sph2pipe: str = option("", "the sph2pipe program, for shorten-compressed μ-law audio")


def require(options: Any, *names: str) -> None:
    if lost := [flag(name) for name in names if not getattr(options, name)]:
        raise UserError(f"this recipe needs {', '.join(lost)}; see its README.md, or --help")


class NistCorpus:
    """The files below --corpus. Sites keep different trees, so they are found by name."""

    def __init__(self, options: NistOptions) -> None:
        self.options, self.errata = options, Errata(options.errata)
        self._lists: list[Path] = []
        self.audio: dict[str, Path] = {}
        for root in options.corpus:
            for path in files_below(root.absolute(), (".sph", ".trn", ".ndx", ".key")):
                if path.suffix.lower() == ".sph":
                    self.audio.setdefault(path.stem.lower(), path)
                else:
                    self._lists.append(path)

    def lists(self, pattern: str) -> list[Path]:
        """The lists whose path ends like `pattern`."""
        return [path for path in self._lists if fnmatch.fnmatch(str(path).lower(), f"*/{pattern.lower()}")]

    def one_list(self, pattern: str, option_name: str) -> Path:
        paths = self.lists(pattern)
        if len(paths) != 1:
            raise UserError(f"--corpus holds {len(paths)} files like {pattern}; name the right one with {option_name}")
        return paths[0]

    def fingerprint(self, *keys: Path | None) -> str:
        extra = [path for folder in self.options.extra_data for path in sorted(folder.glob("*"))]
        files = [*self._lists, self.options.speaker_list, *self.options.errata, *extra, *keys]
        return digest([self.audio, [signature(path) for path in files if path]])

    def _tables(self, speakers: Mapping[Side, str], genders: Mapping[str, str]) -> Tables:
        tables: Tables = {"wav.scp": {}, "reco2file_and_channel": {}, "utt2spk": {}}
        for side, speaker in speakers.items():
            entry, utterance = str(self.audio[side.name]), _utterance(side, speaker)
            if self.options.sph2pipe:
                entry = f"{self.options.sph2pipe} -f wav -p -c {1 + 'ab'.index(side.letter)} {shlex.quote(entry)} |"
            tables["wav.scp"][utterance], tables["utt2spk"][utterance] = entry, speaker
            tables["reco2file_and_channel"][utterance] = f"{side.name} {side.letter.upper()}"
        return tables | {"spk2gender": {speaker: genders[speaker] for speaker in speakers.values()}}

    def write_evaluations(self, folder: Path, sets: Mapping[str, Evaluation]) -> tuple[list[str], dict[Side, str]]:
        """One directory for sets that share their audio. Returns their lines of sets.conf, and each side's speaker."""
        speakers, genders = _people(sets.values())
        lines = []
        folder.mkdir(exist_ok=True)
        for name, evaluation in sets.items():
            models = {model: evaluation.models[model] for model, *_ in evaluation.trials}
            targets = sum(is_target for _, _, is_target, _ in evaluation.trials)
            counts = f"{len(models)} models, {len(evaluation.trials)} trials, {targets} targets"
            left_out = [f"{count} {why} left out" for why, count in evaluation.left_out.items()]
            say("; ".join([f"{name}: {counts}", *left_out]))
            if not evaluation.trials:
                raise UserError(f"{name}: the keys hold no trials of this condition; see the recipe's README.md")
            trials: Iterable[Any] = (
                (model, _utterance(side, speakers[side]), y, *flags) for model, side, y, flags in evaluation.trials
            )
            write_trials(folder / f"trials_{name}", trials)
            enrolments = {m: " ".join(_utterance(side, speakers[side]) for side in models[m].sides) for m in models}
            write_table(folder / f"model2utt_{name}", enrolments)
            files = (f"{table}={folder.name}/{table}_{name}" for table in ("trials", "model2utt"))
            parts = f"dir={folder.name}", *files, f"conditions={','.join(evaluation.conditions)}", "as-is=true"
            lines += [f"--{name}.{part}" for part in parts]
        if lost := sorted({f"{side.name}.sph" for side in speakers if side.name not in self.audio}):
            raise UserError(f"{folder.name}: {len(lost)} files of the trials are not below --corpus: {first_few(lost)}")
        write_data_dir(folder, self._tables(speakers, genders))
        return lines, speakers

    def write_background(self, folder: Path, corpora: Sequence[str], tested: Mapping[Side, str]) -> None:
        """The listed sides of `corpora` and the extra directories, without anyone who is in `tested`."""
        listed = read_speaker_list(self.options.speaker_list, corpora) if self.options.speaker_list else {}
        present = {side: speaker for side, (speaker, _) in listed.items() if side.name in self.audio}
        say(f"train: {len(present)} of the {len(listed)} listed sides of {', '.join(corpora)} are below --corpus")
        parts = [self._tables(present, dict(listed.values()))] if present else []
        parts += [_extra(path) for path in self.options.extra_data]
        if not parts:
            raise UserError("there is no background; give --speaker-list with its audio, or --extra-data")
        tables = combined(parts)[0]
        speaker = tables["utt2spk"]
        taken = {*tested.values(), *(present[side] for side in tested if side in present)}
        keep = [utterance for utterance in utterances(tables)[0] if speaker[utterance] not in taken]
        kept = {speaker[utterance] for utterance in keep}
        removed = len(set(speaker.values()) - kept)
        say(f"train: {len(keep)} utterances of {len(kept)} speakers; {removed} speakers of the trials were removed")
        if not keep:
            raise UserError("every background speaker is also in the trials; give --extra-data")
        if not kept <= tables.get("spk2gender", {}).keys():  # Kaldi wants all speakers there, or no such table.
            tables.pop("spk2gender", None)
        write_data_dir(folder, restricted(tables, keep))


def _utterance(side: Side, speaker: str) -> str:
    """Kaldi wants the speaker as a prefix."""
    return side.utterance if speaker == side.utterance else f"{speaker}-{side.utterance}"


def _people(sets: Collection[Evaluation]) -> tuple[dict[Side, str], dict[str, str]]:
    """Return the speaker of each side in use, and the sex of each speaker.

    Where the keys do not name a speaker, a target trial may tell who it is.
    """
    speakers: dict[Side, str] = {}
    genders: dict[str, str] = {}
    for evaluation in sets:
        models, test_speakers, trials = evaluation.models, evaluation.speakers, evaluation.trials
        known = {model: test_speakers[side] for model, side, target, _ in trials if target and side in test_speakers}
        names = {model: models[model].speaker or known.get(model) or f"model_{model}" for model, *_ in trials}
        for model, name in names.items():
            speakers |= dict.fromkeys(models[model].sides, name)
            genders[name] = models[model].gender
        for model, side, target, _ in trials:
            speaker = test_speakers.get(side)
            if not speaker and target:
                speaker = names[model]
            if speaker:
                speakers.setdefault(side, speaker)
                genders.setdefault(speakers[side], models[model].gender)
    for evaluation in sets:  # A side that is still unknown is a speaker of its own.
        for model, side, *_ in evaluation.trials:
            speakers.setdefault(side, side.utterance)
            genders.setdefault(speakers[side], evaluation.models[model].gender)
    return speakers, genders


def _extra(path: Path) -> Tables:
    """A directory of more background. Kaldi wants a side for every recording, once any has one."""
    tables = {name: table for name, table in read_tables(path).items() if name in _BACKGROUND_TABLES}
    if not {"utt2spk", "wav.scp"} <= tables.keys():
        raise UserError(f"--extra-data: {path} needs utt2spk and wav.scp")
    sides = tables.setdefault("reco2file_and_channel", {})
    bare = {recording: entry for recording, entry in tables["wav.scp"].items() if recording not in sides}
    commands = [entry for entry in bare.values() if is_pipe(entry)]
    for entry in (*commands[:1], *(entry for entry in bare.values() if not is_pipe(entry))):
        if audio_info(entry, os.getcwd()).channels > 1:
            raise UserError(
                f"--extra-data: {entry} has several channels; name the side in {path}/reco2file_and_channel"
            )
    sides |= {recording: f"{recording} A" for recording in bare}
    return tables
