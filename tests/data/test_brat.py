import pytest

import harness
from harness.core.errors import InputError
from harness.data.adapters import read_brat

TEXT = "Tamoxifen or placebo.\nWe measured pain and nausea in Zürich. Pain fell."
ANN = (
    "T2\toutcome 43 49\tnausea\nT1\toutcome 34 38\tpain\nT3\toutcome 61 65\tPain\n"
    "T4\tdrug 0 9;13 20\tTamoxifen placebo\nT5\tText 53 59\tZürich\n#1\tAnnotatorNotes T1\tunsure\n"
)


def read(folder, files, encoding="utf-8"):
    for name, text in files.items():
        (folder / name).write_bytes(text.encode(encoding))
    return read_brat({name: folder / name for name in files}, "corpus")


@pytest.mark.parametrize(
    ("encoding", "end"), [("utf-8", "\n"), ("utf-8-sig", "\r\n"), ("utf-16", "\r\n"), ("cp1252", "\n")]
)
def test_spans_of_one_type_are_joined_in_the_order_of_the_text(tmp_path, encoding, end):
    files = {"007.txt": TEXT, "007.ann": ANN, "b.txt": "Nothing.", "b.ann": "", "README": "-"}
    table = read(tmp_path, {name: text.replace("\n", end) for name, text in files.items()}, encoding)
    assert table.rows == [
        {"id": "007", "text": TEXT, "drug": "Tamoxifen placebo", "outcome": "pain; nausea", "span.Text": "Zürich"},
        {"id": "b", "text": "Nothing.", "drug": "", "outcome": "", "span.Text": ""},
    ]
    assert len(table.notices) == (2 if encoding == "cp1252" else 0)


def test_a_declared_type_is_a_column_even_without_spans(tmp_path):
    conf = "[entities]\n# A comment\ndose\n!Group\n\tage\n[relations]\ntreats\tArg1:dose, Arg2:age\n"
    assert read(tmp_path, {"a.txt": "x", "a.ann": "", "annotation.conf": conf}).columns == ["id", "text", "dose", "age"]


def test_attributes_are_not_dropped_in_silence(tmp_path):
    (notice,) = read(tmp_path, {"a.txt": TEXT, "a.ann": ANN + "A1\tNegated T1\n"}).notices
    assert "1 line of attributes" in notice


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({"a.txt": TEXT}, "a.txt: has no .ann file"),
        ({"a.ann": ANN}, "a.ann: has no .txt file"),
        ({"a.csv": ""}, "names no .txt and .ann files"),
        ({"a.txt": TEXT, "a.ann": "\nT1 drug 0 9 Tamoxifen"}, "a.ann:2: this is not a brat annotation"),
        ({"a.txt": "Another text.", "a.ann": ANN}, "a.ann:1: 'nausea' is not in the .txt file"),
    ],
)
def test_files_that_do_not_pair_up_are_refused(tmp_path, files, message):
    with pytest.raises(InputError, match=message):
        read(tmp_path, files)


@pytest.mark.parametrize("path", ["corpus/*", "corpus"])
def test_a_card_reads_a_folder_of_them(project, path):
    project.write("corpus/a.txt", TEXT)
    project.write("corpus/a.ann", ANN)
    dataset = {"splits": {"test": {"path": path, "adapter": "brat"}}, "label": None, "positive": None}
    first = {"kind": "trivial-extractor", "answer": "first-sentence"}
    result = project.run({"first": first}, dataset | {"extract": {"drug": "drug"}}, ["rouge1"])
    assert result.systems["first"].metrics["rouge1"].value == pytest.approx(0.8)
    assert project.outputs("first")[0]["item"] == "a"


def test_the_pico_corpus_has_the_fields_that_its_datasheet_counts(mirror):
    (table,) = harness.load("pico-extraction").dataset.source[0].read("test")
    columns = ["text", "total-participants", "eligibility", "intervention", "control", "outcome", "location"]
    assert [sum(bool(row[name]) for row in table.rows) for name in columns] == [100, 80, 90, 100, 95, 94, 14]
    assert "8523049" in {row["id"] for row in table.rows}
