"""speakers.tsv and errors.tsv, and what the page shows of them."""

import io
import os
from base64 import b64encode
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any
from urllib.parse import quote

import soundfile

from vcsvm.data.material import openings
from vcsvm.dirs.heard import Heard
from vcsvm.errors import UserError
from vcsvm.report.errors import Errors
from vcsvm.report.formats import Table, number, spreadsheet_text
from vcsvm.report.page import write_tsv

LISTED_TRIALS = 5  # Of each kind, on the page.
_LISTED_SPEAKERS = 5  # Of each set.
_EMBEDDED_SECONDS = 20
_TRIAL_COLUMNS = "error model test score threshold llr model_speaker test_speaker model_session test_session enrolment"


def _names(errors: Errors) -> dict[str, str]:
    return {"system": errors.row.key.system, "method": errors.row.key.point.method, "set": errors.trial_set.name}


def _write(path: Path, rows: list[dict[str, Any]], columns: Sequence[str]) -> None:
    import pandas as pd  # Slow to load, and figures do without.

    cells = [{key: spreadsheet_text(v) if isinstance(v, str) else v for key, v in row.items()} for row in rows]
    write_tsv(path, pd.DataFrame(cells, columns=["system", "method", "set", *columns]))


def write_error_tables(all_errors: Sequence[Errors], folder: Path) -> None:
    speakers = [_names(errors) | row for errors in all_errors for row in errors.speakers]
    _write(folder / "speakers.tsv", speakers, list(all_errors[0].speakers[0]))
    trials = []
    for errors in all_errors:
        for trial in errors.worst:
            sides = zip(("enrolment", "test"), errors.heard, strict=True)
            files = {f"{side}_audio": heard.file(trial[side]) if heard else "" for side, heard in sides}
            trials.append(_names(errors) | trial | files)
    _write(folder / "errors.tsv", trials, [*_TRIAL_COLUMNS.split(), "enrolment_audio", "test_audio"])


def speaker_table(all_errors: Sequence[Errors]) -> Table:
    rows = []
    for errors in all_errors:
        for row in errors.speakers[:_LISTED_SPEAKERS]:
            if row["misses"] or row["false_alarms"]:
                counts = (
                    f"{row['misses']:,} of {row['n_target']:,}",
                    f"{row['false_alarms']:,} of {row['n_nontarget']:,}",
                )
                rows.append([errors.trial_set.name, row["speaker"], *counts])
    key = all_errors[0].row.key
    caption = (
        f"The errors of {key.system} {key.label}, at the threshold of each set's EER, by the speaker of the model. "
        "The worst speaker of a set comes first. speakers.tsv has all speakers."
    )
    return Table("worst_speakers", "Worst speakers", caption, ["set", "speaker", "misses", "false alarms"], rows, 2)


def _embedded(heard: Heard, utterance: str) -> str:
    """The start of its audio as a data URL; empty if that cannot be read."""
    if cut := heard.cut(utterance):
        with suppress(UserError):
            ((_, samples),) = openings({utterance: cut}, heard.audio.root, heard.reading, _EMBEDDED_SECONDS)
            encoded = io.BytesIO()
            soundfile.write(encoded, samples.clip(-1, 1), round(heard.reading.sample_frequency), format="WAV")
            return f"data:audio/wav;base64,{b64encode(encoded.getvalue()).decode()}"
    return ""


def _link(heard: Heard, utterance: str, report: Path) -> str:
    """The URL of its audio file, from the report's folder. A segment starts and ends by a media fragment."""
    file, cut = heard.file(utterance), heard.cut(utterance)
    if not file or not cut:
        return ""
    url = "./" + quote(os.fsencode(os.path.relpath(os.path.realpath(file), report.resolve())))
    if cut.end >= 0:
        return f"{url}#t={cut.start},{cut.end}"
    return f"{url}#t={cut.start}" if cut.start else url


def worst_trials(errors: Errors) -> dict[str, Any]:
    """For the page: the worst trials of one set, with a way to listen to both sides."""
    results, trials = errors.results, []
    for trial in errors.examples(LISTED_TRIALS):
        sides = []
        for side, speaker, heard in zip(("enrolment", "test"), ("model", "test"), errors.heard, strict=True):
            utterance = trial[side]
            link = _link(heard, utterance, results.path) if heard else ""
            audio = _embedded(heard, utterance) if heard and results.options.embed_audio else ""
            sides.append({"name": utterance, "speaker": trial[f"{speaker}_speaker"], "link": link, "audio": audio})
        trials.append({"error": trial["error"], "llr": number(trial["llr"]), "sides": sides})
    return {"set": errors.trial_set.name, "trials": trials}
