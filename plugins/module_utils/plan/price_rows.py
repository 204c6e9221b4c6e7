"""The rows of a price file, grouped by what they sell. A file as published is checked without splitting its rows."""

from __future__ import annotations

import csv
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import repeat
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
        text = "".join(self.blocks)[:-1]
        if '"' in text or " " in text:
            # One more empty cell stands for absent columns.
            lines = (text.replace("\n", ",\n") + ",").split("\n")
            return map(itemgetter(*self.sale_columns), csv.reader(lines, skipinitialspace=True))
        cells = text.replace("\n", ",").split(",")
        region, zone, price, spot = (cells[at :: self.width] if at >= 0 else repeat("") for at in self.sale_columns)
        return zip(region, zone, price, spot, strict=False)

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
) -> dict[tuple[str, ...], dict[str, UnsplitRows]] | None:
    """The rows under the first line, by size and then by type. `shape_columns` has the type first; -1 is absent.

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
    type_group, *size_groups = (captured.index(at) + 1 if at >= 0 else len(captured) + 1 for at in shape_columns)
    sizes: defaultdict[tuple[str, ...], dict[str, UnsplitRows]] = defaultdict(dict)
    position, width = text.find("\n") + 1, len(cells)
    while found := block.match(text, position):
        rows, name, size = found[0], found[type_group], found.group(*size_groups)
        if '"' in rows:
            name, size = name.strip('"'), tuple(cell.strip('"') for cell in size)
        types, name = sizes[size], name.strip()
        if name in types:
            types[name].blocks.append(rows)
        else:
            types[name] = UnsplitRows([rows], sale_columns, width)
        position = found.end()
    return sizes if position == len(text) else None
