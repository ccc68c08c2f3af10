"""Which partition a key belongs on."""

from functools import lru_cache


@lru_cache(maxsize=1 << 16)
def partition_of(key: bytes, count: int) -> int:
    """Where Java's producer puts the key."""
    # Importing the client takes a sixth of a second, which a worker on the other one need not pay.
    from kafka.partitioner.default import murmur2

    return int(murmur2(key) & 0x7FFFFFFF) % count
