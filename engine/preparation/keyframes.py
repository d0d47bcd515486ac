"""A dataset's identity images: the key frames of its footage, and drawn portraits of its other bodies."""

from itertools import chain
from pathlib import Path

import numpy as np

from iam_cli.engine.body.population import population
from iam_cli.engine.data.dataset import load_dataset, read_entry
from iam_cli.engine.files import PORTRAITS_FILE
from iam_cli.engine.formats.pictures import read_picture
from iam_cli.engine.formats.tensors import read_tensors
from iam_cli.engine.preparation.shards import keyframe_file
from iam_cli.engine.progress import Progress


def drop_stale_portraits(folder: Path) -> None:
    """Pictures of the population hold for any dataset. Those of takes go by their numbers, which may have changed."""
    path = folder / PORTRAITS_FILE
    if path.exists() and read_tensors(path, "portraits")[1]["person"].min() < 0:
        path.unlink()


def store_portraits(folder: Path, shards: list[Path], count: int, encoder: str | None, progress: Progress) -> None:
    """Tokens of every key frame. With a `count`, also of that many of the population, and of each measured body."""
    keyframes: dict[int, Path] = {}
    first = 0
    for shard in shards:
        keyframes |= {first + take: keyframe_file(shard, take) for take in read_entry(shard, "keyframes")}
        first += len(read_entry(shard, "takes"))
    if not (keyframes or count):
        return
    from iam_cli.engine.conditioning.download import CLIP
    from iam_cli.engine.data.portraits import add_portraits, poses_of, training_portrait

    # Training knows take i as person -1 - i.
    photos = ((-1 - take, read_picture(path)) for take, path in keyframes.items())
    if not count:
        add_portraits(folder, [], np.zeros(0), 0, photos, encoder or CLIP, progress)
        return
    dataset = load_dataset(folder)
    poses, bodies = poses_of(dataset), [person.betas for person in population(len(dataset.identities))]
    measured = (
        (-1 - number, training_portrait(number, [np.array(take.betas, np.float32)], poses))
        for number, take in enumerate(dataset.takes)
        if take.identities and number not in keyframes
    )
    add_portraits(folder, bodies, poses, count, chain(photos, measured), encoder or CLIP, progress)
