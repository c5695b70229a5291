"""Every format gives the events that a plain long table would."""

import gzip
import json
import random
import subprocess
import sys
import zipfile
from datetime import UTC, datetime

import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pytest

from nearkin.data.events import UNTIMED, Kind
from nearkin.errors import InvalidInputError
from nearkin.files import delimited, records, source, table
from nearkin.files.options import FileOptions
from nearkin.files.ratings import read_ratings

RATING, INTERACTION = Kind.RATING, Kind.INTERACTION
RATINGS = [("Zoë", "007", 4.5), ("Zoë", "7", 3), ("17", "7", 1)]
RECORDS = [{"userId": user, "movieId": item, "rating": rating} for user, item, rating in RATINGS]
FRAME = pd.DataFrame(RECORDS)


def reader(path):
    def read(content, scale=None, **options):
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return read_ratings(path, FileOptions(**options), scale)

    return read


@pytest.fixture
def read(tmp_path):
    return reader(tmp_path / "data")


@pytest.fixture
def small_sections(monkeypatch):
    monkeypatch.setattr(delimited, "BLOCK_BYTES", 64)
    monkeypatch.setattr(table, "SECTION_BLOCKS", 2)


def triples(reading, kind=RATING):
    batch = reading.batch
    assert (batch.kinds == kind).all()
    columns = zip(batch.users, batch.items, batch.values.tolist(), strict=True)
    return [(batch.user_ids[user], batch.item_ids[item], value) for user, item, value in columns]


