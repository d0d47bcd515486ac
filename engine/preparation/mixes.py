"""New examples of common requests that capture libraries are short of, put together from measured events."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from random import Random

import numpy as np

from iam_cli.engine.body.model import skeleton_of
from iam_cli.engine.data.dataset import Take
from iam_cli.engine.motion import skeleton as sk
from iam_cli.engine.motion.cleanup import clean_up
from iam_cli.engine.motion.clip import Clip, at_origin, sample
from iam_cli.engine.motion.curves import ramp, rates
from iam_cli.engine.motion.rotations import IDENTITY, Array, X, Z, blend, dot, length, unit
from iam_cli.engine.preparation.captions import Label
from iam_cli.engine.preparation.signals import SIDE_NAMES, runs, signals_of

# The gesture, the body that it goes on, the label of the result, and how many to make of each gesture.
_GRAFTS = (
    ("wave", "idle", "wave", 16),
    ("wave", "walk ahead", "walk and wave", 4),
    ("wave both", "idle", "wave both", 6),
    ("clap", "idle", "clap", 3),
    ("raise one", "idle", "raise one", 3),
    ("raise both", "idle", "raise both", 2),
)
_ARMS = np.array([sk.COLLARS, sk.SHOULDERS, sk.ELBOWS, sk.WRISTS]).T
_POSTURE = [sk.PELVIS, *sk.HIPS, *sk.KNEES, *sk.SPINE, sk.NECK, sk.HEAD]
_EASE = 0.7  # seconds that an arm takes to rise or fall


def _to_and_fro(clip: Clip, start: float, end: float, times: Array) -> Clip:
    return sample(clip, end - np.abs(times % (2 * (end - start)) - (end - start)), clip.fps)


def _graft(gesture: Clip, body: Clip, label: Label, rng: Random) -> Clip | None:
    """The body's arms rise into the gesture, keep it up for a while, and come down again."""
    sides = [SIDE_NAMES.index(label.side)] if label.side else [0, 1]
    hand = signals_of(gesture).joints[:, sk.WRISTS[sides[0]]]
    held = label.wording.startswith("raise")
    start, end = max(runs(hand[:, 1] > hand[:, 1].max() - (0.04 if held else 0.25)), key=lambda run: run[1] - run[0])
    if not held:
        # Played back and forth between two turning points, a wave or a clap has no seam.
        speed = length(rates(hand, gesture.fps))
        turns = [i for i in range(start + 1, end - 1) if speed[i] <= min(speed[i - 1], speed[i + 1])]
        if len(turns) < 3:
            return None
        start, end = turns[0], turns[-1]
    seconds = rng.uniform(3, 6)
    times = np.arange(round(seconds * body.fps)) / body.fps
    body = _to_and_fro(body, 0, body.seconds - 1 / body.fps, times)
    arms = _to_and_fro(
        gesture, start / gesture.fps, max(end - 1, start + 1) / gesture.fps, times * (0.15 if held else 1)
    )
    begin, stop = rng.uniform(0, 0.4), seconds + (_EASE if rng.random() < 0.4 else -0.2)
    share = ramp(times, begin, begin + _EASE) * ramp(times, stop, stop - _EASE)
    rotations, joints = body.rotations.copy(), _ARMS[sides].ravel()
    rotations[:, joints] = blend(rotations[:, joints], arms.rotations[:, joints], share[:, None])
    mixed = replace(body, rotations=rotations)
    # A straight arm held out at a slant is neither a wave nor a raised hand.
    upper, lower = unit(np.diff(signals_of(mixed).joints[share > 0.99][:, _ARMS[sides[0], 1:]], axis=1)).swapaxes(0, 1)
    if label.wording == "wave" and (upper + lower)[:, 1].mean() < 0.1:
        return None  # too low to be seen as a greeting
    return mixed if lower[:, 1].mean() > 0.87 or (not held and dot(upper, lower).mean() < 0.7) else None


def _steer(jump: Clip, step: Array) -> Clip:
    """A jump on the spot that covers `step` in each flight."""
    frames, root = np.arange(len(jump), dtype=np.float32), jump.root.copy()
    for start, end in runs(signals_of(jump).soles.min(1) > 0.03, 4):
        root += ramp(frames, start - 3.0, end + 2.0)[:, None] * step
    return clean_up(replace(jump, root=root), skeleton_of(jump.betas))


def mixes(takes: list[Take], labels: list[Label]) -> Iterator[tuple[Clip, Label]]:
    rng, found = Random(0), defaultdict(list)
    for label in labels:
        if label.span.derived and not label.span.captions:
            found[label.wording].append(label)

    def fuss(label: Label) -> float:
        return float(((cut(label).rotations[:, _POSTURE] - IDENTITY) ** 2).mean())

    def cut(label: Label) -> Clip:
        return at_origin(label.span.cut(takes[label.span.take].unpack()))

    def labelled(clip: Clip, source: Label, wording: str, way: str = "", steady: bool = False) -> tuple[Clip, Label]:
        span = replace(
            source.span, start=0.0, end=clip.seconds - 1 / clip.fps, action=f"{wording} (mixed)", steady=steady
        )
        return clip, Label(span, wording, source.side, way)

    # The plainest third of the ways of standing, so that nothing distracts from the gesture.
    found["idle"] = sorted(found["idle"], key=fuss)[: (len(found["idle"]) + 2) // 3]
    for gesture, body, wording, count in _GRAFTS:
        for label in found[gesture] * count if found[body] else []:
            if clip := _graft(cut(label), cut(rng.choice(found[body])), label, rng):
                yield labelled(clip, label, wording)
    for label in found["jog ahead"]:
        # Run backward in time, a jog lands toe first and leans away from its travel, as a backward jog does.
        yield labelled(cut(label)[::-1], label, "jog back", steady=True)
    for label in found["jump up"]:
        yield labelled(_steer(cut(label), rng.uniform(0.45, 0.7) * X), label, "jump aside", "left")
        yield labelled(_steer(cut(label), rng.uniform(0.4, 0.6) * -Z), label, "jump back")
