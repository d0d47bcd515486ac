"""SMPL parameters: AMASS-style NPZ files both ways, and GVHMR results in."""

import warnings
from collections.abc import Mapping
from pathlib import Path

import numpy as np

from iam_cli.engine.body.model import pose, skeleton_of
from iam_cli.engine.errors import IamError
from iam_cli.engine.files import reading
from iam_cli.engine.formats.npz import frame_rate, numbers, write_arrays
from iam_cli.engine.motion import skeleton as sk
from iam_cli.engine.motion.clip import BETAS, FPS, Clip
from iam_cli.engine.motion.limbs import ARMS, LEGS
from iam_cli.engine.motion.rig import Rig, smpl_rig
from iam_cli.engine.motion.rotations import Array, Y, Z, frame, from_axis_angle, length, rotate, to_axis_angle
from iam_cli.engine.motion.smpl_rest import SMPL_REST, SMPLX_REST, SMPLX_SOLE
from iam_cli.engine.motion.upright import LIMB_JOINTS, find_up

_RATES = ("mocap_frame_rate", "mocap_framerate", "fps", "frame_rate", "framerate")
_ROOTS, _BODIES, _TRANSLATIONS = ("root_orient", "global_orient"), ("pose_body", "body_pose"), ("trans", "transl")
POSE_KEYS = ("poses", *_BODIES)
SMPL_KEYS = (*POSE_KEYS, *_ROOTS, *_TRANSLATIONS, *_RATES)
_SMPLX_JOINTS = 55
_Z_UP = np.array([[1, 0, 0], [0, 0, -1], [0, 1, 0]], np.float32)


def _first(path: Path, arrays: Mapping[str, Array], names: tuple[str, ...], columns: int | str) -> Array:
    if not (found := [name for name in names if name in arrays]):
        raise IamError(f"{path} holds SMPL poses but no {' or '.join(names)}.")
    array = arrays[found[0]]
    flat = array.reshape(array.shape[0], array.shape[1] * 3) if array.shape[2:] == (3,) else array
    return numbers(path, found[0], flat, "frames", columns)


def rig_from_smpl(path: Path, arrays: Mapping[str, Array], fps: float | None, usual_up: Array = Z) -> Rig:
    """On the neutral body: the file's betas mean nothing without the licensed model."""
    parts = [(("poses",), "values")] if "poses" in arrays else [(_ROOTS, 3), (_BODIES, "values")]
    columns = [_first(path, arrays, *part) for part in [*parts, (_TRANSLATIONS, 3)]]
    if len({len(column) for column in columns}) > 1:
        raise IamError(f"{path}: its poses and translations differ in their number of frames.")
    poses = np.concatenate(columns[:-1], 1)
    if poses.shape[1] not in (66, 72, 156, 165):
        raise IamError(f"{path}: poses has {poses.shape[1]} values a frame; SMPL has 72, SMPL-H 156 and SMPL-X 165.")
    if np.abs(poses[:, 3:]).max() > 4 * np.pi:
        raise IamError(f"{path}: its joint angles are too large for radians. If they are degrees, convert them.")
    if not (fps := fps or next((frame_rate(path, arrays[name]) for name in _RATES if name in arrays), None)):
        raise IamError(f"{path} states no frame rate. Convert it with `iam convert --source-fps`.")
    rest = SMPL_REST if poses.shape[1] in (72, 156) else SMPLX_REST
    rotations = from_axis_angle(poses[:, : 3 * sk.JOINTS].reshape(-1, sk.JOINTS, 3))
    positions, orientations = sk.forward(columns[-1] + rest[sk.PELVIS], rotations, sk.bone_offsets(rest))
    return smpl_rig(rest, positions, orientations, fps, find_up(positions[:, LIMB_JOINTS], usual_up))


def read_gvhmr(path: Path, fps: float | None) -> Rig:
    import torch

    # A restricted load builds tensors and plain containers only. It fails in too many ways to list.
    with (
        reading(path, "a GVHMR result of plain tensors (iam never runs a pickle)", Exception),
        warnings.catch_warnings(),
    ):
        warnings.simplefilter("ignore")
        world = torch.load(path, map_location="cpu", weights_only=True).get("smpl_params_global")
        if world is None:
            raise IamError(f"{path} holds no smpl_params_global, so it is not a whole GVHMR result.")
        arrays = {name: tensor.detach().float().numpy() for name, tensor in world.items()}
    return rig_from_smpl(path, arrays, fps or FPS, Y)


def write_smpl(path: Path, clip: Clip) -> None:
    """For the neutral SMPL-X body, Z up: its limbs point along ours, and its path is scaled to its own legs."""
    skeleton, theirs = skeleton_of(clip.betas), sk.bone_offsets(SMPLX_REST)
    positions, world = pose(clip)
    for limbs in (LEGS, ARMS):
        # A hand rests in line with its forearm, and a foot level whatever its shin does.
        pairs = [(limbs.upper, limbs.middle), (limbs.middle, limbs.end)] + [(limbs.end, limbs.end)] * (limbs is ARMS)
        for joints, bones in pairs:
            world[:, joints] = (
                world[:, joints] @ frame(skeleton.offsets[bones], limbs.hinge) @ frame(theirs[bones], limbs.hinge).mT
            )
    size = float(length(theirs[sk.KNEES + sk.ANKLES]).sum()) / 2 / skeleton.leg_length
    ankle_height = SMPLX_REST[sk.ANKLES, 1].mean() - SMPLX_SOLE - size * skeleton.rest[sk.ANKLES[0], 1]
    pelvis = (
        size * positions[:, sk.HIPS].mean(1) + ankle_height * Y - rotate(world[:, sk.PELVIS], theirs[sk.HIPS].mean(0))
    )
    poses = np.zeros((len(clip), _SMPLX_JOINTS, 3))
    poses[:, : sk.JOINTS] = to_axis_angle(sk.to_local(_Z_UP @ world))
    arrays = {"poses": poses.reshape(len(clip), -1), "trans": (pelvis @ _Z_UP.T - SMPLX_REST[sk.PELVIS]).astype(float)}
    # Our betas are not SMPL's, so the neutral body's go in their place.
    neutral = {"betas": np.zeros(BETAS), "gender": "neutral", "surface_model_type": "smplx"}
    write_arrays(path, {**arrays, **neutral, "mocap_frame_rate": clip.fps, "mocap_framerate": clip.fps})
