import contextlib
import csv
import io
import re

import pytest
from ansible_collections.skylaunch.cluster.plugins.module_utils.errors import InputError
from ansible_collections.skylaunch.cluster.plugins.module_utils.plan.offer import Offer, Place
from ansible_collections.skylaunch.cluster.plugins.module_utils.plan.price_file import parse
from ansible_collections.skylaunch.cluster.plugins.module_utils.plan.price_list import PriceList
from ansible_collections.skylaunch.cluster.plugins.module_utils.task.model import Accelerator
from hypothesis import given
from hypothesis import strategies as st

from tests.support import price_lists
from tests.unit.plan.helpers import load_all

CLEAN = (
    "InstanceType,AcceleratorName,AcceleratorCount,vCPUs,MemoryGiB,GpuInfo,Region,Price,SpotPrice\n"
    "small,,0,2.0,3.75,,Bács,0.094,\n"
    "big,RTX PRO 6000,12.0,96.0,1360.0,\"{'Gpus': [{'Name': 'x', 'Count': 12}]}\",\"Ohio, US\",1234.5,1.125\n"
    "gone,,,4,16,,,0.2,0.1\n"
    "spot-only,,,4,16,,north,,0.05\n"
)
BIG = (Place("p", "Ohio, US"), "big", 96, 1360, Accelerator("RTX PRO 6000", 12))
OFFERS = [
    Offer(Place("p", "Bács"), "small", 2, 3.75, None, False, 0.094),
    Offer(*BIG, False, 1234.5),
    Offer(*BIG, True, 1.125),
    Offer(Place("p", "north"), "spot-only", 4, 16, None, True, 0.05),
]


def read(content):
    return list(PriceList("p", parse(content if isinstance(content, bytes) else content.encode(), "vms.csv")).offers())


def resaved(number=str, row=list, **dialect):
    stream = io.StringIO()
    for cells in csv.reader(io.StringIO(CLEAN)):
        cells = [number(cell) if re.fullmatch(r"[\d.]+", cell) else cell for cell in cells]
        csv.writer(stream, **dialect).writerow(row(cells))
    return stream.getvalue()


def european(number):
    return f"{float(number):,}".translate(str.maketrans(",.", ".,"))


SAVED = {
    "clean": CLEAN,
    "byte-order mark and CRLF": resaved().encode("utf-8-sig"),
    "UTF-16 with tabs": resaved(delimiter="\t").encode("utf-16"),
    "Windows-1252": resaved().encode("cp1252"),
    "old Mac line ends": resaved(lineterminator="\r"),
    "semicolons and decimal commas": resaved(european, delimiter=";"),
    "quoted decimal commas": resaved(european),
    "thousands and dollars": resaved(lambda number: f"${float(number):,}"),
    "whole numbers without a point": resaved(lambda number: f"{float(number):g}"),
    "exponents": resaved(lambda number: f"{float(number):.5E}"),
    "all quoted": resaved(quoting=csv.QUOTE_ALL),
    "columns reversed": resaved(row=reversed),
    "empty columns and rows": resaved(row=lambda cells: [*cells, "", ""]) + ",,,,,,,,,,\r\n\r\n",
    "empty last cells left out": CLEAN.replace(",\n", "\n"),
    "separator line and title": "sep=;\nPrices\n\n" + resaved(delimiter=";"),
    "header in other case": CLEAN.replace("InstanceType", " instance type").replace("vCPUs", "VCPUS"),
    "no-break space": CLEAN.replace("Ohio, US", "Ohio,\N{NO-BREAK SPACE}US"),
    "no last newline": CLEAN.rstrip(),
    "a row twice": CLEAN + CLEAN.splitlines(keepends=True)[1],
}


