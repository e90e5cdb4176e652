import sqlite3

import pytest
from hypothesis import given
from hypothesis import strategies as st

import harness
from harness.screen.spool import Spool, SpooledRecord, spooling

COHORT, TRIAL = "We followed a cohort", "Patients were randomly assigned"


def duplicates(library, *records):
    blank = dict.fromkeys(("title", "abstract", "DOI", "PMID"), "") | {"note": "x"}
    result, rows = library.screen([blank | record for record in records])
    assert (len(rows), result.duplicates) == (len(records), sum(bool(row["duplicate_of"]) for row in rows))
    return [row["duplicate_of"] for row in rows]


def test_blank_fields_and_bare_titles_never_match(library):
    stub = {"title": "Editorial", "abstract": "[No abstract available]", "DOI": "NA", "PMID": "0"}
    assert duplicates(library, {}, {}, {"title": "Reply"}, {"title": "Reply"}, stub, stub) == [""] * 6


def test_dois_pmids_and_whole_texts_match_however_they_are_written(library):
    dois = [{"DOI": "10.1000/AbC"}, {"DOI": "https://doi.org/10.1000/abc"}, {"DOI": "10.1000/abcd"}]
    pmids = [{"PMID": "123"}, {"PMID": "123.0"}]
    texts = [{"title": "Gout.", "abstract": COHORT}, {"title": "GOUT", "abstract": COHORT}]
    assert duplicates(library, *dois, *pmids, *texts) == ["", "1", "", "", "4", "", "6"]


def test_the_copy_left_unmarked_is_one_that_will_be_read(library):
    records = [{"abstract": text, "DOI": "10.1000/a"} for text in (COHORT, TRIAL)]
    assert duplicates(library, *records) == ["2", ""]


def test_prisma_counts_an_export_once_under_any_name(library):
    records = [*library.articles(6), {"id": "", "title": "Editorial", "abstract": "", "design": ""}]
    files = [library.project.csv(name, rows) for name, rows in (("a.csv", records), ("b.csv", records[::-1]))]
    (once, _), (twice, rows) = library.screen(files[:1]), library.screen(files)
    assert (twice.prisma, len(rows)) == (once.prisma, 14)


@given(st.lists(st.sets(st.integers(0, 25), max_size=3), max_size=25))
def test_copies_of_copies_are_one_group(records):
    groups = []
    with spooling() as spool:
        for number, marks in enumerate(records, 1):
            spool.add(SpooledRecord(number, 0, 0, []))
            spool.name(number, [bytes([mark]) for mark in marks])
            joined = [group for group in groups if any(marks & records[other - 1] for other in group)]
            groups = [group for group in groups if group not in joined] + [{number}.union(*joined)]
        spool.find_copies()
        spool.add_verdicts((number, 0, None, []) for number in range(1, len(records) + 1))
        spool.mark_duplicates()
        found = {record.number: kept or record.number for record, _, kept in spool.with_verdicts(sort=False)}
    assert found == {number: min(group) for group in groups for number in group}


def test_grouping_ten_times_the_copies_takes_about_ten_times_the_steps():
    def steps(records):
        db, taken = sqlite3.connect(""), []
        spool = Spool(db)
        for number in range(records):
            spool.name(number, [str(number // 2).encode()])
        db.set_progress_handler(lambda: taken.append(1), 100)
        spool.find_copies()
        db.close()
        return len(taken)

    assert steps(2000) < 12 * steps(200)


def test_articles_that_share_a_doi_are_not_passed_off_as_copies(library):
    records = [("Gout in men", "1"), ("Stroke in women", "2"), ("Asthma in children", ""), ("GOUT in men.", "")]
    _, rows = library.screen(
        [{"title": t, "abstract": f"{TRIAL} {t}", "DOI": "10.1000/s1", "PMID": p} for t, p in records]
    )
    assert [row["duplicate_of"] for row in rows] == ["", "", "", "1"]


@pytest.mark.parametrize(("one", "other"), [("1.5 cm", "15 cm"), (".5 mg", "5 mg"), ("1,5", "1 5"), ("<5", ">5")])
def test_texts_that_differ_in_a_number_are_not_copies(library, one, other):
    records = [{"title": "A tumour", "abstract": f"{COHORT}, {size}."} for size in (one, other, one)]
    assert duplicates(library, *records) == ["", "", "1"]


@pytest.mark.parametrize(
    "records",
    [
        [{"patient": patient, "text": "Invasive carcinoma, left breast."} for patient in "AB"],
        [{"title": "Chest X-ray", "text": "No acute disease."}] * 2,
        [{"pmid": "123", "text": passage} for passage in (TRIAL, COHORT)],
    ],
    ids=["a templated report", "one with a title", "passages of one article"],
)
def test_only_an_article_can_be_a_copy(project, records):
    card = project.card({"tfidf": {"kind": "baseline"}})
    assert harness.predict(card, project.csv("new.csv", records), out="out.csv", quiet=True).duplicates == 0
