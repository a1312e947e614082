"""Files as people save them give the clean file's rows, or a message with the file and line."""

import contextlib
import csv
import gzip
import io
import itertools
import json
import os
import re
import subprocess
import sys
import zipfile
from datetime import date, datetime, time, timedelta
from pathlib import Path

import openpyxl
import pandas
import pytest
from hypothesis import given
from hypothesis import strategies as st

from judgekit_core import Harness, InputError, load_config, load_dataset, read_rows
from judgekit_core.tables.limits import MAX_COLUMNS, MAX_LINE_CHARS, MAX_NESTING
from judgekit_core.tables.writer import write_sheet

ROWS = [
    {"id": "007", "input": "Is the café open; or not?", "output": 'It’s "open", €5'},
    {"id": "8", "input": "two\nlines", "output": "  indented"},
]
GRID = [list(ROWS[0]), *(list(row.values()) for row in ROWS)]
JSONL = "".join(json.dumps(row, ensure_ascii=False) + "\n" for row in ROWS)


def as_csv(grid=GRID, **dialect):
    text = io.StringIO()
    csv.writer(text, **{"lineterminator": "\n", **dialect}).writerows(grid)
    return text.getvalue()


def saved(name, content):
    Path(name).write_bytes(content.encode() if isinstance(content, str) else content)
    return name


def rows_of(source, columns=None):
    return [row for _, row in read_rows(source, columns, expect=("id", "input", "output"))]


def workbook(*sheets):
    book = openpyxl.Workbook()
    for grid in sheets:
        sheet = book.create_sheet()
        for cells in grid:
            sheet.append(cells)
    book.save("book.xlsx")
    return "book.xlsx"


SAME_TABLE = {
    "clean.csv": as_csv(),
    "crlf.csv": as_csv().replace("\n", "\r\n"),
    "old-mac.csv": as_csv().replace("\n", "\r"),
    "no-last-line-end.csv": as_csv().rstrip(),
    "semicolons.csv": as_csv(delimiter=";"),
    "tabs.tsv": as_csv(delimiter="\t"),
    "tabs.txt": as_csv(delimiter="\t"),
    "pipes.csv": as_csv(delimiter="|"),
    "declared.csv": "sep=;\n" + as_csv(delimiter=";"),
    "all-quoted.csv": as_csv(quoting=csv.QUOTE_ALL),
    "header-case.csv": as_csv([[" ID ", "Input", "OUTPUT\xa0"], *GRID[1:]]),
    "title.csv": "Golden set, March\n\n" + as_csv(),
    "padded-title.csv": "Golden set;;\n;;\n" + as_csv(delimiter=";"),
    "title-with-a-known-word.csv": "output\n" + as_csv(),
    "empty-rows.csv": as_csv([[], GRID[0], ["", " ", ""], GRID[1], [], GRID[2], ["", "", ""]]),
    "spare-columns.csv": as_csv([[*cells, "", ""] for cells in GRID]),
    "pandas-index.csv": pandas.DataFrame(ROWS).to_csv(),
    "joined.csv": as_csv([GRID[0], GRID[1], GRID[0], GRID[2]]),
    "joined-in-another-order.csv": as_csv([GRID[0], GRID[1], GRID[0][::-1], GRID[2][::-1]]),
    "joined-in-another-case.csv": as_csv([*GRID[:2], ["\ufeffID", "Input", "OUTPUT"], GRID[2]]),
    "joined-with-quotes.csv": "".join(
        "\ufeff" + as_csv(grid, quoting=csv.QUOTE_ALL)
        for grid in (GRID[:2], [GRID[0][::-1], GRID[2][::-1]])
    ),
    "clean.jsonl": JSONL,
    "crlf.jsonl": "\n" + JSONL.replace("\n", "\r\n \r\n"),
    "key-case.jsonl": JSONL.replace('"id"', '" ID "', 1),
    "lines.json": JSONL,
    "lines.txt": JSONL,
    "list.json": json.dumps(ROWS),
    "list.jsonl": json.dumps(ROWS, indent=2),
    "wrapped.json": json.dumps({"version": 2, "items": ROWS}, indent=2),
}


@pytest.mark.parametrize("name", SAME_TABLE)
def test_every_way_of_saving_gives_the_same_rows(name):
    assert rows_of(saved(name, SAME_TABLE[name])) == ROWS


