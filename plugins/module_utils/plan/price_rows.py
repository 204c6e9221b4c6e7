"""The rows of a price file, grouped by what they sell. A file as published is checked without splitting its rows."""

from __future__ import annotations

import csv
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from operator import itemgetter
from typing import TypeAlias

# Region, zone, price and spot price, as written.
Sale = tuple[str, str, str, str]

_NUMBER = r"[0-9]{1,20}+\.[0-9]{1,30}+|[0-9]{0,20}+"
_TEXT = r'[^,"\r\n\0]{0,9999}+|"[^"\r\n\0]{0,9999}"'


@dataclass(slots=True)
class SplitRows:
    """One flat list spares an object for each row."""

    cells: list[str]

    def __iter__(self) -> Iterator[Sale]:
        cells = iter(self.cells)
        return zip(cells, cells, cells, cells, strict=True)

    def __len__(self) -> int:
        return len(self.cells) // 4

    def prices(self, use_spot: bool) -> list[str]:
        return self.cells[2 + use_spot :: 4]

    def floor(self) -> float:
        return 0.0


@dataclass(slots=True)
class UnsplitRows:
    """Most rows are of machines that the task does not want, and are never read."""

    blocks: list[str]
    sale_columns: Sequence[int]
    width: int

    def __iter__(self) -> Iterator[Sale]:
        # One more empty cell stands for absent columns.
        lines = "".join(self.blocks)[:-1].replace("\n", ",\n") + ","
        return map(itemgetter(*self.sale_columns), csv.reader(lines.split("\n"), skipinitialspace=True))

    def __len__(self) -> int:
        return sum(block.count("\n") for block in self.blocks)

    def prices(self, use_spot: bool) -> list[str]:
        text, column = "".join(self.blocks), self.sale_columns[2 + use_spot]
        if '"' in text or column < 0:
            return [sale[2 + use_spot] for sale in self]
        return text[:-1].replace("\n", ",").split(",")[column :: self.width]

    def floor(self) -> float:
        """No price but 0 is below this. A plain number under 1 holds `0.`, and one under 0.1 holds `0.0`."""
        text = "".join(self.blocks)
        return 0.0 if "0.0" in text else 0.1 if "0." in text else 1.0


Rows: TypeAlias = "SplitRows | UnsplitRows"


def group_as_published(
    text: str, is_number: Sequence[bool], shape_columns: Sequence[int], sale_columns: Sequence[int]
) -> dict[tuple[str, ...], UnsplitRows] | None:
    """The rows under the first line, by their cells in `shape_columns`; -1 is an absent column.

    None unless every row is whole and every number plain. The careful reader then takes over.
    """
    cells = [_NUMBER if number else _TEXT for number in is_number]
    captured = sorted(column for column in set(shape_columns) if column >= 0)
    first = ",".join(f"({cell})" if at in captured else f"(?:{cell})" for at, cell in enumerate(cells))
    alike = ",".join(
        f"\\{captured.index(at) + 1}" if at in captured else f"(?:{cell})" for at, cell in enumerate(cells)
    )
    if len(captured) > 99:  # the most that a pattern can refer back to
        return None
    block = re.compile(f"{first}()\n(?:{alike}\n)*")  # the empty group stands for absent columns
    shape_of = itemgetter(*(captured.index(column) if column >= 0 else -1 for column in shape_columns))
    groups: dict[tuple[str, ...], UnsplitRows] = {}
    position = text.find("\n") + 1
    while found := block.match(text, position):
        rows, shape = found[0], shape_of(found.groups())
        if '"' in rows:
            shape = tuple(cell.strip('"') for cell in shape)
        if shape in groups:
            groups[shape].blocks.append(rows)
        else:
            groups[shape] = UnsplitRows([rows], sale_columns, len(cells))
        position = found.end()
    return groups if position == len(text) else None
