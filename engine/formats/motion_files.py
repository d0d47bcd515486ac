from pathlib import Path
from iam_cli.engine.body.retarget import retarget
from iam_cli.engine.formats.bvh import read_bvh
from iam_cli.engine.motion.clip import Clip
def load_motion(path: Path) -> Clip:
    return retarget(read_bvh(path))
