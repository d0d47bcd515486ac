"""A few source files to one shard of takes and labels. Shards are the unit of parallel work and of resuming."""

import hashlib
import re
import zlib
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from functools import cache
from importlib.metadata import version
from pathlib import Path
from random import Random
from typing import Any

from PIL import Image

from iam_cli.engine.capture.footage import is_footage
from iam_cli.engine.data.dataset import Span, Take, read_entry, write_part
from iam_cli.engine.errors import IamError
from iam_cli.engine.files import atomic
from iam_cli.engine.formats.pictures import Picture
from iam_cli.engine.motion.clip import Clip
from iam_cli.engine.preparation.captions import Label
from iam_cli.engine.preparation.identities import describe_real, without_identity
from iam_cli.engine.preparation.measured import measured_labels
from iam_cli.engine.preparation.recordings import Reading, Recording, as_motion, recordings
from iam_cli.engine.preparation.sources import Source, caption_in, spans_in
from iam_cli.engine.preparation.takes import SHORTEST, cleaned, derive

_USUAL_FILES, _MOST_FILES = 40, 100
_MOST_WORDS = 70  # with their marks; the text encoder takes 128 tokens
_notes: list[str] = []  # what this process has to warn of, in the shard at hand


@cache
def _recipe() -> bytes:
    """Shards that other code or wording made are not resumed from."""
    files = sorted(path for path in Path(__file__).parent.iterdir() if path.suffix in (".py", ".toml"))
    return hashlib.sha256(version("iam-cli").encode() + b"".join(path.read_bytes() for path in files)).digest()


def shard_name(*inputs: Any) -> str:
    return f"{hashlib.sha256(_recipe() + ascii(inputs).encode()).hexdigest()[:20]}.safetensors"


def _text_file(root: Path, source: Source) -> Path:
    beside = [root / f"{source.name}.txt", (root / source.name).with_suffix(".txt")]
    return root / source.text if source.text else next((path for path in beside if path.is_file()), beside[1])


def stamp(path: Path) -> tuple[int, int] | None:
    try:
        return (found := path.stat()).st_size, found.st_mtime_ns
    except (OSError, ValueError):
        return None


@dataclass(frozen=True)
class Job:
    root: Path
    sources: list[Source]
    reading: Reading
    path: Path


def jobs_for(root: Path, sources: Iterable[Source], reading: Reading, folder: Path) -> Iterator[Job]:
    """Where a shard ends follows from the names alone, so adding or removing a file leaves the other shards valid."""
    groups: list[list[Source]] = [[]]
    for source in sources:
        slow = is_footage(Path(source.name))
        if slow or len(groups[-1]) == _MOST_FILES or zlib.crc32(ascii(source.name).encode()) % _USUAL_FILES == 0:
            groups.append([])
        groups[-1].append(source)
        groups += [[]] * slow
    for group in filter(None, groups):
        stamps = [(stamp(root / source.name), stamp(_text_file(root, source))) for source in group]
        yield Job(
            root,
            group,
            reading,
            folder / shard_name(group, stamps, reading, reading.body_model and stamp(reading.body_model)),
        )


def keyframe_file(shard: Path, take: int) -> Path:
    return shard.with_name(f"{shard.stem}-{take}.jpg")


def read_labels(shard: Path) -> list[Label]:
    return [Label.from_json(label) for label in read_entry(shard, "labels")]


def _shortened(caption: str, path: Path) -> str:
    pieces = list(re.finditer(r"[A-Za-z]{1,12}|\S", caption))
    if len(pieces) <= _MOST_WORDS:
        return caption
    _notes.append(f"A caption of {path} is too long for the text encoder, and was cut to {_MOST_WORDS} words.")
    return caption[: pieces[_MOST_WORDS - 1].end()]


