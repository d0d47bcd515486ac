"""What one clip is asked to be. A Request that exists is valid; checking needs no model."""

import re
import secrets
from dataclasses import dataclass, field

from jaxtyping import Float

from iam_cli.engine.body.identity import Identity, parse_identity
from iam_cli.engine.errors import IamError, check_range
from iam_cli.engine.motion.rotations import Array

LIMITS = {"seconds": (0.1, 600), "seed": (0, 2**63 - 1), "steps": (2, 1000), "guidance": (0, 20)}
_LONGEST = 2000  # characters


def fresh_seed() -> int:
    return secrets.randbelow(2**31)


@dataclass(frozen=True, eq=False)
class Request:
    """Whatever is None is left to the model."""

    motion: str
    identity: str = ""
    body: Float[Array, "10"] | None = None
    seconds: float | None = None
    seed: int = field(default_factory=fresh_seed)
    steps: int | None = None
    guidance: float | None = None
    cleanup: bool = True
    who: Identity = field(init=False)

    def __post_init__(self) -> None:
        if not re.search(r"[^\W\d_]", self.motion):
            raise IamError('The motion prompt has no words. Say what the person does, as in --motion "jogging".')
        if len(self.motion) > _LONGEST:
            raise IamError(
                f"The motion prompt is {len(self.motion)} characters long; the limit is {_LONGEST}. Shorten it."
            )
        if re.search("[\ud800-\udfff]", self.motion + self.identity):
            raise IamError("The prompt is not UTF-8 text. Check the encoding of the terminal or script.")
        for name, limits in LIMITS.items():
            check_range(name, getattr(self, name), limits)
        object.__setattr__(self, "who", parse_identity(self.identity))
