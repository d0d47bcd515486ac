"""Everyone in a picture."""

import math
from collections.abc import Sequence

import numpy as np
from PIL import Image

from iam_cli.engine.formats.pictures import Picture
from iam_cli.engine.vision import blazepose as bp
from iam_cli.engine.vision.blazepose import Sighting, Square

__all__ = ["Sighting", "find_people"]

_CORE = [bp.NOSE, *bp.SHOULDERS, *bp.HIPS, *bp.KNEES]
_MOST_PROPOSALS = 12


def is_person(sighting: Sighting) -> bool:
    return sighting.presence > 0.5 and float(np.sort(sighting.sharpness)[-16:].mean()) > 0.3


def settle(image: Image.Image, square: Square, looks: int = 4) -> Sighting | None:
    """Look again where the last look points, until the square holds still."""
    for _ in range(looks):
        sighting = bp.look(image, square)
        after = sighting.next_square
        moved = math.hypot(after.x - square.x, after.y - square.y, after.side - square.side) / after.side
        if moved < 0.04 or sighting.presence < 0.02:
            break
        square = after
    return sighting if is_person(sighting) else None


def same_person(one: Sighting, other: Sighting) -> bool:
    apart = np.linalg.norm(one.points[_CORE].mean(0) - other.points[_CORE].mean(0))
    faces = np.linalg.norm(one.points[bp.NOSE] - other.points[bp.NOSE])
    return bool(min(apart, 2.5 * faces) < 0.1 * max(one.next_square.side, other.next_square.side))


def prominence(sighting: Sighting) -> float:
    """Large, central, whole and sharp people are the ones that a picture is of."""
    width, height = sighting.picture_size
    square = sighting.next_square
    aside = abs(square.x / width - 0.5)
    clear = float((sighting.visibility * sighting.sharpness).mean())
    return min(square.side / height, 1.5) * (1 - aside) * clear


def _tiles(width: int, height: int) -> list[Square]:
    """The whole picture, then squares along it, in which small heads are large enough to find."""
    short, long = sorted((width, height))
    places = (
        np.linspace(short / 2, long - short / 2, min(math.ceil(1.5 * long / short), 6)) if long > 1.3 * short else []
    )
    along = [Square(at, height / 2, short) if width > height else Square(width / 2, at, short) for at in places]
    return [Square(width / 2, height / 2, long), *along]


def find_people(picture: Picture, likely: Sequence[Square] = ()) -> list[Sighting]:
    """The main person first. `likely` are places where people were a moment ago."""
    image = Image.fromarray(picture)
    width, height = image.size
    proposals = [found for tile in _tiles(width, height) for found in bp.propose(image, tile, 0.3)]
    people: list[Sighting] = []
    tried: list[Square] = []
    proposals.sort(key=lambda found: -found[0])
    for square in [*likely, *(square for _, square in proposals[:_MOST_PROPOSALS])]:
        if all(math.hypot(square.x - old.x, square.y - old.y) > 0.08 * old.side for old in tried):
            tried.append(square)
            people += filter(None, [settle(image, square)])
    # The detector looks for faces, so it misses backs and mannequins. The other network finds them from a rough start.
    for side in (1.0, 0.6, 1.4):
        if not people:
            people += filter(None, [settle(image, Square(width / 2, height / 2, side * height))])
    people.sort(key=prominence, reverse=True)
    return [one for rank, one in enumerate(people) if not any(same_person(one, other) for other in people[:rank])]