@pytest.mark.parametrize(
    ("name", "encoding"),
    [
        *itertools.product(
            ["clean.csv", "declared.csv", "clean.jsonl", "list.json"],
            ["utf-8-sig", "utf-16", "utf-16-le", "utf-16-be"],
        ),
        ("clean.csv", "cp1252"),
        ("declared.csv", "cp1252"),
    ],
)
def test_every_encoding_gives_the_same_rows(name, encoding):
    assert rows_of(saved(name, SAME_TABLE[name].encode(encoding))) == ROWS


@pytest.mark.parametrize(
    ("encoding", "text"),
    [
        *(("cp1252", text) for text in ["é", "£3", "Größe", "“hi”", "25°C über", "Åsa we’re"]),
        ("cp1251", "Где мой заказ?"),
        ("shift_jis", "店は九時に開きます。"),
        ("gbk", "我的订单在哪里？"),
        ("euc_kr", "제 주문은 어디에 있나요?"),
        ("cp1250", "Gdzie jest moje zamówienie? Łódź"),
        ("cp1253", "Πού είναι η παραγγελία μου"),
        ("utf-16", "店は九時に開きます。"),
        ("utf-8", "दुकान\u2028नौ\x85बजे 👩‍🔬"),
    ],
)
def test_short_files_in_the_encodings_that_excel_saves(encoding, text):
    content = f"id,input\n1,{text}\n".encode(encoding)
    assert rows_of(saved("a.csv", content)) == [{"id": "1", "input": text}]


def test_the_first_accent_may_come_late():
    content = "id,input\n" + "1,plain\n" * 40_000 + "2,café\n"
    assert rows_of(saved("a.csv", content.encode("cp1252")))[-1]["input"] == "café"


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.csv", "id,input\n1,a\n2,b,c\n", "a.csv, line 3: this row has 3 cells"),
        ("a.csv", 'T\nid,input,output\n1,"a\nb",c\n2,b\n', "a.csv, line 5: this row has 2 cells"),
        ("a.csv", "id,input\n1,a\n2,b,\n", "line 3: this row has 3 cells"),
        ("a.csv", 'id,input\n1,"never closed\n2,b\n', "line 2: a quote in this row is not closed"),
        ("a.csv", "id,Input,input\n1,a,b\n", "line 1: two columns are called 'input'"),
        ("a.csv", "id,score\n1,1\n2,0\nTotal,1\n\n", "line 4: this row looks like a total"),
        ("a.csv", "id;x;score\n1;a;1\n;Average:;50,0 %\n", "line 3: this row looks like a total"),
        ("a.csv", "id,input\n", "a.csv: it has no rows"),
        ("a.csv", "", "a.csv: it has no rows"),
        ("a.csv", gzip.compress(b"id\n1\n", mtime=0), "compressed with gzip"),
        ("a.csv", b"\0" * 100, "not a text file"),
        ("a.jsonl", JSONL.encode() + b'{"id": "\xe9"}\n', "a.jsonl, line 3: damaged text"),
        ("a.jsonl", JSONL.encode() * 999 + b'{"id": "\xe9"}\n', "line 1999: damaged text"),
        ("a.jsonl", JSONL.encode("cp1252"), "a.jsonl, line 1: damaged text"),
        ("a.json", b'[\n{"id": "\xe9"}]', "a.json, line 2: damaged text"),
        ("a.csv", "id,expected\n1,['a' 'b']\n", "line 2: the list ['a' 'b'] lacks commas"),
        ("a.csv", "id;expected\n1;2.500\n2;0,5\n", "line 3: the file has a decimal comma"),
        ("a.csv", "id;expected\n1;1,25 €\n2;12.000 €\n", "'12.000 €' could be in thousands"),
        ("a.parquet", b"PAR1\x15cut off", "not a readable Parquet file"),
        ("a.xls", b"\xd0\xcf\x11\xe0\xa1\xb1", "an old (.xls)"),
        ("a.xlsx", b"PK\x03\x04cut off", "not a readable xlsx workbook"),
        ("a.jsonl", '{"id": 1}\n\n{"id": 2,}\n', "a.jsonl, line 3: not JSON"),
        ("a.jsonl", '{"id": 1}\n{"id": 2, "inp', "a.jsonl, line 2: not JSON"),
        ("a.jsonl", '{"id": 1}\n[1]\n', "line 2: not a JSON object"),
        ("a.json", '[\n{"id": 1},\n{"id" 2}\n]', "a.json, line 3: not JSON"),
        ("a.json", '[\n{"id": 1},\n7\n]', "a.json, line 3: not a JSON object"),
        ("a.json", '{"train": [{"id": 1}], "test": [{"id": 2}]}', "several lists of rows"),
        ("a.json", pandas.DataFrame(ROWS).to_json(), 'orient="records"'),
    ],
    ids=lambda value: str(value)[:30],
)
def test_a_bad_file_is_named_with_its_line_and_cause(name, content, message):
    with pytest.raises(InputError, match=re.escape(message)):
        rows_of(saved(name, content))


