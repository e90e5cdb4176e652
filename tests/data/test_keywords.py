import re
from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from harness.data.keywords import Ranking, keyphrases
from harness.data.phrases import REACH

ALL = 10_000
BEFORE, AFTER = "Invasive ductal carcinoma of the breast.", "The specimen was inked."


def holding(word, text):
    """The phrases of a note that has this text in its middle, among those that mention the word."""
    return [phrase for phrase in keyphrases(f"{BEFORE} {text} {AFTER}", ALL) if word in phrase.lower()]


def test_a_short_text_is_ranked_rather_than_listed():
    text = "Cough. Renal failure, then fever. Renal failure with oedema. Renal failure."
    assert keyphrases(text, 512) == ["Renal failure", "oedema", "fever", "Cough"]


def test_the_order_is_that_of_pagerank_solved_exactly_times_length():
    words = [f"w{'x' * (at % 4)}{at}x" for at in np.random.default_rng(0).zipf(1.3, 400) % 30]
    terms = list(dict.fromkeys(words))
    steps = np.zeros((len(terms), len(terms)))
    for first, second in pairwise(words):
        steps[terms.index(second), terms.index(first)] += 1
    restart = np.array([words.count(term) for term in terms])
    ranks = np.linalg.solve(np.eye(len(terms)) - 0.9 * steps / steps.sum(axis=0), restart)
    expected = sorted(terms, key=lambda term: -ranks[terms.index(term)] * len(term))
    assert keyphrases(" ".join(words), ALL, Ranking(paper=True, min_length=99, alpha=0.9)) == expected
    assert keyphrases(" ".join(words), ALL, Ranking(paper=True, min_length=99, alpha=0)) != expected


@pytest.mark.parametrize(
    ("text", "kept"),
    [
        ("There is no metastasis.", "no metastasis"),
        ("No evidence of distant metastasis.", "No evidence of distant metastasis"),
        ("A large ulcer without metastasis.", "large ulcer without metastasis"),
        ("She denies fever, weight loss, or metastasis.", "denies fever, weight loss, or metastasis"),
        ("Metastasis to the liver was not identified.", "Metastasis to the liver was not identified"),
        ("Metastasis is no longer seen.", "Metastasis is no longer seen"),
        ("Metastasis isn't seen.", "Metastasis isn't seen"),
        ("Metastasis was considered but ruled out.", "Metastasis was considered but ruled out"),
        ("Metastasis, with no doubt, is absent.", "Metastasis, with no doubt, is absent"),
        ("Metastasis: no.", "Metastasis: no"),
        ("Metastasis: no\nNecrosis: yes.", "Metastasis: no"),
        ("Metastasis:\nNone.", "Metastasis: None"),
        ("Metastasis?\nNo\nNecrosis?\nYes.", "Metastasis?\nNo"),
        ("Metastasis (-).", "Metastasis (-)"),
        ("Metastasis in 0/12 nodes.", "Metastasis in 0/12 nodes"),
        ("Nodes with metastasis: 0.", "Nodes with metastasis: 0"),
        ("Negative for:\n- fever\n- metastasis\n\n", "Negative for: - fever\n- metastasis"),
        ("Denies: fever; cough; metastasis.", "Denies: fever; cough; metastasis"),
        ("No fever; cough; or metastasis.", "No fever; cough; or metastasis"),
        ("No evidence of\nmetastasis.", "No evidence of metastasis"),
        ("NEGATIVE FOR. METASTASIS.", "NEGATIVE FOR. METASTASIS"),
        ("NO REGIONAL. METASTASIS.", "NO REGIONAL. METASTASIS"),
        ("Metastasis. Not identified.", "Metastasis. Not identified"),
        ("No nodal (e.g. hilar) metastasis.", "No nodal (e.g. hilar) metastasis"),
        ("No evidence of:\nnecrosis\nmetastasis.", "No evidence of: necrosis\nmetastasis"),
        ("Rule out metastasis.", "Rule out metastasis"),
        ("Leber ohne Metastasis.", "Leber ohne Metastasis"),
    ],
)
def test_a_denied_finding_appears_only_with_its_denial(text, kept):
    assert holding("metastasis", text) == [kept]


