"""Make worker processes end with the command that started them, however it ends."""

import os
import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from multiprocessing import resource_tracker
from threading import RLock, Thread, current_thread, main_thread
from time import sleep

import psutil
from tqdm import tqdm


def follow(parent: int) -> None:
    """Call first in a worker, so that it exits when the process `parent` does.

    The worker ignores Ctrl+C, which is left to the parent, who then stops its workers.
    """
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    tqdm.set_lock(RLock())  # its own is a semaphore, which a killed worker is said to leak
    Thread(target=_end_after, args=(parent,), daemon=True).start()


def _end_after(parent: int) -> None:
    if sys.platform == "win32":  # there, getppid() does not change when the parent ends
        with suppress(psutil.NoSuchProcess):
            psutil.Process(parent).wait()
    else:
        while os.getppid() == parent:
            sleep(0.2)
    try:
        for child in psutil.Process().children(recursive=True):  # Stan's compiler and chains
            with suppress(psutil.NoSuchProcess):
                child.kill()
    finally:
        os._exit(1)


@contextmanager
def starting_workers() -> Iterator[None]:
    """Hold Ctrl+C back until the workers have started, and keep it from those not yet in `follow`.

    Windows cannot block a signal, and only the main thread can handle one.
    """
    if sys.platform == "win32" or current_thread() is not main_thread():
        yield
        return
    resource_tracker.ensure_running()  # its first start would unblock the signal
    held = []
    handler = signal.signal(signal.SIGINT, lambda *_: held.append(True))
    mask = signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGINT})
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, mask)
        signal.signal(signal.SIGINT, handler)
    if held:
        signal.raise_signal(signal.SIGINT)
