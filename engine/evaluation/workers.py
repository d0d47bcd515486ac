"""Worker processes of one thread each. Clean-up and fitting hold the interpreter, so threads would not do."""

import multiprocessing
import os
import signal
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Executor, ProcessPoolExecutor, ThreadPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from contextlib import contextmanager
from typing import TypeVar
from unittest.mock import patch

from iam_cli.engine.errors import IamError

Item = TypeVar("Item")
Result = TypeVar("Result")


# NumPy's and torch's libraries read these as they load, which is before any code of ours runs in a worker.
_ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "RAYON_NUM_THREADS"), "1")


def _end_with_parent() -> None:
    """A killed parent cannot end its workers, and they would wait for work for ever."""
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)


def _begin() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent ends them
    threading.Thread(target=_end_with_parent, daemon=True).start()


@contextmanager
def workers(count: int) -> Iterator[Executor]:
    # CUDA cannot be used in a forked process.
    spawn = multiprocessing.get_context("spawn")
    pool = ProcessPoolExecutor(count, spawn, _begin) if count > 1 else ThreadPoolExecutor(1)
    try:
        with patch.dict(os.environ, _ONE_THREAD):
            yield pool
    except BrokenProcessPool as error:
        raise IamError("A worker process was killed, probably for lack of memory. Pass fewer --workers.") from error
    finally:
        pool.shutdown(cancel_futures=True)


def spread(
    pool: Executor, work: Callable[[list[Item]], Sequence[Result]], items: list[Item], size: int
) -> Iterator[Result]:
    """Queue all of the work now, `size` items a task. Results come in order."""
    parts = pool.map(work, [items[start : start + size] for start in range(0, len(items), size)])
    return (result for part in parts for result in part)
