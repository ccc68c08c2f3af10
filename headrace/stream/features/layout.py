"""The names of a frame's columns."""

import itertools
import zlib
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, Self

import numpy as np

from headrace.stream.columns import Floats
from headrace.stream.errors import PipelineError
from headrace.stream.pipeline.features import AGGREGATE, NUMERIC, declared
from headrace.stream.pipeline.pipeline import Pipeline


class Layout:
    """Numbers, each with a way of scaling, then categories, then columns of tokens.

    `hashed` says of each column of tokens whether an event may have many. `products` are the scaled
    numbers that `[transform]` multiplies into `terms`. `definitions` say what else gives the
    columns their meaning. Layouts that differ only in order have the same `fingerprint`.
    """

    def __init__(
        self,
        methods: Mapping[str, int],
        categories: Sequence[str],
        hashed: Mapping[str, bool],
        products: Sequence[Sequence[int]],
        definitions: Sequence[str],
    ) -> None:
        self.methods, self.names = dict(methods), list(methods)
        self.categories, self.hashed = list(categories), dict(hashed)
        self._products, self._definitions = list(products), list(definitions)
        factors = [[self.names[j] for j in product] for product in products]
        self.terms = ["×".join(each) for each in factors]
        self._factors = np.array([j for product in products for j in product], dtype=np.intp)
        self._starts = np.cumsum([0, *map(len, products[:-1])])
        self.signature = self._signature(self.terms)
        unordered = sorted(self._signature(["×".join(sorted(each)) for each in factors]))
        self.fingerprint = zlib.crc32("\n".join(unordered).encode())

    @classmethod
    def of(
        cls, pipeline: Pipeline, methods: Mapping[str, int], hashed: Mapping[str, bool] = {}
    ) -> Self:
        features, categories = pipeline.features, list(declared(pipeline.features, "category"))
        room = pipeline.limits.features - len(methods) - len(categories)
        products = list(itertools.islice(_products(pipeline, list(methods)), max(room, 0) + 1))
        if len(products) > room:
            raise PipelineError(
                "with history and polynomial terms there are more columns than "
                f"limits.features, {pipeline.limits.features}; use fewer, or raise the limit"
            )
        aggregates = {name: each for name, each in features.items() if each.aggregate}
        definitions = [
            *(f"{n} is {f.model_dump_json(include=AGGREGATE)}" for n, f in aggregates.items()),
            *(f"{n} in order {f.order}" for n, f in features.items() if f.order),
            *(step.model_dump_json() for step in pipeline.transform.steps),
        ]
        return cls(methods, categories, hashed, products, definitions)

    def state(self) -> dict[str, Any]:
        """The arguments that make this layout again."""
        named = {"methods": self.methods, "categories": self.categories, "hashed": self.hashed}
        return named | {"products": self._products, "definitions": self._definitions}

    def has(self, other: "Layout") -> bool:
        """Whether every column of the other is here."""
        return (
            {*other.names} <= {*self.names}
            and {*other.categories} <= {*self.categories}
            and {*other.hashed} <= {*self.hashed}
        )

    def with_terms(self, scaled: Floats) -> Floats:
        if not self.terms:
            return scaled
        products = np.multiply.reduceat(scaled[:, self._factors], self._starts, axis=1)
        return np.hstack([scaled, products])

    def _signature(self, terms: list[str]) -> list[str]:
        return [
            *(f"{name} by {method}" for name, method in self.methods.items()),
            *terms,
            *(f"category {name}" for name in self.categories),
            *(f"hashed {name}" for name in self.hashed),
            *self._definitions,
        ]


def _products(pipeline: Pipeline, names: list[str]) -> Iterator[tuple[int, ...]]:
    """The columns to multiply for each polynomial term of the declared features."""
    transform = pipeline.transform
    numbers = range(len(declared(pipeline.features, *NUMERIC)))
    curved = [j for j in numbers if pipeline.features[names[j]].type != "bool"]
    yield from ((j,) * power for power in range(2, transform.degree + 1) for j in curved)
    if transform.interactions:
        yield from itertools.combinations(numbers, 2)
