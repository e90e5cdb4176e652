import csv
import random
import shutil
from operator import itemgetter
from pathlib import Path

import pytest

from harness.core.errors import InputError
from harness.data.readers import read_table
from harness.screen import output
from harness.screen.rounds import screen
from tests.screen.conftest import articles

SHEET = Path("review.csv")


def save(rows, path=SHEET):
    output.WRITERS[path.suffix](path, dict.fromkeys(rows[0], 0), rows)
    return path


def rows_of(path=SHEET):
    return read_table(path).rows


def truth(row):
    return "include" if row["design"] == "rct" else "exclude"


def decide(choose, path=SHEET, decision=truth):
    rows = rows_of(path)
    for row in choose([row for row in rows if not row["my_decision"] and not row["duplicate_of"]]):
        row["my_decision"] = decision(row) if callable(decision) else decision
    save(rows, path)


def edit(number, path=SHEET, **cells):
    save([row | cells if row["record_number"] == str(number) else row for row in rows_of(path)], path)


def decisions(path=SHEET):
    return {row["record_number"]: row["my_decision"] for row in rows_of(path) if row["my_decision"]}


def to_the_stop(result, path=SHEET):
    while not result.stop:
        decide(itemgetter(slice(min(result.more, 40))), path)
        result = screen(path)
    return result


@pytest.fixture
def search():
    """300 records, of which 60 are relevant."""
    return save(articles(300, every=5), Path("search.csv"))


@pytest.fixture
def begun(search):
    screen(search, out=SHEET)
    decide(lambda unread: unread[:30])
    return screen(SHEET)


@pytest.fixture
def nearly(begun):
    """Every relevant record is found, and no more have been read since."""
    decide(lambda unread: unread[: 1 + max(at for at, row in enumerate(unread) if row["design"] == "rct")])
    return screen(SHEET)


@pytest.mark.parametrize("name", ["review.csv", "review.tsv", "review.xlsx"])
def test_from_a_random_start_to_the_stop(search, name):
    first = screen(search, out=name)
    assert (first.stop, first.more) == (False, 300)
    assert [row["id"] for row in rows_of(Path(name))] != [row["id"] for row in rows_of(search)]
    result = to_the_stop(first, Path(name))
    prisma, left = result.prisma, [row for row in rows_of(Path(name)) if not row["my_decision"]]
    assert (prisma.found, prisma.included, prisma.left_unread, prisma.screened) == (300, 60, len(left), 300 - len(left))
    assert len(left) > 80
    assert result.p_value < 0.05
    assert f"left {len(left)} records unread" in result.methods


def test_sorting_the_sheet_or_running_again_changes_nothing(nearly):
    before = [row["id"] for row in rows_of()]
    save(sorted(rows_of(), key=lambda row: row["my_decision"] + row["title"], reverse=True))
    again = screen(SHEET)
    assert (again.p_value, again.more, [row["id"] for row in rows_of()]) == (nearly.p_value, nearly.more, before)


def test_the_first_command_again_adds_no_record(search, begun):
    before = decisions()
    for files in ([search], [search, SHEET], [SHEET, search, search]):
        again = screen(files, out=SHEET)
        assert (again.prisma, again.more, decisions()) == (begun.prisma, begun.more, before)


@pytest.fixture
def untitled():
    """Records that nothing but their cells shows to be the same, two of them alike."""
    return [*articles(20), *({"id": "", "title": title, "abstract": "", "design": "no"} for title in "AAB")]


@pytest.mark.parametrize(
    ("name", "changed"),
    [
        ("search (1).csv", list),
        ("search.xlsx", lambda rows: [dict(reversed(row.items())) for row in reversed(rows)]),
        ("exports/search.tsv", list),
        ("part.csv", itemgetter(slice(15, None))),
    ],
    ids=["renamed", "sorted in a workbook", "moved to a folder", "in part"],
)
def test_an_export_under_another_name_adds_no_record(untitled, name, changed):
    Path("exports").mkdir()
    search, _ = save(untitled, Path("search.csv")), save(changed(untitled), Path(name))
    again = Path(name).parts[0]
    for files in ([search, again], [again, search]):
        assert screen(files, out=f"{files[0]}-first.csv").prisma.found == 23
    screen(search, out=SHEET)
    decide(lambda unread: unread[:15])
    before, after = screen(SHEET), screen([SHEET, again])
    assert (after.prisma, after.more, after.p_value) == (before.prisma, before.more, before.p_value)
    assert [name in warning for warning in after.warnings] == [True]


