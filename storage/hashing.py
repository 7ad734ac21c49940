"""Hashes that are the same on every machine and in every release, for seeds, digests and breaking ties."""

from zlib import adler32, crc32

import numpy as np
import polars as pl

from .arrays import Array


def mix(*parts: Array) -> Array:
    """One unsigned 64-bit hash for each row of these integer columns (SplitMix64's finaliser, chained)."""
    state = np.zeros(len(parts[0]), np.uint64)
    for part in parts:
        state += part.astype(np.uint64) + np.uint64(0x9E3779B97F4A7C15)
        for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):
            state ^= state >> np.uint64(shift)
            state *= np.uint64(factor)
        state ^= state >> np.uint64(31)
    return state


def hash_texts(texts: pl.Series) -> Array:
    """An unsigned 64-bit hash of each text. Null hashes as the empty text."""
    encoded = (texts.fill_null("") if texts.has_nulls() else texts).cast(pl.Binary).to_list()
    return np.fromiter((crc32(text) << 32 | adler32(text) for text in encoded), np.uint64, len(encoded))
