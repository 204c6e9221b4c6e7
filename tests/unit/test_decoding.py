import os

import pytest
from ansible_collections.skylaunch.cluster.plugins.module_utils.decoding import decode, decode_spreadsheet

UNICODE = ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32"]


@pytest.mark.parametrize("text", ["*~\n.*\n", "*.[oa]\n*~\n#*#\n", "run: echo ✅🚀→°\n", "# coding: latin-1\né\n", ""])
def test_short_text_full_of_signs_is_never_taken_for_another_encoding(text):
    assert [decode(text.encode(name)) for name in UNICODE] == [text] * len(UNICODE)


def test_stray_bytes_are_an_error_unless_they_may_be_part_of_a_name():
    with pytest.raises(UnicodeDecodeError):
        decode(b"caf\xe9\n")
    assert decode(b"caf\xe9\n", lenient=True) == os.fsdecode(b"caf\xe9\n")
    assert decode("big\n".encode("utf-16") + b"x", lenient=True).startswith("big\n")


@pytest.mark.parametrize("region", ["Bács", "São Paulo", "Zürich", "1\xa0234", "€", "a \N{EN DASH} b"])
@pytest.mark.parametrize("rows", [1, 500])
def test_a_table_reads_the_same_in_unicode_and_in_windows_code_page(region, rows):
    text = "InstanceType,Region,Price\n" + '"a","north","1.5"\n' * rows + f'"b","{region}","2"\n'
    assert {decode_spreadsheet(text.encode(name)) for name in [*UNICODE, "cp1252"]} == {text}


def test_a_title_in_another_code_page_leaves_the_table_readable():
    table = "InstanceType,Region,Price\na,north,1.5\n"
    assert decode_spreadsheet(f"価格、一覧\n{table}".encode("shift-jis")).endswith(table)