def workbook(path, **sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    book.save(path)
    return path


FORMS = {
    "records": json.dumps(RECORDS, indent=1),
    "in an envelope": json.dumps({"count": 3, "results": RECORDS}),
    "lines": "".join(json.dumps(record) + "\r\n\n" for record in RECORDS),
    "gzip lines": gzip.compress(FRAME.to_json(orient="records", lines=True).encode()),
    "utf-16": json.dumps(RECORDS, ensure_ascii=False).encode("utf-16"),
    "nested": json.dumps([{"user": {"id": u}, "item": {"id": i}, "stars": r} for u, i, r in RATINGS]),
    "keyed by user and item": '{"Zoë": {"007": 4.5, "7": 3}, "17": {"7": "1"}}',
    "lists by user": '{"Zoë": [{"sku": "007", "score": 4.5}, {"sku": 7, "score": 3}], "17": [{"sku": 7, "score": 1}]}',
    "arrays": json.dumps(RATINGS),
    "columns": json.dumps(FRAME.to_dict("list")),
    **{f"pandas {orient}": FRAME.to_json(orient=orient) for orient in ("columns", "index", "split", "table")},
    "parquet": FRAME.to_parquet(),
    "wide": "Cust_Id,007,7\nZoë,4.5,3\n17,,1\n",
    "wide from a spreadsheet": "Ratings;;\n\n;007;7;Total\nZoë;4,5;3;7,5\n\n17; ;1;1\nTotal;4,5;4;8,5\n",
    "wide from R": '"","user","007","7"\n"1","Zoë",4.5,3\n"2","17",,1\n',
}


@pytest.mark.parametrize("content", FORMS.values(), ids=FORMS)
def test_every_form_gives_the_same_ratings(read, content):
    assert triples(read(content)) == RATINGS


def test_a_field_may_first_appear_in_the_last_record(read, monkeypatch):
    monkeypatch.setattr(records, "_BATCH_BYTES", 1000)
    lines = [{"user": user, "item": "a"} for user in range(500)] + [{"item": "b\nc", "rating": 4, "user": 500.0}]
    batch = read("\n".join(map(json.dumps, lines))).batch
    assert (batch.kinds[-2:].tolist(), batch.item_ids, batch.user_ids[-1]) == ([1, 0], ["a", "b\nc"], "500")


@pytest.mark.parametrize("odd", [2**64 - 1, "2020-01-01", "007", 7.5])
def test_json_lines_keep_an_odd_id_in_any_batch(read, monkeypatch, odd):
    monkeypatch.setattr(records, "_BATCH_BYTES", 5000)
    rows = [(user, "a", 1 + user % 2 / 2) for user in range(230)] + [(odd, "b", 3)] * 300
    lines = "".join(json.dumps({"user": user, "item": item, "rating": rating}) + "\n" for user, item, rating in rows)
    assert triples(read(lines)) == [(str(user), item, rating) for user, item, rating in rows]


def test_a_workbook_gives_ids_and_times_as_they_show(tmp_path):
    moment = datetime(2020, 2, 1, 9, 30)
    rows = [
        ["Sales"],
        [],
        [None, "CustomerID", "StockCode", "Quantity", "InvoiceDate"],
        [None, 17850, "007", 6, moment],
    ]
    path = workbook(tmp_path / "a.xlsx", cover=[["Exported today"]], sales=[*rows, [None, None, "x", 1, moment]])
    reading = read_ratings(path)
    assert triples(reading, INTERACTION) == [("17850", "007", 6)]
    assert reading.batch.times.tolist() == [moment.replace(tzinfo=UTC).timestamp() * 10**6]
    assert reading.warnings == [
        "read only sheet 'sales'; --sheet chooses another: 'cover'",
        "skipped 1 row with no user (row 5)",
    ]
    with pytest.raises(InvalidInputError, match="--sheet 'Sales' is not one of 'cover', 'sales'"):
        read_ratings(path, FileOptions(sheet="Sales"))


def test_a_workbooks_rows_keep_their_numbers_below_empty_ones(tmp_path):
    path = workbook(tmp_path / "a.xlsx", one=[[], [], ["user", "item", "rating"], ["a", "b", "good"]])
    with pytest.raises(InvalidInputError, match="row 4, column 'rating': 'good'"):
        read_ratings(path)


def test_data_frames_are_read_whatever_their_types():
    frame = pd.DataFrame(
        {
            "CustomerID": [17850, None, 12],
            "StockCode": pd.Categorical(["a", "b", "a"]),
            "stars": np.float32([4.1, 2, 3]),
            "date": pd.to_datetime(["2020-01-01 01:00", "2020-01-02 01:00", None]).tz_localize("Europe/Berlin"),
            "tags": [["x"], [], None],
        }
    )
    for given in frame, pa.table(frame), frame.set_index("CustomerID"):
        reading = read_ratings(given)
        assert triples(reading) == [("17850", "a", np.float32(4.1)), ("12", "a", 3)]
        assert reading.batch.times.tolist() == [1577836800 * 10**6, UNTIMED + 1]
    with pytest.raises(InvalidInputError, match="int: is neither a path nor a data frame"):
        read_ratings(5)


@pytest.mark.parametrize("index", [pd.RangeIndex(1, 3, name="userId"), pd.Index(["1", "2"])])
def test_a_pivoted_frame_has_its_users_in_the_index(index):
    frame = pd.DataFrame({10: [5, None], 20: [3, 4]}, index=index)
    assert triples(read_ratings(frame)) == [("1", "10", 5), ("1", "20", 3), ("2", "20", 4)]


REFUSALS = [
    ('{"user": 1, "item": 2}\n\n{"user": 1, "item": }\n', "line 3, character 21 is not valid JSON"),
    (f"```json\n{json.dumps(RECORDS)}\n```", "line 1, character 1 is not valid JSON"),
    ("[" * 100_000, "nested too deeply"),
    ("[]", "is empty"),
    ('"",""', "is empty"),
    ("".join(f'{{"field{n}": 1}}\n' for n in range(1001)), "more than 1,000 field names"),
    (b"user,item\n\x00\xff\x01\x02\xfe,\x00\x00\x03", "name its --encoding"),
    (FRAME.to_parquet()[:-20], "damaged Parquet"),
    (b"\xd0\xcf\x11\xe0", "save it as xlsx"),
]


@pytest.mark.parametrize(("content", "message"), REFUSALS, ids=[message for _, message in REFUSALS])
def test_a_refusal_names_the_cause(read, content, message):
    with pytest.raises(InvalidInputError, match=message):
        read(content)


@pytest.mark.parametrize(
    ("item", "encoding"),
    [
        ("чай", "cp1251"),
        ("mąka", "cp1250"),
        ("Dvořák", "cp1250"),
        ("černý čaj", "cp1250"),
        ("kırmızı çaydanlık", "cp1254"),  # noqa: RUF001
        ("ψωμί", "cp1253"),
        ("红楼梦", "gbk"),
    ],
)
def test_another_code_page_is_refused_until_it_is_named(read, item, encoding):
    content = f"user,item\nann,{item}\n".encode(encoding)
    with pytest.raises(InvalidInputError, match=r"is not utf-8 text at .* name its --encoding"):
        read(content)
    assert read(content, encoding=encoding).batch.item_ids == [item]


@pytest.mark.parametrize("item", ["Amélie", "masło", "чай"])
def test_utf_8_with_one_damaged_byte_is_refused(read, item):
    with pytest.raises(InvalidInputError, match=r"is not utf-8 text at .* name its --encoding"):
        read(f"user,item\nann,{item}\n".encode() + b"bob,caf\xe9\n")


@pytest.mark.parametrize(
    "item", ["crème brûlée", "£5 mug", "Tom\u2019s “best”", "CAFÉ® crème", "½ pint", "Ærø", "ação"]
)
def test_western_text_from_a_spreadsheet_is_read(read, item):
    assert read(("user,item\n" + f"ann,{item}\n" * 50).encode("cp1252")).batch.item_ids == [item]


def test_a_long_cell_is_read_among_rows_of_different_lengths(read):
    assert len(read("user,item,review\nann,a\nbob,b," + "x" * 200_000 + "\n").batch) == 2


def test_a_long_file_may_be_utf_32(read):
    assert read(("user,item\n" + "ann,thé\n" * 40_000).encode("utf-32")).batch.item_ids == ["thé"]


def test_a_fraction_among_json_ids_does_not_round_the_long_ones(read):
    users = ["9007199254740993", "9007199254740992", "7.0"]
    reading = read("".join(f'{{"user": {user}, "item": "a"}}\n' for user in users))
    assert sorted(reading.batch.user_ids) == ["7", "9007199254740992", "9007199254740993"]


@pytest.mark.parametrize(("item", "shown"), [("Größe", "Größe"), ("à la", "à")])
def test_a_code_page_is_shown_by_example_since_another_may_pass_for_it(read, item, shown):
    reading = read(f"user,item\nann,{item}\nbob,{item}\n".encode("cp1252"))
    assert reading.batch.item_ids[0].startswith(shown)
    assert f"which gives {shown!r}; if that is wrong, name the --encoding" in reading.warnings[0]


def test_a_markdown_fence_inside_a_cell_stays(read):
    item = "Run:\n```sh\nmake\n```\nand wait"
    assert sorted(read(f'user,item\nann,"{item}"\nbob,tea\ncy,tea\n').batch.item_ids) == [item, "tea"]


def test_a_quote_far_down_in_tab_separated_text_is_literal_unless_the_file_quotes(read):
    rows = "user\titem\n" + "ann\tx\n" * 200
    assert read(rows + 'a\t"Heroes"\nb\t"Weird Al" Y\n').batch.item_ids == ["x", '"Heroes"', '"Weird Al" Y']
    assert read(rows + 'a\t"7"" single"\nb\t"two\nlines"\n').batch.item_ids == ["x", '7" single', "two\nlines"]


def test_what_unpacks_past_the_limits_is_refused(read, tmp_path, monkeypatch):
    monkeypatch.setattr(source, "UNPACKED_BYTES", 2**20)
    monkeypatch.setattr(records, "DOCUMENT_BYTES", 10)
    with zipfile.ZipFile(tmp_path / "a.xlsx", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("xl/sharedStrings.xml", b" " * 2**21)
    parquet = pd.DataFrame({"user": np.zeros(2**21, np.int8), "item": 1}).to_parquet()
    for content in gzip.compress(b"a,b\n" * 2**20), (tmp_path / "a.xlsx").read_bytes(), parquet:
        with pytest.raises(InvalidInputError, match="200 times its size"):
            read(content)
    with pytest.raises(InvalidInputError, match="JSON Lines has no such limit"):
        read(FORMS["records"])

    book = openpyxl.Workbook()
    book.active["A1"] = book.active["XFD1048576"] = 1
    book.save(tmp_path / "b.xlsx")
    with pytest.raises(InvalidInputError, match="1,048,576 rows by 16,384 columns"):
        read_ratings(tmp_path / "b.xlsx")


def test_sections_give_the_counts_and_lines_of_the_whole_file(read, small_sections):
    draw = random.Random(2)
    rows = [(draw.choice(["", *"abcdefgh"]), draw.randrange(40), draw.randint(1, 5)) for _ in range(300)]
    reading = read("user,item,rating\n" + "".join(f"{user},{item},{rating}\n" for user, item, rating in rows))
    assert triples(reading) == [(user, str(item), rating) for user, item, rating in rows if user]
    assert reading.batch.times.tolist() == list(range(UNTIMED, UNTIMED + len(reading.batch)))

    pairs = [row[:2] for row in rows]
    skipped = [at + 2 for at, pair in enumerate(pairs) if not pair[0]]
    again = [at + 2 for at, pair in enumerate(pairs) if pair[0] and pair in pairs[:at]]
    assert reading.warnings == [f"skipped {len(skipped)} rows with no user (lines {str(skipped[:3])[1:-1]}, ...)"]
    assert reading.repeats() == (len(again), f"lines {str(again[:3])[1:-1]}, ...")


def test_the_first_section_settles_dates_and_decimals_for_the_rest(read, small_sections):
    batch = read("user;item;hours;date\na;x;2,5;13/02/2020\n" + "b;y;1,250;01/02/2020\n" * 30).batch
    assert (batch.values[-1], batch.times[-1]) == (1.25, datetime(2020, 2, 1, tzinfo=UTC).timestamp() * 10**6)


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_memory_follows_the_events_and_not_the_text(tmp_path):
    with gzip.open(tmp_path / "a.gz", "wb", compresslevel=1) as file:
        file.write(b"user,item,review\n")
        for _ in range(200):
            file.write((b"ann,up," + b"so good " * 128 + b"\n") * 1000)
    script = """
import sys
from nearkin.files import source, ratings
def peak():
    return int(open("/proc/self/status").read().split("VmHWM:")[1].split()[0]) >> 10
source.UNPACKED_RATIO, before = 2000, peak()
print(len(ratings.read_ratings(sys.argv[1]).batch), peak() - before)
"""
    rows, mebibytes = map(int, subprocess.check_output([sys.executable, "-c", script, tmp_path / "a.gz"]).split())
    assert rows == 200_000
    assert mebibytes < 150  # of a text of 197
