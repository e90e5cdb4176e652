from pathlib import Path

import pytest

from harness.audit.review import revoke
from harness.audit.store import opened


def test_a_sheet_is_the_same_whatever_the_model_answered(registry, second_registry):
    assert registry.start().export() == second_registry.start(model=registry.opposite).export()
    assert "case-" not in Path("audit-1.csv").read_text()  # A registry's own ids may tell how a case was filed.


def test_documents_stay_text_and_long_ones_are_not_cut(registry):
    registry.plan()
    texts = ['=HYPERLINK("x")', "-2+3", "a" * 16_000 + "=" + "b" * 20_000]
    registry("sample", registry.production(range(3), text=texts.__getitem__), "--size", 3)
    cells = sorted(
        [cell for name, cell in row.items() if name.startswith("text") and cell] for row in registry.export()
    )
    assert cells == [["'-2+3"], ['\'=HYPERLINK("x")'], ["a" * 16_000, "'=" + "b" * 15_999, "b" * 4001]]


def test_two_reviewers_get_different_documents_and_a_filled_sheet_is_not_written_over(registry):
    first, second = ({row["id"] for row in rows} for rows in (registry.start().export(size=25), registry.export("bo")))
    assert (len(first), len(second), first & second) == (25, 35, set())
    assert "is already there" in registry("export", "--reviewer", "ana", "--out", "audit-1.csv").err
    assert "Use --reviewer again" in registry("export", "--adjudicator", "Ana", "--out", "new.csv").err


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda rows: {"id": "doc-3-000000"}, "filled.csv:4: the id 'doc-3-000000' is not in this audit"),
        (lambda rows: {"label": "bening"}, "filled.csv:4: 'bening' is not a label. Did you mean 'benign'?"),
        (lambda rows: {"id": rows[0]["id"]}, "is repeated from line 2"),
        (lambda rows: {"id": rows[-1]["id"]}, "was not given to ana"),
        (lambda rows: {"label": "", "note": "Hard."}, "half filled"),
    ],
)
def test_a_sheet_with_a_mistake_changes_nothing(registry, change, message):
    rows = [row | {"label": "benign"} for row in registry.start().export(size=5)]
    rows[2] |= change(rows + registry.export("bo"))
    before, done = registry.files(), registry.submit(rows)
    assert done.code == 2 and message in done.err and registry.files() == before


def test_a_sheet_comes_back_as_excel_saves_it(registry):
    first, second = (row["id"] for row in registry.start().export(size=2))
    Path("saved.csv").write_bytes(f"ID;Label;Note\r\n{second}; BENIGN ;Très net\r\n{first};;\r\n".encode("cp1252"))
    assert "1 new, 0 changed, 0 unchanged, 1 blank" in registry("import", "saved.csv", "--reviewer", "Ana").out
    assert [row["id"] for row in registry.export(size=1)] == [first]


def test_an_old_sheet_cannot_overrule_readers_who_have_since_agreed(registry):
    registry.start("--twice", 1).review(lambda at, n: "benign", size=1)
    (second,) = registry.review(lambda at, n: "reportable", "bo", size=1)
    old = registry.review(lambda at, n: "reportable", "cy", "--adjudicator")
    registry.submit([second | {"label": "benign"}], "bo")
    assert "the readers have since agreed on 'benign'" in registry.submit(old, "cy", "--adjudicator").err
    assert registry.report()["documents"]["disputed"] == 1
    (again,) = registry.review(lambda at, n: "reportable", "cy", "--adjudicator")
    assert again["the readers said"] == "benign\nbenign" and registry.report()["documents"]["settled"] == 1


def test_revoking_a_link_frees_a_sheets_documents_and_the_filled_sheet_still_imports(registry):
    rows = registry.start().export(size=3)
    with opened(registry.folder) as audit:
        revoke(audit, "ana")
    assert registry.export("bo", size=1) == rows[:1]
    assert "3 new" in registry.submit([row | {"label": "benign"} for row in rows]).out
