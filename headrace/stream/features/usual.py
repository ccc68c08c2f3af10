"""What is imputed in each of a task's columns, as things stand."""

import numpy as np

from headrace.stream.features.features import Features
from headrace.stream.features.projection import Usual
from headrace.stream.features.scaler import Scaler


def usual(features: Features, own: Scaler) -> Usual:
    """`own` scales the columns that the task has to itself."""
    numbers: dict[str, list[float]] = {}
    for scaler in (features.declared, features.derived, own):
        [gaps], fields = scaler.fork().run(np.full((1, len(scaler.names)), np.nan)), scaler.view()
        forms = zip(scaler.names, gaps.T.tolist(), strict=True)
        numbers |= {name: each for name, each in forms if fields[name].mean is not None}
    known = {name: each for name, each in features.categories.items() if each.counts}
    return {
        "numbers": numbers,
        "categories": {name: each.mode for name, each in known.items()},
        "codes": {name: each.codes[each.mode] for name, each in known.items()},
    }
