"""A key's own model that came from another shard."""

from collections.abc import Mapping
from typing import TypeAlias

import numpy as np
from msgspec.structs import replace

from headrace.stream.columns import take
from headrace.stream.features.frame import Frame
from headrace.stream.models.model import Model, Result, Rows
from headrace.stream.models.wrappers import Inner, Wrapper

Codes: TypeAlias = Mapping[str, Mapping[str, int]]


class Recoded(Wrapper):
    """Goes on with that shard's numbers for the values of each category, and adds its own."""

    kept = ("model", "codes")

    def __init__(self, model: Model, codes: Codes) -> None:
        super().__init__(model)
        self.codes = {name: dict(each) for name, each in codes.items()}

    def predict(self, rows: Rows) -> Result:
        return Recoded(self.model, self.codes).around(self.model.predict, rows)

    def around(self, inner: Inner, rows: Rows) -> Result:
        frame = Frame(rows.frame.layout, **take(rows.frame.columns(), rows.at))
        for j, name in enumerate(frame.layout.categories):
            if codes := self.codes.get(name):
                values = frame.categories[:, j]
                frame.codes[:, j] = [codes.setdefault(value, len(codes)) for value in values]
        return inner(replace(rows, frame=frame, at=np.arange(len(rows))))
