"""What the subcommands of `vcsvm` do with a trained system."""

import os
import re
import warnings
from argparse import Namespace
from pathlib import Path

from vcsvm.data.datadir import DataDir
from vcsvm.errors import Problems, UserError, first_few
from vcsvm.trained.speakers import Speakers
from vcsvm.trained.system import System

_OTHERS = 20  # How many speakers of the store a new speaker is compared with.


def export(options: Namespace) -> None:
    from vcsvm.trained.export import export

    lines = export(options.exp, options.system, options.of_system, options.method, options.as_is, options.exact)
    print(*lines, sep="\n")


def _data_dir(system: System, path: Path, scp: Path | None = None) -> DataDir:
    """Features of the right width can still come from another front end, so they must be asked for."""
    path = Path(os.path.abspath(path))
    data = DataDir(path, os.getcwd(), scps=[scp] if scp else ())
    if scp or not system.takes_audio or "feats" not in data.scps:
        return data
    if "audio" not in data.scps:
        raise UserError(
            f"{path}: has only features, but this system takes audio; if they are its own MFCCs, give --scp"
        )
    return DataDir(path, data.root, scps=data.scps["audio"])


def _check_output(out: Path, files: list[Path | None], folders: list[Path]) -> None:
    """Among the inputs, only a file of scores may be written again."""
    if out.exists():
        is_inside = any(out.resolve().is_relative_to(folder.resolve()) for folder in folders)
        with out.open("rb") as stream:
            is_table = is_inside and not re.fullmatch(rb"\S+ \S+ -?[0-9]+\.[0-9e+-]+\n", stream.readline(4096))
        if is_table or any(file and file.exists() and out.samefile(file) for file in files):
            raise UserError(f"{out} is one of the inputs; name a new file as the output")


def score(options: Namespace) -> None:
    from vcsvm.data.trial_set import TrialSet
    from vcsvm.io.trials import write_scores
    from vcsvm.trained.scoring import score_list

    system, out = System.load(options.system), options.out
    data = _data_dir(system, options.data, options.scp)
    beside = data.path.with_name(f"{data.name}_enroll")
    enroll = options.enroll or (beside if os.path.lexists(beside) else None)
    trial_set = TrialSet.in_directory(
        data,
        trials_file=options.trials,
        enroll_dir=enroll and _data_dir(system, enroll, options.scp and enroll / options.scp.name),
        model2utt_file=options.model2utt,
        columns=options.columns.split(",") if options.columns else [],
        columns_option="--columns",
        needs_both_classes=False,
    )
    _check_output(
        out, [options.trials, options.model2utt, options.scp], [options.system, data.path, enroll or data.path]
    )
    out.parent.mkdir(parents=True, exist_ok=True)
    llrs, unscored, refused = score_list(system, trial_set, options.nj)
    refusals = []
    for cause in sorted(set(refused.values())):
        names = sorted(name for name, its_cause in refused.items() if its_cause == cause)
        refusals.append(f"refused {len(names):,} utterances, each of which {cause}: {first_few(names)}")
    if refused and unscored == len(llrs):
        raise UserError(*refusals, "no trial is left to score")
    for refusal in refusals:
        warnings.warn(refusal, stacklevel=1)
    write_scores(out, trial_set.trials, llrs)
    lack = "no speech or a refused utterance" if refused else "no speech"
    rejected = f"; {unscored:,} have {lack} on one side, and are rejected" if unscored else ""
    print("; ".join([f"{options.out}: {len(llrs):,} trials{rejected}", *trial_set.trials.notes]))


def _opened(options: Namespace) -> tuple[System, Speakers]:
    system, speakers = System.load(options.system), Speakers(options.speakers)
    speakers.check(system.identity)
    return system, speakers


def enrol(options: Namespace) -> None:
    system, speakers = _opened(options)
    was_known = options.name in speakers
    speaker = system.enrol(options.files, channel=options.channel)
    if options.replace:
        speakers[options.name] = speaker
    else:
        speakers.add(options.name, speaker)
    others = speakers.some(_OTHERS, but=options.name)
    matches = system.identify(others, options.files[0], channel=options.channel) if others else []
    if matches:
        warnings.warn(
            f"{options.files[0]} is also accepted as {first_few(name for name, _ in matches)}. If those are other "
            "people, this system cannot tell them apart; train one on recordings like yours",
            stacklevel=1,
        )
    count = int(speaker.sizes[0])
    anew = " anew" if was_known and options.replace else ""
    recordings = f"{count} recordings" if count > 1 else f"{count} recording"
    print(f"{options.name}: enrolled{anew} from {recordings}; {options.speakers} now holds {len(speakers)}")


def verify(options: Namespace) -> None:
    system, speakers = _opened(options)
    try:
        speaker = speakers[options.name]
    except KeyError as error:
        raise UserError(error.args[0]) from None
    llr = system.score(speaker, options.file, channel=options.channel)
    print(f"{llr:.4f} {'accept' if llr >= system.threshold else 'reject'}")


def identify(options: Namespace) -> None:
    system, speakers = _opened(options)
    problems = Problems()
    for file in options.files:
        with problems.noting():
            best = system.identify(speakers, file, channel=options.channel)[: options.top]
            lines = [f"{file}\t{name}\t{llr:.4f}" for name, llr in best]
            print("\n".join(lines) or f"{file}\tnone of them")
    problems.stop_if_any()
