"""SMPL parameters: AMASS-style NPZ files both ways, and GVHMR results in."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

import numpy as np

from iam_cli.engine.body.smpl import JOINT_COUNTS, SmplModel, pose_on
from iam_cli.engine.errors import IamError
from iam_cli.engine.formats.body_models import BodyModels, gender_in
from iam_cli.engine.formats.npz import frame_rate, numbers, write_arrays
from iam_cli.engine.formats.pickles import read_torch_group
from iam_cli.engine.motion import skeleton as sk
from iam_cli.engine.motion.clip import BETAS, FPS, Clip
from iam_cli.engine.motion.rig import Rig, smpl_rig
from iam_cli.engine.motion.rotations import Array, Y, Z, from_axis_angle, to_axis_angle
from iam_cli.engine.motion.smpl_rest import SMPL_REST, SMPLX_REST, SMPLX_SOLE
from iam_cli.engine.motion.upright import LIMB_JOINTS, find_up

_RATES = ("mocap_frame_rate", "mocap_framerate", "fps", "frame_rate", "framerate")
_ROOTS, _BODIES, _TRANSLATIONS = ("root_orient", "global_orient"), ("pose_body", "body_pose"), ("trans", "transl")
POSE_KEYS = ("poses", *_BODIES)
SMPL_KEYS = (*POSE_KEYS, *_ROOTS, *_TRANSLATIONS, *_RATES, "betas", "gender")
_KINDS = {3 * sk.JOINTS: "smplx"} | {3 * joints: kind for kind, joints in JOINT_COUNTS.items()}  # by values a frame
_Z_UP = np.array([[1, 0, 0], [0, 0, -1], [0, 1, 0]], np.float32)


def _first(path: Path, arrays: Mapping[str, Array], names: tuple[str, ...], columns: int | str) -> Array:
    if not (found := [name for name in names if name in arrays]):
        raise IamError(f"{path} holds SMPL poses but no {' or '.join(names)}.")
    array = arrays[found[0]]
    flat = array.reshape(array.shape[0], array.shape[1] * 3) if array.shape[2:] == (3,) else array
    return numbers(path, found[0], flat, "frames", columns)


def _performer(path: Path, arrays: Mapping[str, Array], kind: str, models: BodyModels) -> tuple[Array, Array] | None:
    """Their joints at rest, and our betas for their body."""
    rows = np.atleast_2d(arrays.get("betas", np.zeros(BETAS)))  # some tools repeat them for every frame
    betas = np.median(numbers(path, "betas", rows, "frames", "betas"), 0)
    if np.abs(betas).max() > 20:
        raise IamError(f"{path}: its betas are far outside the range of human bodies.")
    gender = gender_in(str(arrays.get("gender", ""))) or "neutral"
    model = models.for_motion(path, kind, gender, shaped=bool(betas.any()))
    return (model.space.body(betas)[1], model.our_betas(betas)) if model else None


def rig_from_smpl(
    path: Path, arrays: Mapping[str, Array], fps: float | None, models: BodyModels | None, usual_up: Array = Z
) -> Rig:
    """Without `models` it is on the neutral body: the file's betas mean nothing without the licensed model."""
    parts = [(("poses",), "values")] if "poses" in arrays else [(_ROOTS, 3), (_BODIES, "values")]
    columns = [_first(path, arrays, *part) for part in [*parts, (_TRANSLATIONS, 3)]]
    if len({len(column) for column in columns}) > 1:
        raise IamError(f"{path}: its poses and translations differ in their number of frames.")
    poses = np.concatenate(columns[:-1], 1)
    if poses.shape[1] not in _KINDS:
        raise IamError(f"{path}: poses has {poses.shape[1]} values a frame; SMPL has 72, SMPL-H 156 and SMPL-X 165.")
    if np.abs(poses[:, 3:]).max() > 4 * np.pi:
        raise IamError(f"{path}: its joint angles are too large for radians. If they are degrees, convert them.")
    if not (fps := fps or next((frame_rate(path, arrays[name]) for name in _RATES if name in arrays), None)):
        raise IamError(f"{path} states no frame rate. Convert it with `iam convert --source-fps`.")
    kind = _KINDS[poses.shape[1]]
    neutral = SMPLX_REST if kind == "smplx" else SMPL_REST
    rest, betas = (models and _performer(path, arrays, kind, models)) or (neutral, None)
    rotations = from_axis_angle(poses[:, : 3 * sk.JOINTS].reshape(-1, sk.JOINTS, 3))
    positions, orientations = sk.forward(columns[-1] + rest[sk.PELVIS], rotations, sk.bone_offsets(rest))
    up = find_up(positions[:, LIMB_JOINTS], usual_up)
    return replace(smpl_rig(rest, positions, orientations, fps, up), betas=betas)


def read_gvhmr(path: Path, fps: float | None, models: BodyModels | None) -> Rig:
    if (arrays := read_torch_group(path, "smpl_params_global", "a GVHMR result")) is None:
        raise IamError(f"{path} holds no smpl_params_global, so it is not a whole GVHMR result.")
    return rig_from_smpl(path, arrays, fps or FPS, models, Y)


def write_smpl(path: Path, clip: Clip, model: SmplModel | None = None) -> None:
    """Z up. Our betas are not SMPL's, so without a model to fit it is for the neutral SMPL-X body."""
    kind, gender, betas, rest, sole = "smplx", "neutral", np.zeros(BETAS), SMPLX_REST, SMPLX_SOLE
    if model:
        kind, gender, betas = model.kind, model.gender or gender, model.their_betas(clip.betas)
        vertices, rest = model.space.body(betas)
        sole = vertices[:, 1].min()
    pelvis, rotations = pose_on(clip, rest, sole, same_steps=model is not None)
    rotations[:, sk.PELVIS] = _Z_UP @ rotations[:, sk.PELVIS]
    poses = np.zeros((len(clip), JOINT_COUNTS[kind], 3))
    poses[:, : sk.JOINTS] = to_axis_angle(rotations)
    arrays = {"poses": poses.reshape(len(clip), -1), "trans": (pelvis @ _Z_UP.T - rest[sk.PELVIS]).astype(float)}
    body = {"betas": betas.astype(float), "gender": gender, "surface_model_type": kind}
    write_arrays(path, {**arrays, **body, "mocap_frame_rate": clip.fps, "mocap_framerate": clip.fps})
