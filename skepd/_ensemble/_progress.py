"""The progress bar."""

import threading

from tqdm.auto import tqdm


class _Bar(tqdm):
    """Even when hidden, tqdm's own starts a thread and fixes multiprocessing's start method."""

    monitor_interval = 0


_Bar.set_lock(threading.RLock())


def progress_bar(n_fits: int, verbose: int) -> tqdm:
    return _Bar(total=n_fits, desc="members", unit="fit", disable=verbose < 1, miniters=1)
