"""Speaker-disjoint sets and cross-session trials, from labelled utterances."""

from collections import defaultdict
from collections.abc import Mapping, Sequence

from vcsvm.arrays import components, encode, seed_of, seeded
from vcsvm.data.tables import Tables, recording_of


def shuffled[T](items: Sequence[T], seed: int) -> list[T]:
    """An order in which each item's place depends on nothing but itself and the seed."""
    return sorted(items, key=lambda item: seed_of("split", seed, item))


def merged(labels: Mapping[str, str], utt2uniq: Mapping[str, str]) -> dict[str, str]:
    """Return each utterance's label, after merging the labels that copies of one recording have.

    The merged label is that of the original recording, if it is among `labels`.
    """
    if not utt2uniq:
        return dict(labels)
    # The originals come first, so that they name their groups.
    order = sorted(labels, key=lambda utterance: (utt2uniq.get(utterance, utterance) != utterance, utterance))
    # In a graph, each utterance links its label to its original. The tuple keeps a label apart from an equal id.
    label_nodes = [(labels[utterance],) for utterance in order]
    original_nodes = [utt2uniq.get(utterance, utterance) for utterance in order]
    links = encode([*label_nodes, *original_nodes]).reshape(2, -1)
    groups = components(links.size, links)[links[0]].tolist()
    names: dict[int, str] = {}
    return {u: names.setdefault(group, labels[u]) for u, group in zip(order, groups, strict=True)}


def session_in_id(utterance: str) -> str:
    """All but the end of an id like speaker/session/file. Empty for other ids."""
    return utterance.rpartition("/")[0] if utterance.count("/") >= 2 else ""


def sessions_of(tables: Tables, utterances: Sequence[str]) -> dict[str, str]:
    """Return each utterance's session: from utt2session, else its recording in segments, else from its id."""
    named = tables.get("utt2session", {})
    paths = {} if "segments" in tables else {u: session_in_id(u) for u in utterances}
    sessions = {utt: named.get(utt) or paths.get(utt) or recording_of(tables, utt) for utt in utterances}
    return merged(sessions, tables.get("utt2uniq", {}))


def with_two_sessions(utt2spk: Mapping[str, str], sessions: Mapping[str, str]) -> list[str]:
    """The speakers who can give a cross-session target trial."""
    seen = defaultdict(set)
    for utterance, speaker in utt2spk.items():
        seen[speaker].add(sessions[utterance])
    return sorted(speaker for speaker, speaker_sessions in seen.items() if len(speaker_sessions) > 1)


def cross_session_trials(
    utt2spk: Mapping[str, str],
    sessions: Mapping[str, str],
    genders: Mapping[str, str],
    models_per_speaker: int,
    trials_per_model: int,
    seed: int,
) -> list[tuple[str, str, bool]]:
    """Single-utterance models, each against at most `trials_per_model` tests of each class.

    No trial joins two utterances of one session, or two speakers who are known to differ in sex.
    """
    by_speaker, by_sex = defaultdict(list), defaultdict(list)
    for utterance in shuffled(list(utt2spk), seed):
        by_speaker[utt2spk[utterance]].append(utterance)
        by_sex[genders.get(utt2spk[utterance])].append(utterance)
    trials = []
    for speaker, utterances in by_speaker.items():
        models = list({sessions[utterance]: utterance for utterance in utterances}.values())[:models_per_speaker]
        pool = by_sex[genders.get(speaker)]
        for model in models:
            count = min(len(pool), trials_per_model + len(utterances))  # Some may be of the model's speaker.
            drawn = seeded("trials", seed, model).choice(len(pool), count, replace=False)
            others = [pool[n] for n in drawn if utt2spk[pool[n]] != speaker]
            for tests, target in ((utterances, True), (others, False)):
                # A pair of two models is tried one way only.
                tests = [t for t in tests if sessions[t] != sessions[model] and not (t in models and t < model)]
                trials += [(model, test, target) for test in tests[:trials_per_model]]
    return sorted(trials)