def test_an_extended_export_adds_its_new_records_and_an_overlapping_one_all(untitled):
    screen(save(untitled, Path("search.csv")), out=SHEET)
    extended = save([*articles(2, 100), *untitled], Path("update.csv"))
    assert [screen([SHEET, extended]).prisma.found for _ in range(2)] == [25, 25]
    other = save([*articles(5), *articles(3, 200)], Path("embase.csv"))
    assert ((prisma := screen([SHEET, other]).prisma).found, prisma.duplicates) == (33, 5)
    assert screen([SHEET, other, shutil.copy(other, "again.csv")]).prisma == prisma


def test_files_that_cannot_be_read_are_not_taken_for_each_other():
    Path("papers").mkdir()
    for name in ("a.pdf", "b.pdf"):
        Path("papers", name).write_text(name)
    assert screen("papers", out=SHEET).prisma.found == 2


def test_exclusions_out_of_turn_are_kept_but_are_no_evidence(nearly):
    decide(lambda unread: unread[-nearly.more - 5 :])
    result = screen(SHEET)
    assert (result.stop, result.prisma.screened) == (False, nearly.prisma.screened + nearly.more + 5)
    assert result.p_value >= nearly.p_value
    assert to_the_stop(result).prisma.left_unread > 0


@pytest.mark.parametrize("written", ["", "maybe"])
def test_a_skipped_row_holds_the_stop_and_comes_first(nearly, written):
    skipped = rows_of()[3]["record_number"]
    decide(lambda unread: unread[: nearly.more + 5])
    edit(skipped, my_decision=written)
    result, top = screen(SHEET), rows_of()[0]
    assert (result.stop, result.pending, result.more, result.p_value) == (False, 1, 1, None)
    assert (top["record_number"], top["screen_status"]) == (skipped, "needs a decision")
    edit(skipped, my_decision="no")
    assert screen(SHEET).stop


def test_a_change_of_mind_takes_back_the_stop_and_is_recorded(nearly):
    to_the_stop(nearly)
    last = rows_of()[-20]["record_number"]
    edit(last, my_decision="Yes")
    result = screen(SHEET)
    assert (result.stop, result.prisma.included, "1 decision changed" in result.warnings[0]) == (False, 61, True)
    edit(last, my_decision="")
    assert screen(SHEET).pending == 1
    assert rows_of()[0]["earlier_decisions"] == "exclude, include"


def test_records_added_later_start_the_test_again(nearly):
    stopped = to_the_stop(nearly)
    copies = screen([SHEET, save([row | {"id": "embase"} for row in articles(5, every=5)], Path("copies.csv"))])
    assert (copies.stop, copies.prisma.duplicates, copies.prisma.found) == (True, 5, 305)
    result = screen([SHEET, save(articles(1, 1001, every=5), Path("update.csv"))])
    assert (result.stop, result.p_value, result.prisma.screened) == (False, 1, stopped.prisma.screened)
    assert not screen(SHEET).stop
    assert to_the_stop(result).prisma.left_unread > 0


def test_duplicates_are_no_evidence_and_only_the_inclusion_of_one_counts(search):
    embase = save([row | {"id": f"L{row['id']}"} for row in rows_of(search)], Path("embase.csv"))
    result = screen([search, embase], out=SHEET)
    assert (result.prisma.found, result.prisma.duplicates, result.more) == (600, 300, 300)
    save([row | {"my_decision": row["duplicate_of"] and "exclude"} for row in rows_of()])
    edit(302, my_decision="duplicate")
    assert screen(SHEET).prisma == result.prisma
    edit(301, my_decision="include")
    edit(1, my_decision="exclude")
    result = screen(SHEET)
    assert (result.prisma.screened, result.prisma.included, "counts as included" in result.warnings[-1]) == (1, 1, True)


