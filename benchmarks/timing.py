"""Timers for the benchmarks. Peak memory is read with GNU time, so they need Linux."""

import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Sequence
from pathlib import Path


def median_seconds(work: Callable[[], object], repeats: int) -> float:
    times = []
    for _ in range(repeats):
        began = time.perf_counter()
        work()
        times.append(time.perf_counter() - began)
    return statistics.median(times)


def command(label: str, arguments: Sequence[object], repeats: int) -> float:
    """Print the median time and the peak memory of a whole process."""
    peaks = []

    def run() -> None:
        done = subprocess.run(["time", "-f", "%M", *map(str, arguments)], capture_output=True, check=True)
        peaks.append(int(done.stderr.split()[-1]))

    seconds = median_seconds(run, repeats)
    print(f"{label}: {seconds:.2f} s, {max(peaks) / 1024:.0f} MB", flush=True)
    return seconds


def iam(label: str, *arguments: object, repeats: int = 3) -> float:
    return command(f"iam {label}", [Path(sys.executable).with_name("iam"), *arguments], repeats)
