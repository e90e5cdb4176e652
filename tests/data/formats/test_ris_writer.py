import io
import tempfile
from pathlib import Path

import rispy
from hypothesis import given
from hypothesis import strategies as st

from harness.data.formats.ris import write_ris
from harness.data.readers import read_table
from harness.data.table import tidy

PIECES = ["\n", "\r\n", "\r", "\t", " ", "\\", "ER  - ", "TY  - JOUR", "harness a: b", ";", ": ", '"', "é", "7", "x"]
HOSTILE = st.lists(st.sampled_from(PIECES), max_size=8).map("".join)


def written(rows):
    file = io.StringIO(newline="")
    write_ris(rows, file)
    return file.getvalue()


def test_every_tag_of_a_ris_record_survives(read):
    tags = ["TY  - CONF", "TI  - Same", "T1  - Same", "AB  - One", "AB  - Two", "N2  - Other", "A1  - Ames, A."]
    tags += ["KW  - a; b", "KW  - c", "DO  - doi:10.1000/x", "PY  - 2020/05//", "SP  - 1", "EP  - 9", "N1  - Mine"]
    tags += ["ZZ  - Unknown", "UR  - https://a.example/?x=1;y=2", "UR  - https://b.example", "ER  - "]
    again = written(read("a.ris", "\n".join(tags)).rows)
    assert sorted(filter(None, again.splitlines())) == sorted(tags)


def test_a_row_of_a_table_gets_tags_that_another_program_reads(read):
    table = read("a.csv", 'PMID,Title,Authors,Journal/Book,DOI,ID\n12,A trial,"Ames A, Bell BC.",BMJ,10.1000/x,k1')
    text = written(row | {"decision": "include", "score": 0.25} for row in table.rows)
    (record,) = rispy.loads(text)
    assert (record["title"], record["doi"], record["accession_number"]) == ("A trial", "10.1000/x", "12")
    assert (record["authors"], record["secondary_title"]) == (["Ames, A", "Bell, BC"], "BMJ")
    assert {"harness decision: include", "harness score: 0.25", "harness ID: k1"} <= set(record["notes"])


def test_further_columns_come_back_and_are_replaced_when_written_again(read):
    first = read("a.ris", written([{"title": "A", "decision": "include", "duplicate_of": None}])).rows[0]
    assert first.items() >= {"decision": "include", "duplicate_of": ""}.items()
    again = written([first | {"decision": "exclude"}])
    assert "include" not in again
    assert read("a.ris", again).rows == [first | {"decision": "exclude"}]


def test_medline_tags_never_become_ris_tags_of_another_meaning(read):
    once = written(read("a.nbib", "PMID- 1\nIS  - 1234-5678\nTI  - A").rows)
    (row,) = read("a.ris", written(read("a.ris", once).rows)).rows
    assert (row["medline.IS"], row.get("issue")) == ("1234-5678", "")


@given(
    st.lists(
        st.dictionaries(st.sampled_from(["title", "abstract", "authors", "url", "doi"]) | HOSTILE, HOSTILE),
        min_size=1,
        max_size=3,
    )
)
def test_any_text_reads_back_whole_and_forges_no_record(rows):
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "a.ris")
        path.write_bytes(written(rows).encode())
        back = read_table(path).rows
    for row, read in zip(rows, back, strict=True):
        assert {name: read.get(name, "") for name in row} == {name: tidy(value) for name, value in row.items()}


def test_no_program_can_take_a_value_for_a_tag():
    breaks = ["\n", "\r", "\u2028", "\x85", "\f", "\n  "]
    text = written({"title": f"A{mark}ER  - {mark}TY  - JOUR", f"a{mark}TY  - X": "b"} for mark in breaks)
    assert sum(line.strip().startswith(("TY  -", "ER  -")) for line in text.splitlines()) == 2 * len(breaks)