def test_an_item_called_total_is_data():
    assert len(rows_of(saved("a.csv", "id,input\ntotal,1\nsum,Add 2 and 2\n"))) == 2


def test_a_missing_file_and_a_folder_are_named():
    for path in ("absent.csv", "."):
        with pytest.raises(InputError, match="cannot read it"):
            rows_of(path)


def test_a_pipe_is_read():
    read, write = os.pipe()
    os.write(write, JSONL.encode())
    os.close(write)
    assert rows_of(f"/dev/fd/{read}") == ROWS
    os.close(read)


def test_nan_and_half_an_emoji_as_python_writes_them():
    line = json.dumps({"id": 1, "score": float("nan"), "output": "cut \ud83d"})
    assert rows_of(saved("a.jsonl", line)) == [{"id": 1, "score": None, "output": "cut ?"}]


@pytest.mark.parametrize(
    ("cell", "value"),
    [
        ('["a", "b"]', ["a", "b"]),
        ("['a', \"it's\"]", ["a", "it's"]),
        ("['a','it\\'s']", ["a", "it's"]),
        ('["#DIV/0!"]', ["#DIV/0!"]),
        ("[1, 2]", "[1, 2]"),
        ("['a', print(1)]", "['a', print(1)]"),
    ],
)
def test_a_cell_may_list_accepted_answers(cell, value):
    path = saved("a.csv", as_csv([["id", "expected"], ["1", cell]]))
    assert rows_of(path)[0]["expected"] == value


@pytest.mark.parametrize("name", ["a.csv", "a.jsonl", "a.xlsx"])
def test_own_columns_are_mapped(name):
    write_sheet(name, [{"User Question": "q", "Answer": "a", "output": "old"}])
    mapped = rows_of(name, {"input": "user question", "output": "ANSWER", "id": "User Question"})
    assert mapped == [{"id": "q", "input": "q", "output": "a", "original_output": "old"}]
    with pytest.raises(InputError, match=r"unknown column 'answr'\. Did you mean 'answer'"):
        rows_of(name, {"output": "Answr"})


def test_data_in_code():
    assert rows_of({key.upper(): value for key, value in row.items()} for row in ROWS) == ROWS
    frame = pandas.DataFrame({"id": [1, 2], "score": [0.5, None]})
    assert rows_of(frame) == [{"id": 1, "score": 0.5}, {"id": 2, "score": None}]
    with pytest.raises(InputError, match="line 2: this row is of type str"):
        rows_of([{"id": 1}, "two"])


def test_a_workbook_is_read_from_the_sheet_with_the_table():
    path = workbook(
        [["Notes"], ["by", "whom"]], [["Golden set"], [], GRID[0], GRID[1], [], GRID[2]]
    )
    assert list(read_rows(path, expect=["id"])) == [(4, ROWS[0]), (6, ROWS[1])]


def test_a_workbook_keeps_zero_false_and_dates():
    path = workbook([["id", "a", "b", "c"], [0, False, datetime(2024, 2, 1), None]])
    assert rows_of(path) == [{"id": 0, "a": False, "b": "2024-02-01"}]


@pytest.mark.parametrize("name", ["a.csv", "a.tsv", "a.jsonl"])
def test_cells_of_a_megabyte(name):
    rows = [{"id": str(n), "input": '店, "x";\n' * 2**17} for n in range(3)]
    write_sheet(name, rows)
    assert rows_of(name) == rows


