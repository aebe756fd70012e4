"""Open every file that an scp names, and find what would stop a long job later."""

import shlex
from collections import Counter
from statistics import median_low

import numpy as np

from vcsvm.conf.schema import Mfcc
from vcsvm.data.channels import channel_with_the_voice, named_channel
from vcsvm.data.datadir import DataDir, Input
from vcsvm.errors import Problems, UserError, first_few
from vcsvm.io.ark import ArkReader, as_vector
from vcsvm.io.audio import AudioInfo, audio_info, check_rate, check_segment, decode_blocks
from vcsvm.io.pipes import is_pipe


def _program(command: str) -> str:
    try:
        return shlex.split(command)[0]
    except ValueError, IndexError:
        return command


def scan_audio(audio: Input, options: Mfcc, problems: Problems) -> float | None:
    """Returns the seconds of audio, or None if commands hide it. Of the commands, one for each program is run."""
    faults, seconds, tried = [], 0.0, set()
    known: dict[str, AudioInfo | None] = {}
    for utterance, cut in audio.entries.items():
        try:
            if cut.audio not in known:
                known[cut.audio] = None
                if is_pipe(cut.audio):
                    if _program(cut.audio) in tried:
                        seconds = np.nan
                        continue
                    tried.add(_program(cut.audio))
                info = audio_info(cut.audio, audio.root)
                check_rate(
                    cut.audio, info.rate, options.sample_frequency, options.allow_downsample, options.allow_upsample
                )
                if named_channel(cut.audio, info.channels, cut.side, options.channel) is None:
                    blocks = (block for block, _ in decode_blocks(cut.audio, audio.root))
                    channel_with_the_voice(cut.audio, blocks, info.rate)
                known[cut.audio] = info
            if recording := known[cut.audio]:
                check_segment(cut.start, cut.end, recording.seconds)
                end = recording.seconds if cut.end < 0 else cut.end
                seconds += end - cut.start
        except UserError as error:
            faults.append(f"{audio.scp}: {utterance}: {error}")
    problems.add_some(faults, audio.scp)
    return None if faults or np.isnan(seconds) else seconds


def usual_rate(data: DataDir) -> float:
    """The sample rate of most of its audio, by a sample of the files. Of commands, which are slow, fewer are tried."""
    audio = data.input("audio")
    if audio is None:
        raise UserError(f"{data.path}: has no wav.scp, but the system neural needs audio")
    entries = sorted({cut.audio for cut in audio.entries.values()})
    tried = 5 if is_pipe(entries[0]) else 50
    return median_low(audio_info(entry, data.root).rate for entry in entries[:: 1 + len(entries) // tried])


def scan_arks(table: Input, problems: Problems) -> dict[str, tuple[int, ...]]:
    """Return the shape of each entry that has no fault. All values are read, so NaN is found here too."""
    faults, shapes = [], {}
    with ArkReader(table.root) as reader:
        for key, entry in table.entries.items():
            try:
                values = reader.read(key, entry)
                if table.kind == "feats" and values.ndim != 2 and values.size:
                    raise UserError(f"{key}: is a vector, but features are matrices; call the file vector.scp")
                if table.kind == "vad" and not np.isin(values, (0, 1)).all():
                    raise UserError(f"{key}: holds values other than 0 and 1")
                table.values[key] = hash(values.tobytes()) if values.size and values.min() < values.max() else None
                shapes[key] = as_vector(key, values).shape if table.kind == "vectors" else values.shape
            except UserError as error:
                faults.append(f"{table.scp}: {error}")
    problems.add_some(faults, table.scp)
    return shapes


def _dimension(table: Input, shapes: dict[str, tuple[int, ...]], problems: Problems) -> int | None:
    widths = {key: shape[-1] for key, shape in shapes.items() if 0 not in shape}
    if not widths:
        return None
    usual = Counter(widths.values()).most_common(1)[0][0]
    if odd := [f"{key} ({width})" for key, width in widths.items() if width != usual]:
        problems.add(f"{table.scp}: most entries have dimension {usual}, but {len(odd)} do not: {first_few(odd)}")
    return usual


def scan(data: DataDir, table: Input, options: Mfcc, problems: Problems) -> tuple[int | None, int | None]:
    """The dimension and the number of frames of one input, where those can be known."""
    if table.kind == "audio":
        seconds = scan_audio(table, options, problems)
        return options.num_ceps, None if seconds is None else int(1000 * seconds / options.frame_shift)
    shapes = scan_arks(table, problems)
    dimension = _dimension(table, shapes, problems)
    if table.kind == "vectors":
        return dimension, None
    if data.vad:
        lengths = {key: int(np.prod(shape)) for key, shape in scan_arks(data.vad, problems).items()}
        both = [(key, shapes[key][0], length) for key, length in lengths.items() if key in shapes]
        if odd := [f"{key} ({length} for {frames} frames)" for key, frames, length in both if frames != length]:
            problems.add(
                f"{data.vad.scp}: {len(odd)} entries differ in length from {table.scp.name}: {first_few(odd)}; "
                "compute it again, or remove it to use vad.conf"
            )
    if len(shapes) != len(table.entries):
        return dimension, None
    return dimension, sum(shape[0] for shape in shapes.values())