def _given(root: Path, source: Source, still: bool) -> list[Span]:
    """The table's captions, or else the text file's, or else the name's. Spans with none of these keep none."""
    spans, text, named = [], _text_file(root, source), caption_in(source.name)
    for span in source.spans:
        found = [span] if span.captions else spans_in(text, span) if text.is_file() else []
        # One frame of a kick does not show how to kick.
        spans += found or [
            replace(span, captions=[f"holds a still pose: {named}" if still else named] if named else [])
        ]
    path = root / source.name
    return [
        replace(span, captions=[without_identity(_shortened(text, path)) for text in span.captions]) for span in spans
    ]


@dataclass
class _Shard:
    takes: list[Take] = field(default_factory=list)
    labels: list[Label] = field(default_factory=list)
    keyframes: dict[int, Picture] = field(default_factory=dict)

    def put(self, labels: Iterable[Label], take: int) -> None:
        self.labels += [replace(label, span=replace(label.span, take=take)) for label in labels]

    def add(self, source: Source, recording: Recording, clip: Clip, spans: list[Span], augment: bool) -> None:
        rng, own = Random(ascii(source.name)), len(self.takes)
        sentences = list(source.identities) or (
            describe_real(clip.betas, recording.female, rng) if recording.real else []
        )
        self.takes.append(replace(Take.of(source.name, clip), identities=sentences))
        if recording.keyframe is not None:
            self.keyframes[own] = recording.keyframe
        for label in (
            one for span in spans for one in ([Label(span)] if span.captions else measured_labels(clip, span))
        ):
            for loop, labels in (
                derive(clip, label, rng) if augment and label.span.split == "train" else [(None, [label])]
            ):
                self.put(labels, own if loop is None else len(self.takes))
                self.takes += [] if loop is None else [Take.of(f"{source.name} (looped)", loop)]


def _add_file(shard: _Shard, source: Source, job: Job) -> None:
    path, used = job.root / source.name, set()
    given: list[Span] = []
    for recording in recordings(path, job.reading, _notes.append):
        still = len(recording.clip) == 1
        clip = cleaned(as_motion(recording.clip) if still else recording.clip, job.reading.straighten)
        given, last = given or _given(job.root, source, still), (len(clip) - 1) / clip.fps
        spans = [
            replace(span, start=max(span.start - recording.start, 0), end=min(span.end - recording.start, last))
            for span in given
        ]
        if kept := [number for number, span in enumerate(spans) if span.seconds >= SHORTEST - 1e-6]:
            shard.add(source, recording, clip, [spans[number] for number in kept], job.reading.augment and not still)
        used |= set(kept)
    if lost := [span for number, span in enumerate(given) if number not in used]:
        problem = f"{path} has under {SHORTEST} s of motion in its span from {lost[0].start:g} s"
        if not used:
            raise IamError(f"{problem}.")
        _notes.append(f"{problem}, which is left out.")
    elif not given:
        raise IamError(f"No part of {path} could be captured.")


def _report(path: Path) -> dict[str, list[str]] | None:
    try:
        return read_entry(path, "report")
    except IamError:
        return None


def make_shard(job: Job) -> dict[str, list[str]]:
    """Write the shard unless it is there, and give its `notes` and `skips`. What was skipped is always tried again."""
    if (report := _report(job.path)) and not report["skips"]:
        return report
    shard, skips = _Shard(), []
    _notes.clear()
    for source in job.sources:
        try:
            _add_file(shard, source, job)
        except IamError as error:
            skips.append(str(error) if source.name in str(error) else f"{job.root / source.name}: {error}")
    for take, picture in shard.keyframes.items():
        with atomic(keyframe_file(job.path, take)) as draft:
            image = Image.fromarray(picture)
            image.thumbnail((1280, 1280))
            image.save(draft, quality=92)
    report = {"notes": list(dict.fromkeys(_notes)), "skips": skips}
    write_part(job.path, shard.takes, {"labels": shard.labels, "report": report, "keyframes": list(shard.keyframes)})
    return report
