"""Features with any number of values: ids and text."""

import abc
import re
from typing import Self

from headrace.stream.batch import Batch
from headrace.stream.features.frame import Frame
from headrace.stream.features.tokens import packed
from headrace.stream.stateful import Stateful
from headrace.stream.view import FieldView

# Chinese, Japanese and Thai have no spaces, so there each character counts as a word.
_UNSPACED = "\u0e00-\u0e7f\u3040-\u30ff\u3400-\u9fff"
# Python's \w leaves out the vowel signs of India's scripts, which are inside words.
_WORD = re.compile(rf"[{_UNSPACED}]|(?:[^\W{_UNSPACED}]|[\u0900-\u0963\u0966-\u0dff])+")


class Hasher(Stateful, abc.ABC):
    """Makes a column of a frame's `tokens`. An event has one token, or it may have `many`."""

    many: bool
    frozen = False

    @abc.abstractmethod
    def run(self, events: Batch, declared: Frame) -> list[bytes]:
        """Each event's packed tokens."""

    @abc.abstractmethod
    def fork(self) -> Self:
        """A copy that can run, and be thrown away."""

    def problems(self) -> list[str]:
        return []


class HashedField(Hasher):
    """A missing value is a value of its own."""

    kept = ("missing",)

    def __init__(self, name: str, many: bool) -> None:
        self.name, self.many, self.missing = name, many, 0

    def run(self, events: Batch, declared: Frame) -> list[bytes]:
        values = events.categories[self.name]
        self.missing += values.count(None)
        split = words if self.many else lambda value: [value]
        return [packed(dict.fromkeys(split(value or ""), 1.0)) for value in values]

    def fork(self) -> Self:
        return type(self)(self.name, self.many)

    def view(self) -> FieldView:
        return FieldView(self.missing)


def words(text: str) -> list[str]:
    """
    >>> words("Refund: Straße 12, 東京 हिंदी")
    ['refund', 'strasse', '12', '東', '京', 'हिंदी']
    """
    return _WORD.findall(text.casefold())
