"""Hashes that are the same on every machine and in every release, for seeds, digests and breaking ties."""

from zlib import adler32, crc32

import numpy as np
import polars as pl

from .arrays import Array

BLOCK = 1 << 15  # rows that stay in the processor's cache through all the steps of `mix`


def mix(*parts: Array) -> Array:
    """One unsigned 64-bit hash for each row of these integer columns (SplitMix64's finaliser, chained)."""
    hashes = np.zeros(len(parts[0]), np.uint64)
    for first in range(0, len(hashes), BLOCK):
        state = hashes[first : first + BLOCK]
        for part in parts:
            state += part[first : first + BLOCK].astype(np.uint64) + np.uint64(0x9E3779B97F4A7C15)
            for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):
                state ^= state >> np.uint64(shift)
                state *= np.uint64(factor)
            state ^= state >> np.uint64(31)
    return hashes


def sums_of(hashes: Array, offsets: Array) -> Array:
    """A digest of each group of hashes, whatever their order."""
    running = np.zeros(len(hashes) + 1, np.uint64)
    hashes.cumsum(out=running[1:])
    return np.diff(running[offsets])


def hash_texts(texts: pl.Series) -> Array:
    """An unsigned 64-bit hash of each text. Null hashes as the empty text."""
    encoded = (texts.fill_null("") if texts.has_nulls() else texts).cast(pl.Binary).to_list()
    return np.fromiter((crc32(text) << 32 | adler32(text) for text in encoded), np.uint64, len(encoded))


def hash_repeated(texts: pl.Series) -> Array:
    """`hash_texts` for a column in which few texts are distinct."""
    texts = texts.fill_null("")
    distinct = texts.unique()
    hashes = texts.replace_strict(distinct, hash_texts(distinct), return_dtype=pl.UInt64)
    return hashes.cast(pl.UInt64).to_numpy(writable=True)  # an empty column comes back as text
