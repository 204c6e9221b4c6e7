"""Reads the bytes of a `vms.csv`, as published or as a spreadsheet saved it."""

from __future__ import annotations

import contextlib
import csv
import io
import math
import re
from array import array
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import chain, groupby, islice
from operator import itemgetter
from typing import NamedTuple

from ..decoding import decode_spreadsheet
from ..errors import InputError
from ..task.model import Accelerator

_SHAPE = ("InstanceType", "AcceleratorName", "AcceleratorCount", "vCPUs", "MemoryGiB")
_SALE = ("Region", "AvailabilityZone", "Price", "SpotPrice")
_KNOWN = {name.lower(): name for name in (*_SHAPE, *_SALE, "GpuInfo")}
_NO_NUMBER = {"", "-", "nan", "na", "n/a", "#n/a", "none", "null"}
_GROUPED = re.compile(r"[1-9]\d{0,2}([.,]\d{3})")
_LINES_ABOVE_HEADER = 20


class Size(NamedTuple):
    """Thousands of instance types come in a few sizes."""

    accelerator: Accelerator | None
    cpus: float | None
    memory: float | None
    details: Mapping[str, str]

    @property
    def instance_type(self) -> None:
        return None


@dataclass(slots=True)
class Rows:
    """Each row's region, zone, price and spot price, as written. One flat list spares an object for each row."""

    cells: list[str]

    def __iter__(self) -> Iterator[tuple[str, str, str, str]]:
        cells = iter(self.cells)
        return zip(cells, cells, cells, cells, strict=True)

    def __len__(self) -> int:
        return len(self.cells) // 4

    def prices(self, use_spot: bool) -> list[str]:
        return self.cells[2 + use_spot :: 4]


@dataclass(frozen=True)
class PriceFile:
    sizes: Sequence[tuple[Size, Mapping[str, Rows]]]  # by instance type; "" is an accelerator that is sold apart
    number: Callable[[str], float | None]  # what a written number means

    @property
    def row_count(self) -> int:
        return sum(len(rows) for size, types in self.sizes for rows in types.values())


class _BadFileError(Exception):
    def __init__(self, reason: str, line: int | None = None) -> None:
        super().__init__(f"{f', line {line}' if line else ''}: {reason}")


def parse(content: bytes, name: str) -> PriceFile:
    """Raises an `InputError` that starts with `name` for anything but a whole price list."""
    try:
        return _parse(_decode(content).replace("\N{NO-BREAK SPACE}", " "))
    except _BadFileError as error:
        raise InputError(f"{name}{error}.") from None


def _decode(content: bytes) -> str:
    if content.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0", b"\x1f\x8b")):
        raise _BadFileError("this is a workbook or an archive, not a price list in CSV")
    text = decode_spreadsheet(content)
    if text is None:
        raise _BadFileError("the file is cut short, or is not text")
    return text


def _find_header(text: str) -> tuple[int, str, list[str]]:
    """The header's line, the separator and the columns' names."""
    if text[:1000].lstrip().startswith("<"):
        raise _BadFileError("this is an HTML page, not a price list")
    if not text[:1000].strip():
        raise _BadFileError("the file is empty")
    for number, line in enumerate(islice(io.StringIO(text[:20000], newline=""), _LINES_ABOVE_HEADER), 1):
        for separator in ",;\t|":
            cells = next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])
            names = [_KNOWN.get(re.sub(r"[\W_]", "", cell).lower(), cell.strip()) for cell in cells]
            if len(set(names) & set(_KNOWN.values())) < 2:
                continue
            for needed in (("InstanceType", "AcceleratorName"), ("Region",), ("Price", "SpotPrice")):
                if not set(needed) & set(names):
                    raise _BadFileError(f"the column {needed[0]} is missing, or the file is cut short", number)
            if twice := [name for name in _KNOWN.values() if names.count(name) > 1]:
                raise _BadFileError(f"the column {twice[0]} is there twice", number)
            return number, separator, names
    raise _BadFileError("this is not a price list: no line names the columns InstanceType, Region and Price")


def _rows(text: str, header_line: int, separator: str, width: int) -> Iterator[list[str]]:
    """Each row, with one more empty cell at its end that stands for absent columns."""
    # A StringIO would hold four bytes for each character.
    lines = io.TextIOWrapper(io.BytesIO(text.encode()), encoding="utf-8", newline="")
    reader = csv.reader(islice(lines, header_line, None), delimiter=separator, skipinitialspace=True)
    short_rows: dict[int, int] = {}  # for each length, the first line that has it
    row: list[str] = []
    length = width
    try:
        for row in reader:
            length = len(row)
            if length != width:
                if "".join(row[width:]).strip():
                    raise _BadFileError(f"{length} values under {width} columns", header_line + reader.line_num)
                if length < width:
                    # Some spreadsheets leave out the empty cells at a row's end.
                    short_rows.setdefault(length, reader.line_num)
                    row += [""] * (width - length)
            row.append("")
            yield row
    except csv.Error as error:
        raise _BadFileError(f"not CSV ({error})", header_line + reader.line_num) from None
    ends_early = short_rows.get(length) == reader.line_num and "".join(row).strip()
    if text.count('"') % 2 or (ends_early and (length < width - 1 or not text.endswith(("\n", "\r")))):
        raise _BadFileError("the file is cut short", header_line + reader.line_num)