def test_nor_are_those_that_the_reader_marks(nearly):
    decide(lambda unread: unread[: nearly.more], decision="duplicate")
    result = screen(SHEET)
    assert (result.stop, result.prisma.duplicates) == (False, nearly.more)


def test_the_copy_to_read_has_the_abstract():
    rows = [{"title": "Gout", "abstract": abstract, "doi": "10.1000/1"} for abstract in ("", "Text.")]
    screen(save(rows, Path("search.csv")), out=SHEET)
    assert [(row["abstract"], row["duplicate_of"]) for row in rows_of()] == [("Text.", ""), ("", "2")]


def test_a_record_without_text_goes_to_a_person():
    screen(save([*articles(20), {"id": "blank", "design": "rct"}], Path("search.csv")), out=SHEET)
    assert (rows_of()[0]["id"], rows_of()[0]["screen_status"]) == ("blank", "needs a decision")


def test_decisions_that_come_with_the_records_teach_and_are_no_evidence():
    rows = [row | {"My decision": truth(row) if at < 250 else ""} for at, row in enumerate(articles(300, every=25))]
    result = screen(save(rows, Path("search.csv")), out=SHEET)
    assert (result.prisma.screened, result.stop, {row["design"] for row in rows_of()[:2]}) == (250, False, {"rct"})


def test_the_target_is_remembered(search):
    screen(search, out=SHEET, recall=0.99, confidence=0.9)
    assert ((result := screen(SHEET)).recall, result.confidence) == (0.99, 0.9)
    with pytest.raises(InputError, match=r"such as 0\.95"):
        screen(SHEET, recall=95)


def test_the_usual_words_are_understood_and_others_change_nothing(search):
    screen(search, out=SHEET)
    words = iter(["Yes", "y", " INCLUDE.", "1.0", "TRUE", "No", "n", "Excluded", "0", "FALSE", "out"])
    decide(lambda unread: unread[:11], decision=lambda row: next(words))
    assert ((prisma := screen(SHEET).prisma).screened, prisma.included) == (11, 5)
    for word in ("x", "include?", "no idea", "-1", "#NAME?"):
        edit(rows_of()[0]["record_number"], my_decision=word)
        before = SHEET.read_bytes()
        with pytest.raises(InputError, match=r"review\.csv:2: my_decision is"):
            screen(SHEET)
        assert SHEET.read_bytes() == before


def test_it_survives_a_european_excel():
    odd = [row | {"title": f"=Étude {row['id']} ≥ 65 岁"} for row in articles(30)]
    screen(save(odd, Path("search.csv")), out=SHEET)
    decide(lambda unread: unread[:10])
    rows, before = [row | {"Mine": "kept", "reading_order": "1,0"} for row in rows_of()], decisions()
    with SHEET.open("w", encoding="cp1252", errors="replace", newline="") as file:
        csv.writer(file, delimiter=";").writerows([map(str.upper, rows[0]), *(row.values() for row in rows)])
    assert screen(SHEET).prisma.screened == 10
    assert (decisions(), {row["MINE"] for row in rows_of()}) == (before, {"kept"})


def test_deleted_rows_come_back_or_stop_the_round(nearly):
    before = decisions()
    save(rows_of()[150:-5])
    with pytest.raises(InputError, match="have been deleted"):
        screen(shutil.copy(SHEET, "mailed.csv"))
    result = screen(SHEET)
    assert (result.prisma, result.more, decisions()) == (nearly.prisma, nearly.more, before)


@pytest.mark.parametrize(
    ("columns", "message"),
    [(["my_decision"], "--accept-changes"), (["title", "abstract"], "only some columns were sorted")],
)
def test_sorting_only_some_columns_is_refused(begun, columns, message):
    rows = rows_of()
    shuffled = random.Random(0).sample(rows, len(rows))
    save([row | {name: other[name] for name in columns} for row, other in zip(rows, shuffled, strict=True)])
    with pytest.raises(InputError, match=message):
        screen(SHEET)


