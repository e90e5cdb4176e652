import json

import pytest

import harness
from harness import InputError
from harness.data.formats.ris import write_ris
from tests.support.pdf import lines, write_pdf

JATS = """<article><front><article-meta><article-id pub-id-type="pmid">{}</article-id></article-meta></front>
<body><p>From XML.</p></body></article>"""


def load(project, source, **more):
    dataset = {"splits": {"test": source}, "text": "full_text"} | more
    return harness.load(project.card({"always": {"kind": "llm"}}, dataset))


def joined(project, ids, column="id", texts="texts", **join):
    project.csv("labels.csv", [{column: one, "design": ["rct", "other"][at % 2]} for at, one in enumerate(ids)])
    source = {"path": "labels.csv", "join": {"texts": texts, "id": column} | join}
    data = load(project, source, id=column).data()
    return {example.item.id: example.item.text for example in data.test}, "\n".join(data.notices)


@pytest.fixture
def texts(project):
    write_pdf(project.folder / "texts/1.pdf", lines(["From a PDF."]))
    project.write("texts/more/2.txt", "From a note.")
    project.write("texts/PMC9.nxml", JATS.format(3))
    return project.folder / "texts"


def test_texts_join_by_file_name_or_by_their_own_id(project, texts):
    found, _ = joined(project, ["3", "1", "2"], "pmid")
    assert found == {"3": "From XML.", "1": "From a PDF.", "2": "From a note."}


def test_dois_and_pmcids_match_however_they_are_written(project, texts):
    project.write("texts/10.1000_AB.c.txt", "By DOI.")
    assert joined(project, ["https://doi.org/10.1000/ab.C", "1.pdf"])[0]["https://doi.org/10.1000/ab.C"] == "By DOI."
    assert joined(project, ["9", "1"], "PMCID")[0]["9"] == "From XML."


def test_a_table_of_texts_joins_by_its_column(project):
    project.write("1.jsonl", "\n".join(json.dumps({"ID": one, "full_text": f"Text {one}"}) for one in ("01", "1", "7")))
    found, notices = joined(project, ["1", "01"], texts="1.jsonl")
    assert found == {"1": "Text 1", "01": "Text 01"}
    assert "1 text (7 (1.jsonl:3))" in notices


def test_missing_and_extra_texts_are_named(project, texts):
    with pytest.raises(InputError, match=r"(?s)no text for 1 id \(404\).*1 text \(PMC9.nxml\)"):
        joined(project, ["1", "2", "404"])
    found, notices = joined(project, ["1", "2", "404"], missing="drop")
    assert list(found) == ["1", "2"]
    assert "left out, because texts has none: 1 id (404)" in notices and "1 text (PMC9.nxml)" in notices
    found, notices = joined(project, ["1", "2", "404"], missing="blank")
    assert found["404"] == "" and "with a blank text, because texts has none: 1 id (404)" in notices


def test_two_texts_for_one_id_are_an_error(project, texts):
    project.write("texts/1.txt", "Another.")
    with pytest.raises(InputError, match=r"several texts for 1 id \(1 \(1.pdf, 1.txt\)\)"):
        joined(project, ["1", "2"])


def test_rows_that_share_an_id_share_its_text_and_are_named(project, texts):
    project.csv("labels.csv", [{"id": "1", "design": "rct"}, {"id": "1", "design": "other"}])
    data = load(project, {"path": "labels.csv", "join": {"texts": "texts/*.pdf", "id": "id"}}, id=None).data()
    assert [example.item.text for example in data.test] == ["From a PDF."] * 2
    assert any("in several rows, which get the same text: 1 id (1)" in notice for notice in data.notices)


def test_a_text_that_cannot_be_read_is_an_error_unless_the_card_allows_for_it(project, texts):
    write_pdf(texts / "4.pdf", lines(["Secret."]), locked=True)
    with pytest.raises(InputError, match=r"(?s)cannot be read for 1 id \(4\).*4.pdf: is encrypted"):
        joined(project, ["1", "4", "2"])
    found, notices = joined(project, ["1", "4", "2"], missing="blank")
    assert found == {"1": "From a PDF.", "4": "", "2": "From a note."}
    assert "4.pdf: is encrypted" in notices and "cannot be read: 1 id (4)" in notices
    assert list(joined(project, ["1", "4", "2"], missing="drop")[0]) == ["1", "2"]


def test_a_link_in_a_folder_cannot_lead_a_card_outside(project, texts, tmp_path):
    (tmp_path / "private.txt").write_text("Private.")
    (texts / "4.txt").symlink_to(tmp_path / "private.txt")
    with pytest.raises(InputError, match="is outside"):
        joined(project, ["1", "4"])


def test_joined_texts_count_among_a_sources_files(project, texts):
    pinned = {"url": "https://example.org/labels.csv", "sha256": "0" * 64, "join": {"texts": "texts", "id": "id"}}
    card = load(project, pinned)
    ((_, (source,)),) = card.dataset.sources()
    assert not source.pinned
    assert texts / "more/2.txt" in card.files
    assert source.standalone(project.folder.parent)[0]["join"]["texts"] == [{"path": "project/texts"}]


def test_a_card_reads_a_folder_of_tables_and_stops_at_a_broken_one(project):
    project.write("parts/a.csv", "id,full_text,design\n1,One,rct\n")
    project.write("parts/b.jsonl", '{"id": 2, "full_text": "Two", "design": "other"}')
    project.write("parts/README.md", "About")
    data = load(project, "parts", slices=["file"]).data()
    assert [example.slices["file"] for example in data.test] == ["a.csv", "b.jsonl"]
    assert any("README.md" in notice for notice in data.notices)
    project.write("parts/c.jsonl", "{")
    with pytest.raises(InputError, match=r"c\.jsonl:1: .*JSON"):
        load(project, "parts").data()


def test_labels_in_ris_that_we_wrote_reload_and_a_wrong_one_is_named_by_line(project):
    def gold(*labels):
        with (project.folder / "out.ris").open("w", newline="") as file:
            write_ris(({"title": f"Study {at}", "keep": label} for at, label in enumerate(labels)), file)
        settings = {"id": None, "text": "title", "label": "keep", "positive": "yes", "where": {"keep": {"not": ""}}}
        return [example.gold for example in load(project, "out.ris", **settings).data().test]

    assert gold(1, "1.0", "Yes", None, 0, "No") == ["true"] * 3 + ["false"] * 2
    with pytest.raises(InputError, match=r"out\.ris:11: the label 'perhaps'"):
        gold("yes", "no", "perhaps", *["yes", "no"] * 10)
