"""Square roots that keep their sign. On that scale, amounts move alike when high and low."""

import numpy as np

from headrace.stream.columns import Floats


def root(y: Floats) -> Floats:
    return np.copysign(np.sqrt(abs(y)), y)


def square(roots: Floats) -> Floats:
    return roots * abs(roots)
