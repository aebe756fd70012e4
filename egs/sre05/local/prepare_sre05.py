"""Stage 0 of Campbell's experiment: SRE05 8conv4w-1conv4w, with SRE04 as background."""

from dataclasses import dataclass
from pathlib import Path

from nist_data import NistCorpus, NistOptions, require
from nist_lists import read_sre05, rows

from vcsvm.conf.options import as_text, option
from vcsvm.errors import UserError
from vcsvm.io.files import write_lines, write_text
from vcsvm.recipes import DESCRIPTION, Target, writing_data


@dataclass(frozen=True)
class Options(NistOptions):
    """Where SRE04 and SRE05 are (stage 0 of egs/sre05)."""

    key: Path | None = option(None, "sre05-key-v7b.txt, from OpenSLR 10")
    index: Path | None = option(None, "8conv4w-1conv4w-v2.ndx of SRE05, if --corpus holds none or several")
    enrolment_lists: tuple[Path, ...] = option((), "male/8conv4w.trn and female/8conv4w.trn of SRE05, likewise")
    handheld: Path | None = option(None, "the handheld test segments, as NAME or NAME_a, in place of the key's word")


def _enrolment_lists(corpus: NistCorpus, index: Path) -> tuple[Path, ...]:
    """SRE06 has lists of the same names, with other models."""
    models = {row[1].lower() for row in rows(index)}
    candidates = corpus.lists("*male/8conv4w.trn")
    if lists := tuple(path for path in candidates if any(row[1].lower() in models for row in rows(path))):
        return lists
    raise UserError("--corpus holds no male/8conv4w.trn with the models of the index; give --enrolment-lists")


def prepare(target: Target, options: Options) -> None:
    require(options, "corpus", "key")
    assert options.key is not None
    corpus = NistCorpus(options)
    name = "8conv4w-1conv4w-v2.ndx" if corpus.lists("8conv4w-1conv4w-v2.ndx") else "8conv4w-1conv4w.ndx"
    index = options.index or corpus.one_list(name, "--index")
    lists = options.enrolment_lists or _enrolment_lists(corpus, index)
    if odd := [path for path in lists if path.parent.name.lower() not in ("male", "female")]:
        raise UserError(f"{odd[0]} must lie in a folder called male or female")
    files = corpus.fingerprint(options.key, options.handheld, index, *lists)
    with writing_data(target, 2, as_text(options), files) as folder:
        if folder:
            handheld = {row[1].lower() for row in rows(options.handheld)} if options.handheld else None
            evaluation = read_sre05(lists, index, options.key, corpus.errata, handheld)
            lines, tested = corpus.write_evaluations(folder / "sre05", {"sre05": evaluation})
            corpus.write_background(folder / "train", ["sre2004"], tested)
            note = "--sre05.note=Campbell's English handheld condition has 16,078 trials, 1,672 of them targets."
            write_lines(folder / "sets.conf", ["--dev=sre05", "--eval=", *lines, note])
            write_text(folder / DESCRIPTION, "NIST SRE 2005, 8conv4w-1conv4w.\n")
