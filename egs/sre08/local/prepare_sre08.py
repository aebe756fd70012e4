"""Stage 0 of Karam's experiments: SRE06 for tuning and SRE08 for evaluation, with SRE04 and SRE05 as background."""

from dataclasses import dataclass
from pathlib import Path

from nist_data import NistCorpus, NistOptions, require
from nist_lists import Evaluation, has_trials, read_sre06, read_sre08

from vcsvm.conf.options import as_text, option
from vcsvm.io.files import write_lines, write_text
from vcsvm.progress import say
from vcsvm.recipes import DESCRIPTION, Target, writing_data

# EER in percent for 1, 3 and 8 enrolment conversations, from section 2 of Karam and Campbell (2009).
PAPER_EER = {1: 5.0, 3: 2.9, 8: 2.6}


@dataclass(frozen=True)
class Options(NistOptions):
    """Where SRE04, 05, 06 and 08 are (stage 0 of egs/sre08)."""

    sre06_model_key: Path | None = option(None, "sre06_model_key*.txt")
    sre06_test_key: Path | None = option(None, "sre06_test_seg_key*.txt; the short one needs SRE06's indexes")
    sre06_indexes: tuple[Path, ...] = option((), "1conv4w-1conv4w.ndx and its like, if --corpus holds none or several")
    sre08_model_key: Path | None = option(None, "NIST_SRE08_short2.model.key, if --corpus holds none or several")
    sre08_trial_key: Path | None = option(None, "NIST_SRE08_short2-short3.trial.key, likewise")


def _sre06(corpus: NistCorpus, options: Options, model_key: Path, test_key: Path) -> dict[str, Evaluation]:
    """The conditions with 1, 3 and 8 conversations; with the short test key, those that have an index."""
    sets = {}
    for n in PAPER_EER:
        name, index = f"{n}conv4w-1conv4w.ndx", None
        if not has_trials(test_key):
            index = next((path for path in options.sre06_indexes if path.name.lower() == name), None)
            if not index and n > 1 and (options.sre06_indexes or not corpus.lists(name)):
                say(f"sre06_{n}conv is left out: the short test key needs the index {name}")
                continue
            index = index or corpus.one_list(name, "--sre06-indexes")
        evaluation = read_sre06(model_key, test_key, f"{n}conv4w", corpus.errata, index)
        sets[f"sre06_{n}conv"] = evaluation
        if index and (unkeyed := sum(side not in evaluation.speakers for _, side, *_ in evaluation.trials)):
            say(f"sre06_{n}conv: {unkeyed} trials count as non-targets, as the key gives their test to no speaker")
    return sets


def prepare(target: Target, options: Options) -> None:
    require(options, "corpus", "sre06_model_key", "sre06_test_key")
    assert options.sre06_model_key is not None and options.sre06_test_key is not None
    corpus = NistCorpus(options)
    sre06_keys = options.sre06_model_key, options.sre06_test_key
    sre08_keys = (
        options.sre08_model_key or corpus.one_list("NIST_SRE08_short2.model.key", "--sre08-model-key"),
        options.sre08_trial_key or corpus.one_list("NIST_SRE08_short2-short3.trial.key", "--sre08-trial-key"),
    )
    with writing_data(
        target, 2, as_text(options), corpus.fingerprint(*sre06_keys, *sre08_keys, *options.sre06_indexes)
    ) as folder:
        if folder:
            sized = _sre06(corpus, options, *sre06_keys)
            lines, sre06 = corpus.write_evaluations(folder / "sre06", {"sre06": sized["sre06_1conv"], **sized})
            more, sre08 = corpus.write_evaluations(folder / "sre08", {"sre08": read_sre08(*sre08_keys, corpus.errata)})
            corpus.write_background(folder / "train", ["sre2004", "sre2005"], sre06 | sre08)
            notes = [
                f"--sre06_{n}conv.note=the paper's GSV system: {eer}"
                for n, eer in PAPER_EER.items()
                if f"sre06_{n}conv" in sized
            ]
            write_lines(folder / "sets.conf", ["--dev=sre06", f"--eval=sre08,{','.join(sized)}", *lines, *more, *notes])
            write_text(folder / DESCRIPTION, "NIST SRE 2006 core (tuning) and SRE 2008 short2-short3 (evaluation).\n")
