"""Videos in and out, through the ffmpeg that imageio-ffmpeg carries."""

import re
import subprocess
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from imageio_ffmpeg import get_ffmpeg_exe

from iam_cli.engine.errors import IamError
from iam_cli.engine.files import atomic, reading
from iam_cli.engine.motion.rotations import Array

VIDEO_SUFFIXES = (
    ".mp4", ".m4v", ".mov", ".mkv", ".webm", ".avi", ".gif", ".mpg", ".mpeg", ".mts", ".m2ts", ".ts", ".wmv", ".flv",
    ".3gp", ".ogv",
)  # fmt: skip
# ffmpeg goes by content, and a playlist under a video's name would send it to other files or to the network.
_CONTAINERS = "-protocol_whitelist file -format_whitelist mov,matroska,avi,gif,mpeg,mpegts,asf,flv,ogg"
_CUT_OFF = re.compile(r"^\[.*(moov atom not found|partial file|ended prematurely|Packet corrupt)", re.MULTILINE)
_LONGEST_SIDE = 1280
_OPTIONS = {
    ".mp4": "-c:v libx264 -preset superfast -crf 21 -pix_fmt yuv420p -movflags +faststart "
    "-vf pad=ceil(iw/2)*2:ceil(ih/2)*2",
    # A palette for each frame needs one pass, so memory does not grow with length.
    ".gif": "-vf split[a][b];[a]palettegen=128:stats_mode=single[p];[b][p]paletteuse=new=1:dither=none",
}


def write_video(path: Path, frames: Iterator[Array], fps: float) -> None:
    first = next(frames)
    source = f"-f rawvideo -pix_fmt rgb24 -s {first.shape[1]}x{first.shape[0]} -r {fps} -i -"
    options = f"-v fatal {source} {_OPTIONS[path.suffix.lower()]}"
    with atomic(path) as draft:
        command = [get_ffmpeg_exe(), *options.split(), f"file:{draft}"]
        with subprocess.Popen(command, stdin=subprocess.PIPE, stderr=subprocess.PIPE, bufsize=0) as ffmpeg:
            assert ffmpeg.stdin
            with suppress(BrokenPipeError):
                for frame in chain([first], frames):
                    unsent = memoryview(frame.tobytes())
                    while unsent:  # a signal, such as Ctrl-Z, cuts a write short
                        unsent = unsent[ffmpeg.stdin.write(unsent) :]
            complaint = ffmpeg.communicate()[1].decode(errors="replace").strip()
        if ffmpeg.returncode:
            raise OSError(complaint or "the video encoder stopped; the disk may be full")


def _seconds(clock: str) -> float:
    hours, minutes, seconds = map(float, clock.split(":"))
    return 3600 * hours + 60 * minutes + seconds


def _reader(path: Path, start: float, seconds: float | None) -> list[str]:
    part = [*(["-ss", f"{start:f}"] if start else []), *([] if seconds is None else ["-t", f"{seconds:f}"])]
    return [get_ffmpeg_exe(), "-hide_banner", "-nostdin", *_CONTAINERS.split(), *part, "-i", f"file:{path}"]


def _skim(path: Path, start: float, seconds: float | None) -> str:
    """ffmpeg's report on going through part of a file without decoding it."""
    command = [*_reader(path, start, seconds), *("-map", "0:V:0", "-c", "copy", "-f", "null", "-")]
    done = subprocess.run(command, capture_output=True, text=True, errors="replace")
    if _CUT_OFF.search(done.stderr) and "Input #0, mpeg" not in done.stderr:  # a broadcast stream may start anywhere
        raise IamError(f"{path} is cut off, damaged or not a video. Copy or export it again.")
    if done.returncode:
        cause = "has no picture track" if "matches no streams" in done.stderr else "is damaged or is not a video"
        raise IamError(f"{path} {cause}.")
    return done.stderr


def video_seconds(path: Path) -> float:
    with reading(path, "a video"), path.open("rb"):
        stated = re.findall(r"^  Duration: (\d+:\d+:[\d.]+)", _skim(path, 0, 0.1), re.MULTILINE)
    # What a browser records states no length.
    return _seconds((stated or ["0:0:0", *re.findall(r" time=(\d+:\d+:[\d.]+)", _skim(path, 0, None))])[-1])


def check_whole(path: Path, start: float = 0, end: float | None = None) -> None:
    """Refuse a file that breaks off within these seconds."""
    _skim(path, start, None if end is None else end - start)


@dataclass(frozen=True)
class Video:
    """A stretch of a video file, in seconds."""

    path: Path
    start: float
    end: float

    def frames(self, most_fps: float) -> Iterator[tuple[float, Array]]:
        """Upright RGB pictures with square pixels, each with its own time in the file. None is repeated."""
        shrink = f"min(1,{_LONGEST_SIDE}/max(iw*sar,ih))"
        filters = (
            f"select='isnan(prev_selected_t)+gte(t-prev_selected_t,{0.74 / most_fps})',"
            f"scale='iw*sar*{shrink}':'ih*{shrink}':flags=area,showinfo=checksum=0"
        )
        output = (
            "-nostats -map 0:V:0 -fps_mode passthrough -enc_time_base 1:90000 -pix_fmt rgb24 -c:v ppm -f rawvideo -"
        )
        command = [*_reader(self.path, self.start, self.end - self.start), "-vf", filters, *output.split()]
        with TemporaryDirectory() as folder, Path(folder, "log").open("wb") as log, open(log.name, "rb") as lines:
            with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=log) as ffmpeg:
                assert ffmpeg.stdout
                try:
                    while ffmpeg.stdout.readline():
                        width, height = map(int, ffmpeg.stdout.readline().split())
                        ffmpeg.stdout.readline()
                        pixels = np.frombuffer(ffmpeg.stdout.read(3 * width * height), np.uint8)
                        # A frame's time is logged before the frame is sent.
                        times = (re.search(rb"\] n: *\d+ pts: *\S+ pts_time:(\S+)", line) for line in lines)
                        yield self.start + float(next(filter(None, times))[1]), pixels.reshape(height, width, 3)
                except BaseException:
                    ffmpeg.kill()
                    raise
            if ffmpeg.returncode:
                raise IamError(f"{self.path} is damaged, or its codec is not one that iam reads. Export it as H.264.")
