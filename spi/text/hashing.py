"""Finding strings by their 64-bit hashes, which is several times quicker than by their spelling."""

import secrets

import numpy as np
import polars as pl

# Secret, so that no one can write a word that is taken for another. No result depends on it.
SEED = secrets.randbits(64)

# An odd number with well-mixed bits: 2**64 divided by the golden ratio.
MIXER = np.uint64(0x9E3779B97F4A7C15)

MISSING, SHARED = -1, -2


def hashes(strings: pl.Series) -> np.ndarray:
    return strings.hash(SEED).to_numpy()


def pair_hashes(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    return first * MIXER + second


class HashIndex:
    """A hash table of distinct hashes. The few that would share a slot are found by binary search."""

    def __init__(self, keys: np.ndarray) -> None:
        # `MISSING` points to the added last key.
        self.keys = np.append(keys, np.uint64(0))
        bits = (8 * len(self.keys)).bit_length()
        self.shift = np.uint64(64 - bits)
        slots, places = self._slots(keys), np.arange(len(keys), dtype=np.int32)
        self.table = np.full(2**bits, MISSING, np.int32)
        self.table[slots] = places
        self.table[slots[self.table[slots] != places]] = SHARED
        sharing = places[self.table[slots] == SHARED]
        self.sharing = sharing[np.argsort(keys[sharing])]

    def find(self, wanted: np.ndarray) -> np.ndarray:
        """Return each hash's place among the keys, or `MISSING`."""
        places = self.table.take(self._slots(wanted))
        unclear = np.flatnonzero(places == SHARED)
        nearest = np.searchsorted(self.keys[self.sharing], wanted[unclear])
        places[unclear] = self.sharing.take(nearest, mode="clip")
        return np.where(self.keys.take(places) == wanted, places, MISSING)

    def _slots(self, keys: np.ndarray) -> np.ndarray:
        return (keys >> self.shift).view(np.int64)
