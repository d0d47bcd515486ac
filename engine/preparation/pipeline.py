"""A folder of motion files and a captions table to a dataset."""

import math
from collections import Counter, defaultdict
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from random import Random

from iam_cli.engine.body.population import SEEN, population
from iam_cli.engine.conditioning.text import MINILM
from iam_cli.engine.data.dataset import MOTION_FILE, SPLITS, Dataset, Span, Take, save_dataset
from iam_cli.engine.data.embeddings import embeddings_for
from iam_cli.engine.errors import IamError
from iam_cli.engine.files import check_writable
from iam_cli.engine.formats.table import read_table
from iam_cli.engine.preparation.captions import Label, reword, verbs_in
from iam_cli.engine.preparation.identities import describe
from iam_cli.engine.preparation.mixes import mixes
from iam_cli.engine.preparation.pool import Pool
from iam_cli.engine.preparation.takes import SHORTEST, prepare_file
from iam_cli.engine.progress import Progress, silent

_SPLIT_NAMES = {name: name for name in SPLITS} | {"training": "train", "valid": "val", "validation": "val"}
_BODIES_A_SPAN, _FEWEST_BODIES = 3, 300


def read_captions(table: Path) -> dict[str, list[Span]]:
    """The spans of each file. Those that a prop holds up are left out: the model's floor is flat."""
    files: dict[str, dict[tuple[float, float], Span]] = defaultdict(dict)
    for row in read_table(table, ["file", "caption"]):
        cells, end = row.cells, row.number("end")
        times = (row.number("start") or 0.0, math.inf if end is None else end)
        if times[0] < 0 or times[1] - times[0] < SHORTEST:
            raise IamError(f"{row.where}: a span starts at 0 s or later and lasts at least {SHORTEST} s.")
        if (split := _SPLIT_NAMES.get(cells.get("split", "train").lower())) is None:
            raise IamError(f"{row.where}: the split {cells['split']!r} is not one of {', '.join(SPLITS)}.")
        if cells.get("support", "").lower() != "prop":
            span = Span(0, *times, [], [], cells.get("action", "").lower(), split, cells.get("performer", ""))
            files[row.text("file").replace("\\", "/")].setdefault(times, span).captions.append(row.text("caption"))
    return {name: list(spans.values()) for name, spans in sorted(files.items())}


def _captioned(labels: list[Label]) -> list[Span]:
    """Each span gets wordings in proportion to how often it is drawn. Repeats stay: plain wordings are common."""
    sizes, rng, spans = Counter(label.span.action for label in labels), Random(0), []
    verbs, most = (
        verbs_in(caption for label in labels for caption in label.span.captions),
        min(30 + len(labels) / 40, 105),
    )
    for label in labels:
        span = label.span
        count = math.ceil(most * sizes[span.action] ** -0.6 * min(span.weight, 6))
        extra = [reword(rng.choice(span.captions), verbs, rng) for _ in range(min(count + 5, 40)) if span.captions]
        extra += [label.write(rng) for _ in range(count if span.captions else 2 * count + 2) if label.wording]
        spans.append(replace(span, extra_captions=sorted(filter(None, extra))) if span.split == "train" else span)
    return spans


def complete(takes: list[Take], labels: list[Label]) -> Dataset:
    pool = Pool()
    for label in labels:
        if label.span.derived and label.wording:
            pool.add(takes[label.span.take], replace(label, span=replace(label.span, captions=[])))
    for piece in mixes(pool):
        labels.append(replace(piece.label, span=replace(piece.label.span, take=len(takes))))
        takes.append(Take.of(f"{piece.label.wording} (mixed)", piece.clip))
    rng, people = Random(0), population(min(max(_FEWEST_BODIES, _BODIES_A_SPAN * len(labels)), SEEN))
    identities = [[describe(person, rng) for _ in range(3 if person.ordinary else 7)] for person in people]
    return Dataset(takes, _captioned(labels), identities)


def prepare(
    source: Path,
    files: dict[str, list[Span]],
    straighten: bool,
    warn: Callable[[str], None],
    progress: Progress = silent,
) -> Dataset:
    """A file that cannot be used is reported through `warn` and skipped."""
    if not source.is_dir():
        raise IamError(f"{source} is not a folder of motion files.")
    takes: list[Take] = []
    labels: list[Label] = []
    for done, (name, spans) in enumerate(files.items(), 1):
        try:
            own_takes, own_labels = prepare_file(source / name, name, spans, straighten)
        except IamError as error:
            warn(f"Skipped: {error}")
        else:
            labels += [
                replace(label, span=replace(label.span, take=label.span.take + len(takes))) for label in own_labels
            ]
            takes += own_takes
        progress("Reading motion", done, len(files))
    if not labels:
        raise IamError(f"None of the files that the captions name could be read from {source}.")
    return complete(takes, labels)


def prepare_folder(
    source: Path, table: Path, out: Path, straighten: bool, warn: Callable[[str], None], progress: Progress
) -> Dataset:
    """Write the dataset, and the default text encoder's embeddings beside it."""
    files = read_captions(table)
    check_writable(out / MOTION_FILE)
    dataset = prepare(source, files, straighten, warn, progress)
    save_dataset(out, dataset)
    embeddings_for(out, dataset, MINILM, progress)
    return dataset
