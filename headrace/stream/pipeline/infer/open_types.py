"""Columns with too many values for a category: ids and free text."""

from collections import Counter
from collections.abc import Sequence

import numpy as np

from headrace.stream.features.hashed import words
from headrace.stream.pipeline.infer.column import Column
from headrace.stream.pipeline.infer.sample import LIMITS, is_id_name


def open_type(column: Column) -> str | None:
    """The type, if any, for a column that has too many values for a category but can teach."""
    if column.dressed_number or column.type in ("empty", "bool"):
        return None
    texts = [cell for cell in column.cells if isinstance(cell, str)] * (column.type == "text")
    # A stream has more values than its sample.
    if len(set(texts)) > LIMITS.categories / 2 and _is_prose(texts):
        return "text"
    names = column.type == "text" or (is_id_name(column.name) and column.is_whole)
    return (
        "id" if names and LIMITS.categories / 2 < column.distinct < 0.9 * column.present else None
    )


def _is_prose(texts: Sequence[str]) -> bool:
    """Values that seldom repeat, made of several words that do."""
    counts = Counter(word for text in texts for word in words(text) if word.isalpha())
    repeated = sum(count for count in counts.values() if count > 2)
    spaced = np.mean([" " in text.strip() or not text.isascii() for text in texts])
    return bool(len(set(texts)) > len(texts) / 4 and repeated >= 2 * len(texts) and spaced > 0.5)
