"""The progress bar of long work."""

from threading import RLock

from tqdm import tqdm


class Progress(tqdm):
    """tqdm's own lock starts a helper process, which slows a short command and warns if it is killed."""


Progress.set_lock(RLock())
