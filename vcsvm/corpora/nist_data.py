"""Data directories from NIST's audio and lists."""

import fnmatch
import shlex
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from vcsvm.conf.options import flag, option
from vcsvm.corpora.nist_lists import UNKNOWN, Evaluation, Side, read_errata, read_speaker_list
from vcsvm.data.tables import Tables, combined, read_tables, restricted, utterances
from vcsvm.data.writing import write_data_dir, write_trials
from vcsvm.errors import UserError, first_few
from vcsvm.io.files import digest, files_below, signature
from vcsvm.io.text import write_table
from vcsvm.jobs.progress import say


@dataclass(frozen=True)
class NistOptions:
    corpus: tuple[Path, ...] = option((), "folders below which the LDC releases lie, in any layout")
    speaker_list: Path | None = option(None, "the speaker_list of OpenSLR 15, which labels the background")
    extra_data: tuple[Path, ...] = option((), "Kaldi data directories of more background, such as Switchboard")
    errata: tuple[Path, ...] = option((), "files whose lines start with a model or a segment that is void")
    sph2pipe: str = option("", "the sph2pipe program, if your audio is shorten-compressed")


def require(options: Any, *names: str) -> None:
    if lost := [flag(name) for name in names if not getattr(options, name)]:
        raise UserError(f"this recipe needs {', '.join(lost)}; see its README.md, or --help")


class NistCorpus:
    """The files below --corpus. Sites keep different trees, so they are found by name."""

    def __init__(self, options: NistOptions) -> None:
        self.options, self.void = options, read_errata(options.errata)
        self._lists: list[Path] = []
        self.audio: dict[str, Path] = {}
        for path in (
            p for root in options.corpus for p in files_below(root.absolute(), (".sph", ".trn", ".ndx", ".key"))
        ):
            if path.suffix.lower() == ".sph":
                self.audio.setdefault(path.stem.lower(), path)
            else:
                self._lists.append(path)

    def lists(self, pattern: str) -> list[Path]:
        """The lists whose path ends like `pattern`."""
        return [path for path in self._lists if fnmatch.fnmatch(str(path).lower(), f"*/{pattern.lower()}")]

    def one_list(self, pattern: str, option_name: str) -> Path:
        found = self.lists(pattern)
        if len(found) != 1:
            raise UserError(f"--corpus holds {len(found)} files like {pattern}; name the right one with {option_name}")
        return found[0]

    def fingerprint(self, *keys: Path | None) -> str:
        extra = [path for folder in self.options.extra_data for path in sorted(folder.glob("*"))]
        files = [*self._lists, self.options.speaker_list, *self.options.errata, *extra, *keys]
        return digest([self.audio, [signature(path) for path in files if path]])

    def _audio_tables(self, sides: Iterable[Side]) -> Tables:
        tables: Tables = {"wav.scp": {}, "reco2file_and_channel": {}}
        for side in sides:
            entry = str(self.audio[side.name])
            if self.options.sph2pipe:
                entry = f"{self.options.sph2pipe} -f wav -p -c {1 + 'ab'.index(side.letter)} {shlex.quote(entry)} |"
            tables["wav.scp"][side.utterance] = entry
            tables["reco2file_and_channel"][side.utterance] = f"{side.name} {side.letter.upper()}"
        return tables

    def write_evaluations(self, folder: Path, evaluations: Mapping[str, Evaluation]) -> tuple[list[str], Tables]:
        """One directory for sets that share their audio. Returns their lines of sets.conf, and the tables."""
        speakers: dict[Side, str] = {}
        genders, lines = {}, []
        folder.mkdir(exist_ok=True)
        for name, found in evaluations.items():
            trials = [t for t in found.trials if t[0] not in self.void and t[1].name not in self.void]
            models = {model: found.models[model] for model, *_ in trials}
            targets, left_out = sum(t[2] for t in trials), found.dropped + len(found.trials) - len(trials)
            say(f"{name}: {len(models)} models, {len(trials)} trials, {targets} targets; {left_out} void ones left out")
            if not trials:
                raise UserError(f"{name}: the keys hold no trials of this condition; see the recipe's README.md")
            for model, (sides, speaker, gender, _) in models.items():
                speaker = f"model-{model}" if speaker == UNKNOWN else speaker
                genders[speaker] = gender
                speakers |= dict.fromkeys(sides, speaker)
            for model, side, *_ in trials:
                speaker = speakers.setdefault(side, found.speakers.get(side, side.utterance))
                genders.setdefault(speaker, models[model].gender)
            write_trials(folder / f"trials_{name}", ((m, side.utterance, y, *flags) for m, side, y, flags in trials))
            enrolments = {model: " ".join(side.utterance for side in models[model].sides) for model in models}
            write_table(folder / f"model2utt_{name}", enrolments)
            parts = (
                f"dir={folder.name}",
                f"trials={folder.name}/trials_{name}",
                f"model2utt={folder.name}/model2utt_{name}",
            )
            lines += [f"--{name}.{part}" for part in (*parts, f"conditions={','.join(found.conditions)}")]
        if lost := sorted({f"{side.name}.sph" for side in speakers if side.name not in self.audio}):
            raise UserError(f"{folder.name}: {len(lost)} files of the trials are not below --corpus: {first_few(lost)}")
        tables = self._audio_tables(speakers) | {"spk2gender": genders}
        tables["utt2spk"] = {side.utterance: speaker for side, speaker in speakers.items()}
        write_data_dir(folder, tables)
        return lines, tables

    def write_background(self, folder: Path, corpora: Sequence[str], tested: Sequence[Tables]) -> None:
        """The listed sides of `corpora` and the extra directories, without anyone who is in `tested`."""
        listed = read_speaker_list(self.options.speaker_list, corpora) if self.options.speaker_list else {}
        present = {side: who for side, who in listed.items() if side.name in self.audio}
        say(f"train: {len(present)} of the {len(listed)} listed sides of {', '.join(corpora)} are below --corpus")
        own = self._audio_tables(present) | {"spk2gender": dict(present.values())}
        own["utt2spk"] = {side.utterance: speaker for side, (speaker, _) in present.items()}
        parts = [own] * bool(present) + [read_tables(path) for path in self.options.extra_data]
        if not parts:
            raise UserError("there is no background; give --speaker-list with its audio, or --extra-data")
        tables = combined([{n: t for n, t in part.items() if n not in ("feats.scp", "vad.scp")} for part in parts])[0]
        if not {"utt2spk", "wav.scp"} <= tables.keys():
            raise UserError("each directory of --extra-data needs utt2spk and wav.scp")
        taken = {name for other in tested for pair in other["utt2spk"].items() for name in pair}
        speaker = tables["utt2spk"]
        keep = [utt for utt in utterances(tables)[0] if utt not in taken and speaker[utt] not in taken]
        kept = {speaker[utterance] for utterance in keep}
        removed = len(set(speaker.values()) - kept)
        say(f"train: {len(keep)} utterances of {len(kept)} speakers; {removed} speakers of the trials were removed")
        if not keep:
            raise UserError("every background speaker is also in the trials; give --extra-data")
        write_data_dir(folder, restricted(tables, keep))
