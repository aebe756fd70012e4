"""All the tables of a data directory at once, for the tools that make new directories from old."""

import os
from collections.abc import Collection, Sequence
from pathlib import Path

from vcsvm.data.datadir import SCP_NAMES, DataDir, parse_gender, parse_segment, parse_side
from vcsvm.errors import UserError, first_few
from vcsvm.io.text import one_word, read_table, word_set

Tables = dict[str, dict[str, str]]

_INPUTS = ("feats.scp", "vad.scp", *SCP_NAMES["vectors"])
_PARSERS = {
    "utt2spk": one_word,
    "segments": parse_segment,
    "spk2gender": parse_gender,
    "reco2file_and_channel": parse_side,
    "model2utt": word_set,
}


def keyed_by(name: str) -> str | None:
    """What the keys of a table are, or None for a file that is no table."""
    if name in ("spk2utt", "reco2utt") or name.endswith(("~", ".bak", ".orig", ".old")):
        return None
    if name in (*_INPUTS, "segments", "text") or name.startswith("utt2"):
        return "utterance"
    if name == "wav.scp" or name.startswith("reco2"):
        return "recording"
    if name == "cmvn.scp" or name.startswith("spk2"):
        return "speaker"
    return "model" if name in ("model2utt", "model2spk") else None


def read_tables(path: Path, forgiving: bool = False) -> Tables:
    """If `forgiving`, lines with only a key are passed over."""
    if not path.is_dir():
        raise UserError(f"{path}: no such data directory")
    tables = {}
    for file in sorted(path.iterdir()):
        if keyed_by(file.name) and file.is_file():
            bare = "skip" if forgiving else "refuse"
            if file.name == "text":
                bare = "keep"
            tables[file.name] = read_table(file, _PARSERS.get(file.name, str), allow_empty=True, bare_keys=bare)
    if "utt2spk" not in tables and (path / "spk2utt").exists():
        tables["utt2spk"] = DataDir(path, "").utt2spk
    if not any(path.glob("*.scp*")) and any(path.glob("*.ark")):
        data = DataDir(path, os.getcwd())
        inputs = {SCP_NAMES[kind][0]: data.input(kind) for kind in data.scps}
        if "feats" in data.scps:
            inputs["vad.scp"] = data.vad
        tables |= {name: dict(table.entries) for name, table in inputs.items() if table}
    if not tables.keys() & {"wav.scp", "utt2spk", *_INPUTS}:
        raise UserError(f"{path}: has no utt2spk, wav.scp, feats.scp or vector.scp")
    return tables


def recording_of(tables: Tables, utterance: str) -> str:
    return tables["segments"].get(utterance, utterance).split()[0] if "segments" in tables else utterance


def utterances(tables: Tables) -> tuple[list[str], list[str]]:
    """The utterances that are in every table that a run reads, and those that are in only some."""
    lists = [set(tables[name]) for name in ("utt2spk", "segments", *_INPUTS) if name in tables]
    if "wav.scp" in tables:
        recordings = tables["wav.scp"]
        lists.append({u for u in tables.get("segments", recordings) if recording_of(tables, u) in recordings})
    whole = set.intersection(*lists)
    return sorted(whole), sorted(set.union(*lists) - whole)


def restricted(tables: Tables, keep: Collection[str]) -> Tables:
    """Only these utterances, with their recordings, speakers and models."""
    keep = set(keep)
    speakers = {speaker for utterance, speaker in tables.get("utt2spk", {}).items() if utterance in keep}
    gone = {utterance for part in utterances(tables) for utterance in part} - keep
    # Remove only this directory's utterances from the models. A model may also have some in another directory.
    models = {m: [u for u in utts.split() if u not in gone] for m, utts in tables.get("model2utt", {}).items()}
    wanted = {"utterance": keep, "recording": {recording_of(tables, u) for u in keep}, "speaker": speakers}
    result = {}
    for name, table in tables.items():
        keys = wanted.get(keyed_by(name) or "")
        result[name] = table if keys is None else {key: value for key, value in table.items() if key in keys}
    result["model2utt"] = {model: " ".join(utts) for model, utts in models.items() if utts}
    return {name: table for name, table in result.items() if table}


def combined(parts: Sequence[Tables]) -> tuple[Tables, list[str]]:
    """The union, and the names of utterance tables that were left out because some part lacks them."""
    parts = [dict(part) for part in parts]
    for part in parts:
        if any("segments" in other for other in parts) and "segments" not in part and "wav.scp" in part:
            part["segments"] = {recording: f"{recording} 0 -1" for recording in part["wav.scp"]}
    vector_names = [[name for name in SCP_NAMES["vectors"] if name in part] for part in parts]
    if all(vector_names) and len({names[0] for names in vector_names}) > 1:
        for part, names in zip(parts, vector_names, strict=True):
            part["vector.scp"] = part.pop(names[0])
    names = sorted({name for part in parts for name in part})
    partial = [n for n in names if (keyed_by(n) == "utterance" or n == "wav.scp") and not all(n in p for p in parts)]
    result: Tables = {name: {} for name in names if name not in partial}
    for name, table in result.items():
        entries = (entry for part in parts for entry in part.get(name, {}).items())
        if clashes := [key for key, value in entries if table.setdefault(key, value) != value]:
            raise UserError(
                f"{name}: {len(clashes)} ids mean different things in two directories: {first_few(clashes)}"
            )
    if not result.keys() & {"wav.scp", *_INPUTS} and set(names) & {"wav.scp", *_INPUTS}:
        raise UserError("the directories have no kind of input in common; all need audio, or features, or vectors")
    return result, partial
