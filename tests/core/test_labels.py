import pytest

from harness.core.labels import label_key


@pytest.mark.parametrize(
    ("a", "b"),
    [
        ("Human-RCT", "human rct"),
        ("non_RCT", "NonRCT"),
        ("1", "1.0"),
        ("+1", "1"),
        ("100", "100.00"),
        ("-0", "0"),
        ("HER2−", "her2-"),
        ("Stage - II", "stage ii"),
        ("grade-1", "Grade 1"),
        ("Stage II A", "stage IIA"),
    ],
)
def test_spellings_of_one_label_match(a, b):
    assert label_key(a) == label_key(b)


@pytest.mark.parametrize(
    ("a", "b"),
    [
        ("HER2+", "HER2-"),
        ("HER2-", "HER2"),
        ("-1", "1"),
        ("1.5", "15"),
        ("1-2", "12"),
        ("Phase I-II", "Phase III"),
        ("Stage I IIA", "Stage IIIA"),
        ("ER-/PR+", "ER+/PR-"),
        ("ER-PR+", "ER+PR+"),
        ("score -1", "score 1"),
        ("C50.1", "C50.10"),
        ("<5", ">5"),
        ("Stage I", "Stage II"),
        ("rct", "non-rct"),
    ],
)
def test_different_labels_do_not(a, b):
    assert label_key(a) != label_key(b)