def test_nesting_is_read_up_to_the_limit():
    def nested(levels):
        return saved("a.jsonl", '{"input":' * levels + "1" + "}" * levels)

    assert len(rows_of(nested(MAX_NESTING))) == 1
    with pytest.raises(InputError, match="line 1: nested deeper than the limit"):
        rows_of(nested(MAX_NESTING + 1))


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces the memory cap")
def test_input_past_a_limit_is_refused_under_a_memory_cap():
    def sparse(name, start):
        os.truncate(saved(name, start), 2**32)
        return name

    with zipfile.ZipFile("bomb.xlsx", "w") as archive:
        archive.writestr("sheet.xml", "")
        archive.infolist()[0].file_size = 2**30
    limits = {
        sparse("line.jsonl", '{"id": 1}\n{"input": "' + "a" * 99): "line 2: over the limit of 16",
        sparse("line.csv", "id,input\n1," + "a" * 99): "line 2: over the limit of 16 Mi",
        sparse("whole.json", '[{"input": "' + "a" * 99): "over the limit of 256 MiB",
        saved(
            "cell.csv", 'id,input\n1,"' + "a" * 1023 + f"{'a' * 1023}\n" * 2**14
        ): "over the limit",
        saved("deep.jsonl", '{"input":' + "[" * 10**6): "nested deeper",
        saved("deep.json", "[" * 10**6): "nested deeper",
        saved("wide.csv", "id" + "," * (MAX_LINE_CHARS // 2)): f"{MAX_COLUMNS:,} columns",
        "bomb.xlsx": "unpacks to over the limit",
    }
    script = """if True:
        import resource, sys
        from judgekit_core import InputError, read_rows
        resource.setrlimit(resource.RLIMIT_DATA, (400 * 2**20,) * 2)
        for name in sys.argv[1:]:
            try:
                print(len(list(read_rows(name))))
            except InputError as error:
                print(error)
    """
    environment = os.environ | {"OPENBLAS_NUM_THREADS": "1"}  # openpyxl imports numpy
    said = subprocess.check_output([sys.executable, "-c", script, *limits], env=environment)
    for line, message in zip(said.decode().splitlines(), limits.values(), strict=True):
        assert message in line


FORMULAS = ["=1+1", "+1", "-2", "@SUM(A1)", "\t=1", " =1", "＝1", "'=1", "'\u2060a", "_x000D_"]


@pytest.mark.parametrize("name", ["a.csv", "a.tsv", "a.xlsx", "a.jsonl"])
def test_a_written_sheet_reads_back_unchanged(name):
    rows = [{"id": str(n), "output": text} for n, text in enumerate([*FORMULAS, "\x1b[0m"])]
    write_sheet(name, rows)
    assert rows_of(name) == rows


def test_an_empty_cell_does_not_turn_a_frames_integers_into_floats():
    frame = pandas.read_csv(io.StringIO("a,b\n7,0.5\n,\n8,2\n"), skip_blank_lines=False)
    assert repr([[*row.values()] for row in rows_of(frame)]) == "[[7, 0.5], [None, None], [8, 2.0]]"


def test_a_time_is_written_as_iso_8601():
    write_sheet("a.csv", [{"id": "a", "time": datetime(2024, 2, 1, 9, 30)}])
    assert rows_of("a.csv") == [{"id": "a", "time": "2024-02-01T09:30:00"}]


def test_no_written_cell_is_a_formula():
    for name in ("a.csv", "a.xlsx"):
        write_sheet(name, [{"=output": text} for text in FORMULAS])
    cells = [cell for (cell,) in csv.reader(Path("a.csv").read_text("utf-8-sig").splitlines())]
    assert not [cell for cell in cells if cell.lstrip()[0] in "=+-@＝"]
    assert {cell.data_type for cell in openpyxl.load_workbook("a.xlsx").active["A"]} == {"s"}


def test_text_too_long_for_a_workbook_is_refused_and_not_cut():
    with pytest.raises(InputError, match="row 2: 'output' is longer than"):
        write_sheet("a.xlsx", [{"output": "a" * 40_000}])
    assert not Path("a.xlsx").exists()


texts = st.text(st.characters(codec="utf-8", exclude_characters="\r"), min_size=1)


@given(st.lists(texts | st.text('",;\t|\n= a', min_size=1), min_size=1, max_size=5))
def test_any_text_survives_a_csv(outputs):
    rows = [{"id": str(n), "output": text} for n, text in enumerate(outputs)]
    write_sheet("a.csv", rows)
    assert rows_of("a.csv") == rows


@given(
    st.sampled_from(["a.csv", "a.json", "a.jsonl"]),
    st.binary() | st.text('{}[]":,;\n \\id1').map(str.encode),
)
def test_any_bytes_give_rows_or_a_message(name, content):
    with contextlib.suppress(InputError):
        assert all(isinstance(row, dict) for row in rows_of(saved(name, content)))


def test_an_encoding_overrides_the_detected_one():
    path = saved("a.csv", ("id,input\n" + "1,where is it\n" * 50 + "2,Москва\n").encode("cp1251"))
    assert list(read_rows(path, encoding="cp1251"))[-1][1]["input"] == "Москва"
    with pytest.raises(InputError, match="line 52: damaged text"):
        list(read_rows(path, encoding="utf-8"))
    with pytest.raises(InputError, match="unknown encoding 'klingon'"):
        list(read_rows(path, encoding="klingon"))


def test_two_sheets_with_a_table_are_both_named_and_one_can_be_chosen(judgekit_cli):
    header = ["id", "expected", "output"]
    path = workbook([header, ["a", "x", "x"]], [header[::-1], ["y", "x", "b"]], [header])
    with pytest.raises(InputError, match="the sheets 'Sheet1' and 'Sheet2' each hold a table"):
        load_dataset(path)
    with pytest.raises(InputError, match="unknown sheet 'Shet2'"):
        load_dataset(path, sheet="Shet2")
    saved("judgekit.toml", f'dataset = "{path}"\nsheet = "sheet2"\n[metrics.m]\nuse = "exact"')
    assert load_config().load_dataset()[0].id == "b"
    graded = judgekit_cli("grade", path, "--grader", "exact", "--sheet", "Sheet1", "--json")
    assert json.loads(graded.stdout)["metrics"]["exact"]["passed"] == 1


@pytest.mark.parametrize(
    ("value", "number_format", "text"),
    [
        (0.35, "0%", "35%"),
        (0.07, "0.0%", "7.0%"),
        (True, "General", "TRUE"),
        (7, "000", "007"),
        (12.5, "0.00", "12.50"),
        (1234.5, '"$"#,##0.00', "$1,234.50"),
        (-3, "#,##0.00_);[Red](#,##0.00)", "(3.00)"),
        (-3.5, "0.00\\ [$€-407]", "-3.50 €"),
        (time(9, 30), "h:mm", "9:30"),
        (time(21, 5), "h:mm AM/PM", "9:05 PM"),
        (timedelta(hours=26, minutes=3), "[h]:mm:ss", "26:03:00"),
        (date(2024, 2, 1), "d mmm yyyy", "1 Feb 2024"),
        (date(2024, 2, 1), "mm-dd-yy", "2024-02-01"),
        (3.14159, "0.00", "3.14159"),
        (1500, "0.0E+00", "1500"),
    ],
)
def test_a_workbook_cell_passes_exact_against_the_text_that_it_shows(
    registry, value, number_format, text
):
    book = openpyxl.Workbook()
    for cells in (["id", "expected", "output"], ["a", value, text]):
        book.active.append(cells)
    book.active["B2"].number_format = number_format
    book.save("a.xlsx")
    assert Harness({"m": registry.grader("exact")}).run("a.xlsx").scores("m") == {"a": 1}


def test_a_score_in_a_workbook_keeps_its_value():
    book = openpyxl.load_workbook(workbook([["id", "score"], ["a", 1234]]))
    book["Sheet1"]["B2"].number_format = "#,##0"
    book.save("book.xlsx")
    assert rows_of("book.xlsx") == [{"id": "a", "score": 1234}]


@pytest.mark.parametrize("grader", ["numeric", "exact"])
@pytest.mark.parametrize("error", ["#DIV/0!", " #REF! ", "#ДЕЛ/0!"])
def test_a_formula_error_is_no_expected_answer(registry, grader, error):
    grid = [["id", "expected", "output"], ["a", error, "0"], ["b", "0", "0"]]
    rows = [dict(zip(grid[0], cells, strict=True)) for cells in grid[1:]]
    for path in (saved("a.csv", as_csv(grid)), workbook(grid), rows):
        run = Harness({"m": registry.grader(grader)}).run(path)
        assert run.scores("m") == {"a": None, "b": 1}


def test_a_second_sheet_with_one_column_fewer_is_not_dropped():
    header, row = ["id", "expected", "output"], ["a", "x", "x"]
    with pytest.raises(InputError, match="each hold a table"):
        load_dataset(workbook([header, row], [[*header, "slice"], [*row, "s"]]))


def test_a_joined_header_may_rename_a_column():
    path = saved("a.csv", "id,output,note\n1,x,n\noutput,id,remark\ny,2,r\n")
    assert [(item.id, item.output) for item in load_dataset(path)] == [("1", "x"), ("2", "y")]


def test_parquet_keeps_an_index_of_consecutive_ids():
    frame = pandas.DataFrame({"input": ["x", "y"]}, pandas.RangeIndex(5, 7, name="id"))
    frame.to_parquet("a.parquet")
    assert [item.id for item in load_dataset("a.parquet")] == ["5", "6"]


def test_a_frames_named_index_is_kept():
    frame = pandas.DataFrame(ROWS)
    assert rows_of(frame.set_index("id")) == ROWS
    assert rows_of(frame.set_index(["id", "input"])) == ROWS
    assert rows_of(frame.set_index("id", drop=False)) == ROWS


def test_parquet_as_pandas_writes_it():
    frame = pandas.DataFrame(ROWS).assign(expected=[["a", "b"], None], score=[0.5, None])
    frame.set_index("id").to_parquet("a.parquet")
    extra = [{"expected": ["a", "b"], "score": 0.5}, {"expected": None, "score": None}]
    assert rows_of("a.parquet") == [row | more for row, more in zip(ROWS, extra, strict=True)]


@pytest.mark.parametrize("name", ["a.csv", "a.jsonl", "a.xlsx"])
def test_a_mapping_reaches_inside_a_column(name):
    metadata = {"Topic": "billing", "turns": [{"text": "hi"}, {"text": "bye"}], "gen.model": "m"}
    write_sheet(name, [{"id": "a", "metadata": metadata, "a.b": "flat"}, {"id": "b"}])
    columns = {
        "slice": "metadata.topic",
        "output": "metadata.turns.-1.text",
        "model": "metadata.gen.model",
        "input": "a.b",
    }
    first, second = load_dataset(name, columns)
    assert (first.slice, first.output, first.input) == ("billing", "bye", "flat")
    assert (first.get("model"), second.slice) == ("m", None)
    with pytest.raises(InputError, match=r"no row has a value at 'metadata\.topc'"):
        load_dataset(name, {"slice": "metadata.topc"})
    with pytest.raises(InputError, match=r"unknown column 'meta\.topic'"):
        load_dataset(name, {"slice": "meta.topic"})


def test_a_column_can_be_declared_to_hold_json():
    path = saved("a.csv", as_csv([["id", "output"], ["1", '"teal"'], ["2", '"a\\nb"']]))
    assert [row["output"] for row in rows_of(path, {"output": "output:json"})] == ["teal", "a\nb"]
    with pytest.raises(InputError, match="line 2: 'output' holds 'teal', not JSON"):
        rows_of(saved("b.csv", "id,output\n1,teal\n"), {"output": "output:json"})


def test_a_label_studio_export_gives_a_row_for_each_annotation():
    def result(choice):
        return [{"from_name": "right", "type": "choices", "value": {"choices": [choice]}}]

    note = {"from_name": "note", "type": "textarea", "value": {"text": ["vague"]}}
    annotations = [
        {"completed_by": 1, "result": result("Pass")},
        {"completed_by": {"id": 2}, "result": [*result("Fail"), note]},
        {"completed_by": 3, "result": [], "was_cancelled": True},
    ]
    predictions = [{"result": result("Pass")}]
    tasks = [
        {"id": 41, "data": {"id": "a", "Output": "x"}, "annotations": annotations},
        {"id": 42, "data": {"Output": "y"}, "annotations": [], "predictions": predictions},
    ]
    assert rows_of(saved("export.json", json.dumps(tasks))) == [
        {"id": "a", "output": "x", "rater": 1, "right": "Pass", "human": "Pass"},
        {"id": "a", "output": "x", "rater": 2, "right": "Fail", "note": "vague", "human": "Fail"},
        {"id": 42, "output": "y"},
    ]