@pytest.mark.parametrize(
    "text",
    [
        # Where a capital does not show that a sentence starts.
        "NO EVIDENCE OF LYMPH NODE\nMETASTASIS",
        "NO EVIDENCE OF TUMOR\nINFILTRATING THE CAPSULE",
        "NO EVIDENCE OF LYMPH NODE\nMETASTASIS: SEE COMMENT",
        "METASTASIS TO THE LYMPH\nNODES WAS NOT SEEN",
        "NEGATIVE FOR LYMPHOVASCULAR SPACE. INVASION",
        "NO LYMPH. NODE METASTASIS",
        "NO TUMOR. NECROSIS",
        "Negative for lymphovascular space. Invasion",
        "No sign of acute\nHodgkin lymphoma",
        "No sign of disseminated\nHIV infection",
        # Lists.
        "Negative for:\n1. Metastatic carcinoma.\n2. Lymphoma",
        "No evidence of:\n1. Metastasis\n2. Vascular invasion",
        "No evidence of: 1. Metastasis. 2. Vascular invasion",
        "Impression: no evidence of:\n1. Metastasis.\n2. Lymphoma",
        "Negative for\n(a) Carcinoma.\n(b) Lymphoma",
        "Negative for:\n\nI. Carcinoma.\n\nII. Lymphoma",
        "Negative for:\n• Carcinoma.\n• Lymphoma",
        "Negative for:\nCarcinoma.\nLymphoma",
        "No evidence of any of the following findings:\n1) Metastasis.\n2) Lymphoma",
        "Negative for:" + "".join(f"\n{at}. Metastatic carcinoma." for at in range(1, 20)) + "\n20. Lymphoma",
        # Abbreviations and initials.
        "neg. for metastasis",
        "NEGATIVE. FOR METASTASIS",
        "Susp. Metastasis, liver",
        "No evidence of S. aureus or E. Coli infection",
        "No thrombus on the St. Jude valve",
        # A result under a heading that follows a negation.
        "No fever\nLymphovascular invasion\nPresent",
    ],
)
def test_a_mark_that_ends_no_sentence_does_not_free_a_finding_from_its_denial(text):
    assert [phrase.split() for phrase in keyphrases(f"{text}.", ALL)] == [text.split()]


@pytest.mark.parametrize(
    ("denial", "rest"),
    [
        ("NO METASTASIS", ". INVASIVE CARCINOMA OF THE LUNG."),
        ("NO TUMOR IN THE LIVER", ". MARGINS: INVOLVED."),
        ("NO TUMOR IN THE LIVER", ". B. LUNG, CARCINOMA."),
        ("INVASION: NOT IDENTIFIED", "\nMARGINS: INVOLVED"),
        ("No metastasis", "\nInvasive carcinoma of the lung."),
        ("No metastasis", ".\n2. Invasive carcinoma."),
        ("No care for UI", ". SD was persistent."),
        ("No tumor in part B", ". The lung has carcinoma."),
        ("Negative for: 1. Lymphoma", ".\n\nInvasive carcinoma of the lung."),
    ],
)
def test_a_denial_leaves_the_next_statement_alone(denial, rest):
    assert denial in keyphrases(denial + rest, ALL)


def test_a_denial_inside_a_list_does_not_free_the_items_after_it():
    phrases = keyphrases("Negative for:\n1. Mass with no capsule.\n2. Lymphoma.", ALL)
    assert set(phrases) == {"Negative for: 1. Mass", "no capsule.\n2. Lymphoma"}


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ("Margins\nPositive", "Nodes\nNegative"),
        ("Nodes\nNegative", "Deep margin\nInvolved"),
        ("Invasion?\nYes", "Necrosis?\nNo"),
        ("Margins. Positive", "Necrosis: yes"),
        ("Warfarin\n5 mg", "Aspirin\n81 mg"),
    ],
)
def test_a_result_on_its_own_line_stays_with_its_heading(first, second):
    assert set(keyphrases(f"{first}\n{second}", ALL)) == {first, second}


