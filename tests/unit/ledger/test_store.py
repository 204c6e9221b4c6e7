"""The ledger's file, whole and damaged."""

import json
import random
import zlib
from concurrent.futures import ThreadPoolExecutor

import pytest
from ansible_collections.skylaunch.cluster.plugins.module_utils.ledger.store import Ledger

from tests.unit.ledger.made_up import moment, report_of, whole_life

FORMAT_1 = (
    '[1,1893459600,["sky-train","aws","us-east-1"],["train","ada","aws/us-east-1",1893456000,3.0,"m5.large",null,'
    'false,{"team":"vision"},"job","tune","abc"],[["i-1","billing",1893456000,null,null,null]],null,["i-1"]]'
)


@pytest.fixture
def ledger(tmp_path):
    return Ledger(tmp_path)


def line(text):
    return b"%08x %s" % (zlib.crc32(text.encode()), text.encode())


def read(ledger):
    warnings = []
    return ledger.read(warnings.append), warnings


def test_format_1_opens_also_with_fields_that_a_later_release_appends(ledger):
    for text in (FORMAT_1, FORMAT_1.replace('"abc"]', '"abc",7]').removesuffix("]") + ",{}]"):
        ledger.append([line(text)])
        sightings, warnings = read(ledger)
        [row] = report_of(sightings).rows
        assert (row["name"], row["cost"], row["labels"], warnings) == ("tune", 3, {"team": "vision"}, [])


def test_a_newer_format_is_named_and_left_alone(ledger):
    ledger.append([line(FORMAT_1), line('[2,"anything"]')])
    sightings, [warning] = read(ledger)
    assert len(sightings) == 1
    assert "newer Skylaunch" in warning


@pytest.mark.parametrize("seed", range(30))
def test_damage_costs_only_the_lines_that_it_touches_and_the_file_is_never_rewritten(ledger, seed):
    dice = random.Random(seed)
    written = [each for number in range(10) for each in whole_life(f"c{number}", number, number + 1)]
    ledger.append(each.encode() for each in written)
    content = bytearray(ledger.file.read_bytes())
    spot = dice.randrange(len(content) - 30)
    content[spot : spot + 20] = dice.choice([bytes(20), dice.randbytes(20), b""])
    content += written[0].encode()[:40]  # a power cut
    ledger.file.write_bytes(content)
    later = whole_life("later", 50, 51)
    for sighting in later:
        ledger.note(sighting)
    sightings, [warning] = read(ledger)
    assert "damaged" in warning
    assert sightings == [each for each in written if each.encode() in content.split(b"\n")] + later
    assert len(sightings) >= len(written)
    assert ledger.file.read_bytes().startswith(content)


def test_no_line_of_another_program_breaks_a_report(ledger):
    def spoilt(value):
        yield from (None, "x", -1, 1e300, float("nan"), [], {}, [[]], {"a": 1})
        for index, member in enumerate(value) if isinstance(value, list) else ():
            yield from ([*value[:index], other, *value[index + 1 :]] for other in spoilt(member))

    ledger.append(line(json.dumps(each)) for each in spoilt(json.loads(FORMAT_1)))
    sightings, warnings = read(ledger)
    assert any("damaged" in warning for warning in warnings)
    assert json.dumps(report_of(sightings).totals(), allow_nan=False)


def test_writers_in_one_home_lose_nothing(ledger):
    lives = [whole_life(f"c{number}", 0, 1) for number in range(40)]
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(lambda life: [Ledger(ledger.folder.parent).note(each) for each in life], lives))
    assert report_of(read(ledger)[0]).total.cost == 80


def test_looking_adds_no_line_and_yet_narrows_the_bounds(ledger):
    launched = whole_life("watched", 0, 9)[0]
    ledger.note(launched)
    for hour in (1, 2, 3):
        ledger.note(launched._replace(at=moment(hour), asked_at=None))
    assert len(ledger.since(0)[0]) == 1
    ledger.note(launched._replace(at=moment(4), asked_at=None, machines=(), subject=None))
    [row] = report_of(read(ledger)[0]).rows
    assert (row["min_cost"], row["max_cost"], ledger.latest()) == (6, 8, [])
