"""The first animation of the first skin in a binary glTF: ours, or ours after a trip through another tool."""

import json
import struct
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from iam_cli.engine.errors import IamError
from iam_cli.engine.files import reading
from iam_cli.engine.formats.glb_writer import CHUNK_HEADER, COMPONENTS, HEADER, WIDTHS
from iam_cli.engine.formats.npz import frame_rate
from iam_cli.engine.motion.clip import FPS, FPS_RANGE
from iam_cli.engine.motion.rig import Rig, check_size, whole_rate
from iam_cli.engine.motion.rotations import Array, continuous, from_quaternion, unit

_Track = tuple[Array, Array]  # the times of its keys, and their values
_DEFAULTS = {"translation": [0, 0, 0], "rotation": [0, 0, 0, 1], "scale": [1, 1, 1]}
_RATE_ERROR = 5e-4  # as a share: times are stored in 32 bits
_DAMAGE = (struct.error, ValueError, LookupError, TypeError, AttributeError, RecursionError, ArithmeticError)


def _values(document: dict[str, Any], data: bytes, index: int) -> Array:
    accessor = document["accessors"][index]
    view, kind = document["bufferViews"][accessor["bufferView"]], np.dtype(COMPONENTS[accessor["componentType"]])
    width, start = WIDTHS[accessor["type"]], view.get("byteOffset", 0) + accessor.get("byteOffset", 0)
    values = np.frombuffer(data, kind, accessor["count"] * width, start).reshape(-1, width)
    return values / (1.0 if kind.kind == "f" else np.iinfo(kind).max)


def _tracks(document: dict[str, Any], data: bytes) -> dict[tuple[int, str], _Track]:
    """By node and path."""
    animation, tracks = document["animations"][0], {}
    for channel in animation["channels"]:
        target, sampler = channel["target"], animation["samplers"][channel["sampler"]]
        if target["path"] in _DEFAULTS:
            times, values = (_values(document, data, sampler[end]) for end in ("input", "output"))
            values = values[1::3] if sampler.get("interpolation") == "CUBICSPLINE" else values
            tracks[target["node"], target["path"]] = (
                times[:, 0],
                continuous(values) if target["path"] == "rotation" else values,
            )
    return tracks


def _transforms(node: dict[str, Any], tracks: dict[str, _Track], times: Array) -> Array:
    """The node's 4x4 matrix at rest, and then at each time."""
    if "matrix" in node:
        return np.tile(np.reshape(node["matrix"], (4, 4)).T, (len(times) + 1, 1, 1))
    parts = {
        name: np.tile(np.array(node.get(name, default), float), (len(times) + 1, 1))
        for name, default in _DEFAULTS.items()
    }
    for name, (keys, values) in tracks.items():
        parts[name][1:] = np.stack([np.interp(times, keys, column) for column in values.T], 1)
    matrices = np.tile(np.eye(4), (len(times) + 1, 1, 1))
    matrices[:, :3, :3] = from_quaternion(parts["rotation"]) * parts["scale"][:, None]
    matrices[:, :3, 3] = parts["translation"]
    return matrices


def _key_rate(keys: Sequence[Array]) -> float:
    """The rate of a baked animation. One keyed by hand has none, and is sampled finely enough to meet its keys."""
    densest = max(keys, key=len)
    if len(densest) < 2:
        return FPS
    fps = whole_rate(1 / np.median(np.diff(densest)), _RATE_ERROR)
    frames = np.concatenate([np.diff(times, prepend=densest[0]) for times in keys]) * fps
    baked = np.allclose(frames, frames.round(), rtol=_RATE_ERROR, atol=0.1)
    return fps if baked and fps >= FPS_RANGE[0] else max(fps, FPS)


def _rig(document: dict[str, Any], tracks: dict[tuple[int, str], _Track], times: Array, fps: float) -> Rig:
    """The skin's joints and every node above them."""
    nodes = document["nodes"]
    parent_of = {child: index for index, node in enumerate(nodes) for child in node.get("children", [])}
    world: dict[int, Array] = {}

    def place(index: int) -> Array:
        if index not in world:
            own = {name: track for (node, name), track in tracks.items() if node == index}
            local = _transforms(nodes[index], own, times)
            world[index] = place(parent_of[index]) @ local if index in parent_of else local
        return world[index]

    for joint in document["skins"][0]["joints"]:
        place(joint)
    order = list(world)  # parents first
    matrices = np.stack([world[index][:, :3] for index in order], 1, dtype=np.float32)
    positions, turns = matrices[..., 3], unit(matrices[..., :3].mT).mT
    names = [str(nodes[index].get("name", "")) for index in order]
    parents = [order.index(parent_of[index]) if index in parent_of else -1 for index in order]
    return Rig(names, parents, positions[0], positions[1:], turns[1:] @ turns[0].mT, fps)


def _chunks(raw: bytes) -> tuple[dict[str, Any], bytes]:
    """The JSON document, and the binary data that follows it."""
    magic, _, size = HEADER.unpack_from(raw)
    if magic != b"glTF" or size > len(raw):
        raise ValueError("cut off, or another format")
    start = HEADER.size + CHUNK_HEADER.size
    end = start + CHUNK_HEADER.unpack_from(raw, HEADER.size)[0]
    return json.loads(raw[start:end]), raw[end + CHUNK_HEADER.size :]


def read_glb(path: Path) -> tuple[Rig, dict[str, Any]]:
    """The rig, and the meta that iam left in the file."""
    with reading(path, "a binary glTF file", *_DAMAGE):
        document, data = _chunks(path.read_bytes())
        if not document.get("skins") or not document.get("animations"):
            raise IamError(f"{path} holds no skinned, animated character.")
        tracks, extras = _tracks(document, data), document["asset"].get("extras", {})
        keys = [times for times, _ in tracks.values()]
        fps = frame_rate(path, np.array(float(extras.get("fps") or _key_rate(keys))))
        start, end = min(times[0] for times in keys), max(times[-1] for times in keys)
        check_size(path, (end - start) * fps, len(document["nodes"]))
        times = start + np.arange(round((end - start) * fps) + 1) / fps
        return _rig(document, tracks, times, fps), dict(extras.get("iam", {}))
