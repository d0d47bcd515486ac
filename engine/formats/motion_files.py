from pathlib import Path
from iam_cli.engine.body.retarget import retarget
from iam_cli.engine.formats.bvh import read_bvh
from iam_cli.engine.formats.npz import *
def load_motion(path: Path) -> Clip:
    return retarget(read_bvh(path)) if path.suffix=='.bvh' else clip_from_arrays(path,read_arrays(path,(*CLIP_KEYS,'meta')))
def check_exportable(path): pass
