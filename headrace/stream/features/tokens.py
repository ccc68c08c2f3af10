"""Columns without number, such as ids and words, as hashes that take little room to wait."""

import math
import zlib
from collections.abc import Mapping
from itertools import islice
from struct import Struct
from typing import Any

TOKEN = Struct("<If")
TOKENS = 128
# A linear model has at most so many weights for a feature.
BUCKETS = 2**16


def packed(weights: Mapping[Any, float]) -> bytes:
    """The first tokens' hashes and weights, at a length of at most 1 so that no step overshoots.

    >>> unpacked(packed({"a": 3, "b": 4}))
    [(3904355907, 0.6000000238418579), (1908338681, 0.800000011920929)]
    """
    first = dict(islice(weights.items(), TOKENS))
    if not math.isfinite(length := math.hypot(*first.values())):
        raise ValueError("a weight is not a finite number")
    length = max(length, 1.0)
    return b"".join([TOKEN.pack(hashed(token), weight / length) for token, weight in first.items()])


def unpacked(tokens: bytes) -> list[tuple[int, float]]:
    return list(TOKEN.iter_unpack(tokens))


def hashed(token: Any) -> int:
    return zlib.crc32(str(token).encode(errors="replace"))