def _parse(text: str) -> PriceFile:
    header_line, separator, names = _find_header(text)
    extras = [name for name in names if name and name not in _KNOWN.values()]
    shape_columns = [names.index(name) if name in names else -1 for name in (*_SHAPE, *extras)]
    sale_columns = [names.index(name) if name in names else -1 for name in _SALE]
    groups = _group(_rows(text, header_line, separator, len(names)), shape_columns, sale_columns, text, names[-1])
    cells = [cell for key, sales in groups.items() for cell in (*key[2:5], *sales[2::4], *sales[3::4])]
    number = _plain_number if _are_plain(cells) else _numbers(sorted(set(cells)), text).get
    sizes = [
        (_size(key, extras, number), products)
        for key, types in _by_size(groups).items()
        if (products := {name: rows for name, rows in types.items() if name or key[0].strip()})
    ]
    if not sizes:
        raise _BadFileError("the file has no rows, so it is cut short")
    return PriceFile(sizes, number)


def _group(
    rows: Iterator[list[str]], shape_columns: list[int], sale_columns: list[int], text: str, last_name: str
) -> dict[tuple[str, ...], list[str]]:
    sale_of = itemgetter(*sale_columns)
    groups: dict[tuple[str, ...], list[str]] = {}
    key: tuple[str, ...] = ()
    for key, alike in groupby(rows, itemgetter(*shape_columns)):
        groups.setdefault(key, []).extend(chain.from_iterable(map(sale_of, alike)))
    if key and not text.endswith(("\n", "\r")) and last_name in _SALE[:2]:
        column = _SALE.index(last_name)
        places = {place for sales in groups.values() for place in sales[column::4]}
        _refuse_half_a_place(groups[key][column - 4], places, text)
    return {key: sales for key, sales in groups.items() if key[0].strip() or key[1].strip()}


def _by_size(split: Mapping[tuple[str, ...], list[str]]) -> dict[tuple[str, ...], dict[str, Rows]]:
    sizes: dict[tuple[str, ...], dict[str, Rows]] = {}
    for key, sales in split.items():
        sizes.setdefault(key[1:], {}).setdefault(key[0].strip(), Rows([])).cells.extend(sales)
    return sizes


def _size(cells: tuple[str, ...], extras: list[str], number: Callable[[str], float | None]) -> Size:
    name, count = cells[0].strip(), number(cells[1])
    accelerator = Accelerator(name, count or 1) if name and count != 0 else None
    details = {extra: cell.strip() for extra, cell in zip(extras, cells[4:], strict=True) if cell.strip()}
    return Size(accelerator, number(cells[2]), number(cells[3]), details)


def _refuse_half_a_place(last_cell: str, places: Collection[str], text: str) -> None:
    """`us-ea` at the very end, with `us-east-1` above it."""
    begins_another = any(other != last_cell and other.startswith(last_cell) for other in places)
    if last_cell and begins_another and not re.search(re.escape(last_cell) + r'"?[\r\n]', text):
        raise _BadFileError("the file is cut short", len(text.splitlines()))


def _plain_number(cell: str) -> float | None:
    return float(cell) if cell else None


def _are_plain(cells: list[str]) -> bool:
    """The quick check, which most files pass."""
    with contextlib.suppress(ValueError):
        values = array("d", map(float, filter(None, cells)))
        return min(values) >= 0 and math.isfinite(sum(values))
    return False


def _numbers(cells: Collection[str], text: str) -> dict[str, float | None]:
    """The file as a whole shows whether a comma is its decimal mark."""
    bare = {
        cell: re.sub(r"US\$|USD|[\s$']", "", cell) if not cell.replace(".", "").isdigit() else cell for cell in cells
    }
    telling = [digits for digits in bare.values() if not _GROUPED.fullmatch(digits)]
    commas = [digits for digits in telling if digits.rfind(",") > digits.rfind(".")]
    points = sum(digits.rfind(".") > digits.rfind(",") for digits in telling)
    mark, grouping = (",", ".") if len(commas) > points else (".", ",")
    numbers: dict[str, float | None] = {}
    for cell, digits in bare.items():
        if digits.lower() in _NO_NUMBER:
            numbers[cell] = None
            continue
        if grouping in digits:
            grouped = re.fullmatch(rf"[1-9]\d{{0,2}}([{grouping}]\d{{3}})+([{mark}]\d*)?", digits)
            digits = digits.replace(grouping, "") if grouped and (commas or points) else "?"
        try:
            numbers[cell] = number = float(digits.replace(mark, "."))
        except ValueError:
            number = math.nan
        if not 0 <= number < math.inf:
            found = re.search(rf'(?m)(^|\r|[,;\t|"] *){re.escape(cell)}([,;\t|"\r]|$)', text)
            line = len(re.findall(r"\r\n?|\n", text[: found.end(1)])) + 1 if found else None
            raise _BadFileError(f"{cell!r} stands where a number such as 1{mark}25 belongs", line)
    return numbers
