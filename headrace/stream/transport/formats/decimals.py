"""Numbers written with decimal commas or in groups of thousands."""

import re

_GROUP = r"[ '\u2019\u00a0\u202f]"
_LEAD = r"[+-]?[1-9]\d{0,2}"
_EXPONENT = r"(?:[eE][+-]?\d+)?"
_SPELLINGS = {
    point: re.compile(
        rf"(?:[+-]?\d+|{_LEAD}(?:(?:[{group}]|{_GROUP})\d{{3}})+)(?:[{point}]\d+)?{_EXPONENT}"
    )
    for point, group in ((".", ","), (",", "."))
}
_TO_PLAIN = {
    ".": str.maketrans("", "", ", '\u2019\u00a0\u202f"),
    ",": str.maketrans(",", ".", ". '\u2019\u00a0\u202f"),
}
_EITHER_WAY = re.compile(rf"{_LEAD}[.,]\d{{3}}")


class Decimals:
    """Rewrites such numbers plainly. `1,234` is read only in a file that shows its decimal mark."""

    def __init__(self, rows: list[list[str]]) -> None:
        self.always = False
        self._learn(rows)

    def _learn(self, rows: list[list[str]]) -> None:
        cells = {cell.strip() for cells in rows for cell in cells}
        readings = {cell: _marks(cell) for cell in cells}
        shown = {marks[0] for marks in readings.values() if len(marks) == 1}
        self._mark = next(iter(shown)) if len(shown) == 1 else None
        # With none of these in its first rows, only a row that has a comma needs a look.
        self.always |= self._mark == "," or any(
            marks and re.search(_GROUP, cell) for cell, marks in readings.items()
        )
        self.doubtful = None if shown else _whole_or_grouped(rows)
        self.unsettled = not shown and not any(map(_EITHER_WAY.fullmatch, cells))

    def settle(self, cells: list[str]) -> None:
        """After rows of whole numbers, the first other number shows the mark or is in doubt."""
        if any(_marks(cell.strip()) and re.search("[.,]", cell) for cell in cells):
            self._learn([cells])
            doubts = (cell for cell in cells if _EITHER_WAY.fullmatch(cell.strip()))
            self.doubtful = None if self._mark else next(doubts, None)

    def rewrite(self, cell: str) -> str:
        text, mark = cell.strip(), self._mark
        if mark == "," and text.replace(",", "", 1).isdecimal():
            return text.replace(",", ".")
        if mark is None or not _SPELLINGS[mark].fullmatch(text):
            marks = _marks(text)
            if not marks or _EITHER_WAY.fullmatch(text):
                return cell
            mark = marks[0]
        return text.translate(_TO_PLAIN[mark])


def _marks(text: str) -> list[str]:
    """The decimal marks with which the text is a number."""
    return [mark for mark, spelling in _SPELLINGS.items() if spelling.fullmatch(text)]


def _whole_or_grouped(rows: list[list[str]]) -> str | None:
    """A value such as 1.234 or 1,234 that nothing explains: any with a comma, or among integers."""
    for column in zip(*rows, strict=False):
        cells: list[str] = [cell.strip() for cell in column]
        for cell in filter(_EITHER_WAY.fullmatch, cells):
            if "," in cell or any(map(str.isdecimal, cells)):
                return cell
            break
    return None