def test_many_changes_can_be_meant(begun):
    save([row | {"my_decision": row["my_decision"] and "y"} for row in rows_of()])
    assert screen(SHEET, accept_changes=True).prisma.included == 30


@pytest.mark.parametrize(("lost", "message"), [("screen_key", "not a sheet"), ("my_decision", "Put its heading back")])
def test_a_sheet_that_lacks_a_column_is_left_alone(search, begun, lost, message):
    before = save([{name: row[name] for name in row if name != lost} for row in rows_of()]).read_bytes()
    with pytest.raises(InputError, match=message):
        screen(search, out=SHEET)
    assert SHEET.read_bytes() == before


def test_a_changed_key_is_refused(begun):
    edit(1, screen_key=rows_of()[0]["screen_key"].replace("_w_", "_t_"))
    with pytest.raises(InputError, match="has been changed"):
        screen(SHEET)


def test_an_old_copy_saved_over_the_sheet_loses_nothing(begun):
    old = Path(shutil.copy(SHEET, "open-in-excel.csv"))
    decide(lambda unread: unread[:10])
    screen(SHEET)
    newer = decisions()
    decide(lambda unread: unread[-3:], old)
    shutil.copy(old, SHEET)
    screen(SHEET)
    assert decisions() == newer | decisions(old)


def test_a_sheet_in_the_way_is_combined_and_kept(begun):
    screen(SHEET, out=(second := Path("second.csv")))
    decide(lambda unread: unread[:10], second)
    edit(changed := next(iter(decisions())), second, my_decision="maybe")
    before, typed = second.read_bytes(), decisions(second)
    screen(SHEET, out=second)
    assert (decisions(second), decisions(second)[changed]) == (typed, "maybe")
    assert [path.read_bytes() for path in Path("second-backups").glob("before-*")] == [before]


def test_two_people_can_share_the_reading_but_not_disagree(begun):
    theirs, top = Path(shutil.copy(SHEET, "theirs.csv")), rows_of()[0]["record_number"]
    decide(lambda unread: unread[:10])
    decide(lambda unread: unread[10:20], theirs)
    edit(top, theirs, my_decision="maybe", my_notes="Ask Ann")
    with pytest.raises(InputError, match="different decisions"):
        screen([SHEET, theirs])
    edit(top, theirs, my_decision=decisions()[top])
    result = screen([SHEET, theirs])
    assert (result.prisma.screened, result.pending) == (50, 0)
    assert [row["record_number"] for row in rows_of() if row["my_notes"]] == [top]


def test_another_review_is_never_overwritten(begun):
    screen(save(articles(5, 1000), Path("other.csv")), out="another.csv")
    with pytest.raises(InputError, match="different reviews"):
        screen("another.csv", out=SHEET)


def test_starting_again_leaves_the_decisions_in_the_backups(search, begun):
    before = decisions()
    SHEET.unlink()
    assert "review-backups" in screen(search, out=SHEET).warnings[0]
    assert [decisions(path) for path in Path("review-backups").glob("before-*")] == [before]


def test_a_save_during_the_round_is_not_overwritten(begun, monkeypatch):
    check_size = output.check_size
    monkeypatch.setattr(output, "check_size", lambda *given: check_size(*given) or decide(lambda unread: unread[:1]))
    with pytest.raises(InputError, match="saved again"):
        screen(SHEET)
    assert len(decisions()) == 31


def test_the_command(cli, search):
    assert (cli("screen", search).code, cli("screen", search, "--out", search).code) == (2, 2)
    assert "--card" in cli("screen", search, "--out", SHEET, "--model", "mock/m").err
    assert cli("screen", search, "--out", SHEET, "--json").json["stop"] is False
    decide(lambda unread: unread)
    assert "You may stop: every record has been read." in cli("screen", SHEET).out
