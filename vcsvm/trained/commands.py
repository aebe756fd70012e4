"""What the subcommands of `vcsvm` do with a trained system."""

import os
from argparse import Namespace
from pathlib import Path

from vcsvm.errors import Problems, UserError
from vcsvm.trained.speakers import Speakers
from vcsvm.trained.system import System


def export(options: Namespace) -> None:
    from vcsvm.trained.export import export

    print(*export(options.exp, options.system, options.of_system, options.method), sep="\n")


def score(options: Namespace) -> None:
    from vcsvm.data.datadir import DataDir
    from vcsvm.data.trial_set import TrialSet
    from vcsvm.io.trials import write_scores
    from vcsvm.trained.scoring import score_list

    system, out = System.load(options.system), options.out.resolve()
    trial_set = TrialSet.in_directory(DataDir(Path(os.path.abspath(options.data)), os.getcwd()))
    enroll = DataDir(options.enroll, os.getcwd()) if options.enroll else trial_set.enroll_dir
    models, columns = options.model2utt or trial_set.model2utt_file, options.columns.split(",") * bool(options.columns)
    trial_set = TrialSet(trial_set.name, trial_set.data, options.trials, enroll, models, columns=columns)
    trial_set.needs_both_classes = False
    inputs = [options.trials, models, options.system, options.data, enroll and enroll.path]
    if out.is_dir() or (out.exists() and any(path and path.resolve() in (out, out.parent) for path in inputs)):
        raise UserError(f"{options.out} is a folder or one of the inputs; name a new file as the output")
    out.parent.mkdir(parents=True, exist_ok=True)
    llrs, silent = score_list(system, trial_set, options.nj)
    write_scores(out, trial_set.trials, llrs)
    rejected = f"; {silent:,} have no speech on one side, and are rejected" * bool(silent)
    print("; ".join([f"{options.out}: {len(llrs):,} trials{rejected}", *trial_set.trials.notes]))


def _opened(options: Namespace) -> tuple[System, Speakers]:
    system, speakers = System.load(options.system), Speakers(options.speakers)
    speakers.check(system.identity)
    return system, speakers


def enrol(options: Namespace) -> None:
    system, speakers = _opened(options)
    was_known, speaker = options.name in speakers, system.enrol(options.files, channel=options.channel)
    (speakers.__setitem__ if options.replace else speakers.add)(options.name, speaker)
    count, anew = int(speaker.sizes[0]), " anew" * (was_known and options.replace)
    recordings = f"{count} recording{'s' * (count > 1)}"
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
    (system, speakers), problems = _opened(options), Problems()
    for file in options.files:
        with problems.noting():
            best = system.identify(speakers, file, channel=options.channel)[: options.top]
            print(*[f"{file}\t{name}\t{llr:.4f}" for name, llr in best] or [f"{file}\tnone of them"], sep="\n")
    problems.stop_if_any()