def test_a_negation_stops_at_its_sentence_and_hides_no_other_mention():
    assert holding("metastasis", "No metastasis in the lung. Metastasis, liver.") == [
        "No metastasis in the lung",
        "Metastasis",
    ]
    assert keyphrases("no fever. severe cough.", ALL) == ["no fever", "severe cough"]


@pytest.mark.parametrize(
    "value",
    [
        "metformin 500 mg twice daily",
        "warfarin was increased to 2.5 mg",
        "morphine 2 mg per kg",
        "morphine 2 mg / kg per hour",
        "dopamine 5 mcg per kilogram per minute",
        "methotrexate 10 mg per week",
        "methotrexate 10 mg once a week",
        "methotrexate 10 mg, once weekly",
        "adalimumab 40 mg every other week",
        "adalimumab 40 mg subcutaneously every 2 weeks",
        "amoxicillin 1 g by mouth three times a day",
        "40 mg of furosemide per day",
        "digoxin .125 mg",
        "heparin 5,000 units",
        "cisplatin 75mg/m2",
        "40 mg of furosemide",
        "pT2 N0 M0",
        "ypT1c",
        "HER2-",
        "ER+/PR-",
        "ER positive",
        "Stage IIIA",
        "hepatitis B",
        "2 of 12 lymph nodes positive",
        "size: 3.2 x 2 cm",
        "margin less than 1 mm",
        "margin <0.1 cm",
        "temperature -5",
    ],
)
def test_a_value_stays_with_what_it_measures(value):
    assert value in keyphrases(f"{BEFORE} Then, {value}, as before. {AFTER}", ALL)


def test_negations_doses_and_stages_outrank_other_phrases_that_occur_once():
    filler = " ".join(f"The {a}ological {b}ification was there." for a in "abcdefg" for b in "hijklmn")
    text = f"{filler} No cough. Then, 5 mg. Then, N0. Then, HER2-. {filler.replace('ological', 'ometrical')}"
    assert set(keyphrases(text, 4)) == {"No cough", "5 mg", "N0", "HER2-"}


def test_the_papers_settings_drop_negations_and_numbers_and_cross_sentences():
    assert keyphrases("No metastasis. Warfarin 5 mg.", ALL, Ranking(paper=True)) == ["metastasis warfarin"]


def test_a_lower_threshold_joins_only_words_that_keep_together():
    text = "Lymph node. Lymph node. Large mass. Large cyst. Large duct."
    assert {"Large mass", "Lymph node"} <= set(keyphrases(text, ALL))
    assert set(keyphrases(text, ALL, Ranking(merge_threshold=0.3))) == {"Lymph node", "Large", "mass", "cyst", "duct"}


@pytest.mark.parametrize(("text", "expected"), [("", []), (" .\n", []), ("the of", []), ("Sepsis", ["Sepsis"])])
def test_texts_with_little_in_them(text, expected):
    assert keyphrases(text, 5) == expected


def test_other_scripts_keep_their_words_whole():
    assert set(keyphrases("肝脏未见转移。肿瘤很大。", ALL)) == {"肝脏未见转移", "肿瘤很大"}
    assert keyphrases("मरीज़ बुखार", ALL) == ["मरीज़ बुखार"]


def test_a_text_without_punctuation_is_not_one_phrase():
    phrases = keyphrases(" ".join(f"finding{'s' * (at % 50)} was not seen" for at in range(500)), ALL)
    assert len(phrases) > 5
    assert all("not" in phrase and len(phrase.split()) <= 3 * REACH for phrase in phrases)


WORDS = ["no", "not", "No", "tumor", "Liver", "5", "mg", "0", "of", "is", "with", "-", "N0", "for", "positive", "é"]


@given(st.lists(st.sampled_from([*WORDS, *".,:;()?\n"]) | st.text(max_size=3)).map(" ".join), st.integers(1, 5))
def test_phrases_are_distinct_quotations_and_fewer_are_the_start_of_more(text, top):
    phrases = keyphrases(text, ALL)
    assert keyphrases(text, top) == phrases[:top]
    assert len({phrase.lower() for phrase in phrases}) == len(phrases)
    assert all(phrase and re.sub(r"\s", "", phrase) in re.sub(r"\s", "", text) for phrase in phrases)
