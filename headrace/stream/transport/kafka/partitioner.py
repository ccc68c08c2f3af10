"""Which partition a key belongs on."""

from functools import lru_cache

from kafka.partitioner.default import murmur2


@lru_cache(maxsize=1 << 16)
def partition_of(key: bytes, count: int) -> int:
    """Where Java's producer puts the key."""
    return int(murmur2(key) & 0x7FFFFFFF) % count
