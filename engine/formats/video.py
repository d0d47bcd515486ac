"""MP4 and GIF files, through the ffmpeg that imageio-ffmpeg carries."""

import subprocess
from collections.abc import Iterator
from contextlib import suppress
from itertools import chain
from pathlib import Path

from imageio_ffmpeg import get_ffmpeg_exe

from iam_cli.engine.files import atomic
from iam_cli.engine.motion.rotations import Array

_OPTIONS = {
    ".mp4": "-c:v libx264 -preset superfast -crf 21 -pix_fmt yuv420p -movflags +faststart "
    "-vf pad=ceil(iw/2)*2:ceil(ih/2)*2",
    # A palette for each frame needs one pass, so memory does not grow with length.
    ".gif": "-vf split[a][b];[a]palettegen=128:stats_mode=single[p];[b][p]paletteuse=new=1:dither=none",
}


def write_video(path: Path, frames: Iterator[Array], fps: float) -> None:
    first = next(frames)
    source = f"-f rawvideo -pix_fmt rgb24 -s {first.shape[1]}x{first.shape[0]} -r {fps} -i -"
    with atomic(path) as draft:
        command = [
            get_ffmpeg_exe(),
            "-v",
            "fatal",
            *source.split(),
            *_OPTIONS[path.suffix.lower()].split(),
            f"file:{draft}",
        ]
        with subprocess.Popen(command, stdin=subprocess.PIPE, stderr=subprocess.PIPE, bufsize=0) as ffmpeg:
            assert ffmpeg.stdin
            with suppress(BrokenPipeError):
                ffmpeg.stdin.writelines(frame.tobytes() for frame in chain([first], frames))
            complaint = ffmpeg.communicate()[1].decode(errors="replace").strip()
        if ffmpeg.returncode:
            raise OSError(complaint or "the video encoder stopped; the disk may be full")