@pytest.mark.parametrize("form", SAVED)
def test_a_resaved_file_reads_the_same(form):
    assert read(SAVED[form]) == OFFERS


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("\n<!DOCTYPE html><title>502</title>", "vms.csv: this is an HTML page"),
        ("404: Not Found", "vms.csv: this is not a price list"),
        (b"PK\x03\x04", "vms.csv: this is a workbook"),
        ("", "vms.csv: the file is empty"),
        (CLEAN.splitlines()[0], "vms.csv: the file has no rows"),
        (CLEAN[: CLEAN.index("'Count'")], "vms.csv, line 3: the file is cut short"),
        (CLEAN[: CLEAN.index("north")] + "\n", "vms.csv, line 5: the file is cut short"),
        (CLEAN.encode("utf-16")[:-1], "vms.csv: the file is cut short"),
        ("InstanceType,Price,Region\na,1,us-east-1\nb,1,us-ea", "vms.csv, line 3: the file is cut short"),
        (CLEAN.replace("0.094", "#DIV/0!"), "vms.csv, line 2: '#DIV/0!' stands where a number"),
        (CLEAN.replace("0.094", "-1"), "vms.csv, line 2: '-1' stands where a number"),
        (CLEAN.replace("1234.5", "1234,5"), "vms.csv, line 3: 10 values under 9 columns"),
        ("InstanceType;Price;Region\na;1,360;x\n", "vms.csv, line 2: '1,360' stands where a number"),
        (CLEAN.replace("Region", "Where"), "vms.csv, line 1: the column Region is missing"),
        (CLEAN.replace("SpotPrice", "Price"), "vms.csv, line 1: the column Price is there twice"),
    ],
)
def test_a_bad_file_is_refused_by_name(content, message):
    with pytest.raises(InputError, match=re.escape(message)):
        read(content)


def test_every_cut_before_a_rows_last_cell_is_refused():
    start = 0
    for line in CLEAN.splitlines(keepends=True):
        for end in range(start + 1, start + line.rindex(",") + 1):
            with pytest.raises(InputError, match=r"vms\.csv"):
                read(CLEAN[:end])
        start += len(line)


@given(st.integers(0, len(CLEAN)), st.integers(0, 9), st.binary(max_size=6))
def test_damage_gives_offers_with_sane_prices_or_an_input_error(position, removed, inserted):
    content = CLEAN.encode()
    with contextlib.suppress(InputError):
        offers = read(content[:position] + inserted + content[position + removed :])
        assert all(offer.place.region and (offer.price is None or offer.price > 0) for offer in offers)


def test_a_price_of_zero_is_unknown():
    assert [offer.price for offer in read("InstanceType,Region,Price,SpotPrice\na,x,2.59,0.00\n")] == [2.59, None]


def test_each_providers_layout_is_read(tmp_path):
    lists = load_all(price_lists.write(tmp_path, price_lists.MACHINES))
    for provider in lists.keys() - {"gcp"}:
        expected = {
            (row["InstanceType"], row["Region"], row["AvailabilityZone"] or None, row["Price"])
            for row in price_lists.rows(provider)
            if row["Region"]
        }
        offers = [offer for offer in lists[provider].offers() if not offer.use_spot]
        assert {(one.instance_type, one.place.region, one.place.zone, one.price) for one in offers} == expected
    assert next(lists["azure"].offers()).details == {"Generation": "V1,V2"}


@pytest.mark.parametrize("line_end", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize("row", ["free,b,north,1", "1,b,north,free"])
def test_a_bad_number_is_located_whatever_the_line_ends(line_end, row):
    with pytest.raises(InputError, match="line 3: 'free' stands where a number"):
        read(line_end.join(["Price,InstanceType,Region,SpotPrice", "1,a,north,1", row, ""]))


CELLS = st.sampled_from(
    ["", "", "a", "b", " a", '"a"', '"a,b"', '""', "2", "2.5", "007", "1e2", "-1", "\f", 'a"', "\\1"]
)
NUMBERS = st.sampled_from(["", "0", "2", "2.5", "007"]) | CELLS


@given(st.lists(st.tuples(CELLS, CELLS, NUMBERS, CELLS, NUMBERS, CELLS), max_size=4), st.integers(1, 2))
def test_line_ends_change_neither_offers_nor_errors(rows, copies):
    def outcome(line_end):
        lines = ["InstanceType,AcceleratorName,vCPUs,Region,Price,Arch", *(",".join(row) for row in rows * copies), ""]
        try:
            file = parse(line_end.join(lines).encode(), "vms.csv")
        except InputError as error:
            return str(error)
        return file.row_count, sorted(map(repr, PriceList("p", file).offers()))

    assert outcome("\n") == outcome("\r\n") == outcome("\r")
