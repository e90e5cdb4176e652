"""Named adapters, which reshape a source whose files are not a table. A card chooses one by name and holds no code."""

import ast
import json
import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from pathlib import Path, PurePath
from typing import Any, NamedTuple
from urllib.parse import unquote

from harness.core.errors import InputError, count
from harness.core.field_values import SEPARATOR
from harness.data import limits
from harness.data.file import DETECT, DataFile, ReadOptions
from harness.data.readers import format_of, read_table
from harness.data.table import Table, check_size, tidy

_DOMAINS = {"sequence_generation": "random sequence generation", "allocation_concealment": "allocation concealment"}
_BOTH_BLINDINGS = "blinding (performance"
_SLOTS = {
    "random_sequence_generation": ("random sequence generation",),
    "allocation_concealment": ("allocation concealment",),
    "blinding_participants": ("blinding of participants", "performance bias", _BOTH_BLINDINGS),
    "blinding_outcome": ("blinding of outcome", _BOTH_BLINDINGS),
    "incomplete_outcome": ("incomplete outcome",),
}
"""EBM-Online's name for each domain, and how the reviews' names for it begin."""
_WORST_FIRST = ("High risk", "Unclear risk", "Low risk")
_FIELDS = {
    "participants": ("P_labels", "P_Prediction", "Participants"),
    "interventions": ("I_labels", "I_Prediction", "Intervention/Control"),
    "outcomes": ("O_labels", "O_Prediction", "Outcomes"),
}
_ENTITIES = ("condition", "drug", "control", "physical", "behavioural", "surgical", "radiotherapy", "other")
_RATINGS = {"C": "complete", "P": "partial", "I": "incorrect"}


class _Article(NamedTuple):
    pmid: str
    full_text: str
    reviews: set[str]
    records: list[list[tuple[str, str]]]
    """For each record that a review has of it, every domain, in small letters, with its judgement."""


def cochrane_rob1(files: Mapping[str, Path], name: str, options: ReadOptions = DETECT) -> Table:
    """One row for each article of the EBM-Online risk-of-bias files, with its text and two judgements.

    Only these columns exist, so the reviewers' support text, which gives the judgement away, can reach no system.
    A judgement is blank if no review made it, and "conflicting" if reviews differ.
    """
    table = Table(name, ["pmid", "review", "full_text", *_DOMAINS])
    for at, (article, review) in enumerate(_articles(files.values(), name, options), 1):
        row = {"pmid": article.pmid, "review": review, "full_text": article.full_text}
        for column, words in _DOMAINS.items():
            found = {judgement for record in article.records for judgement in _judgements(record, words)}
            row[column] = "conflicting" if len(found) > 1 else "".join(found)
        table.add(at, row)
    return table


def cochrane_rob1_domains(files: Mapping[str, Path], name: str, options: ReadOptions = DETECT) -> Table:
    """One row for each review's record of an article, with the worst judgement of its outcomes in five domains.

    A CSV file among them lists the judgements that EBM-Online scored. Its articles have the `split` test, and only
    those judgements; the articles of other reviews have train, and the rest have none.
    """
    tables = [read_table(path, own, replace(options, format="csv")) for own, path in files.items() if _is_csv(own)]
    scored = {
        tuple(row[table.column(column)] for column in ("pmid", "gt_record_idx", "slot_id"))
        for table in tables
        for row in table.rows
        if row[table.column("gt")] != "Missing"
    }
    articles = _articles((path for own, path in files.items() if not _is_csv(own)), name, options)
    tested = {pmid for pmid, _, _ in scored}
    tested_reviews = {review for article, review in articles if article.pmid in tested}
    table = Table(name, ["id", "pmid", "review", "split", "full_text", *_SLOTS])
    for at, (article, review) in enumerate(articles, 1):
        split = "test" if article.pmid in tested else "" if review in tested_reviews else "train"
        for number, record in enumerate(article.records):
            cells = [f"{article.pmid}-{number}", article.pmid, review, split, article.full_text]
            for slot, words in _SLOTS.items():
                counts = split != "test" or (article.pmid, str(number), slot) in scored
                found = _judgements(record, words) if counts else set()
                cells.append(next((risk for risk in _WORST_FIRST if risk in found), ""))
            table.add(at, dict(zip(table.columns, cells, strict=True)))
    return table


def _is_csv(name: str) -> bool:
    return format_of(name) == "csv"


def _articles(files: Iterable[Path], name: str, options: ReadOptions) -> list[tuple[_Article, str]]:
    """Each with its group. Reviews that share an article are one, so that neither is on both sides of a split."""
    articles = []
    for at, file in enumerate(files, 1):
        try:
            articles.append(_article(json.loads(DataFile(file, name, options).text())))
        except (ValueError, LookupError, TypeError, AttributeError) as error:
            raise InputError.at(name, at, f"this file is not a cochrane-rob1 record ({error!r}).") from None
    linked: dict[str, set[str]] = {}
    for article in articles:
        group = article.reviews.union(*(linked.get(review, ()) for review in article.reviews))
        linked.update(dict.fromkeys(group, group))
    return [(article, "+".join(sorted(linked[min(article.reviews)]))) for article in articles]


def _article(content: Any) -> _Article:
    records = content if isinstance(content, list) else [content]
    sections = records[0]["xml_content"]["sections"]
    # "Front" is the compilers' name for an introduction without a heading.
    headed = (("" if one["section"] == "Front" else one["section"], one["text"]) for one in sections)
    text = tidy("\n\n".join(part for pair in headed for part in pair if part))
    judged = [[(one["domain"].lower(), one["judgement"]) for one in record["risk_of_bias"]] for record in records]
    return _Article(str(records[0]["pmid"]), text, {record["cd_number"] for record in records}, judged)


def _judgements(record: list[tuple[str, str]], words: str | tuple[str, ...]) -> set[str]:
    return {judgement for domain, judgement in record if domain.startswith(words)} - {"Not applicable"}


def ebmnlp_rated(files: Mapping[str, Path], name: str, options: ReadOptions = DETECT) -> Table:
    """One row for each field of each abstract. The reference is the distinct annotated spans, in their order.

    The raters' notes, which give the rating away, are left out.
    """
    pairs = Table(name, ["id", "pmid", "field", "abstract", "reference", "candidate", "rating"])
    for file in files.values():
        table = read_table(file, name, replace(options, format="csv"))
        pairs.notices += table.notices
        for field, columns in _FIELDS.items():
            wanted = [table.column(column) for column in ("ID", "Abstract", *columns)]
            for line, row in table:
                pmid, abstract, spans, candidate, rating = (row[column] for column in wanted)
                cells = [f"{pmid}-{field}", pmid, field, abstract, _joined(spans, name, line), candidate]
                pairs.add(line, dict(zip(pairs.columns, [*cells, _RATINGS.get(rating, rating)], strict=True)))
    return pairs


def _joined(written: str, name: str, line: int) -> str:
    try:
        spans = ast.literal_eval(written or "[]")
    except (ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
        spans = None
    if not isinstance(spans, list) or not all(isinstance(span, str) for span in spans):
        raise InputError.at(name, line, "the annotated spans are not a list of texts. Write them as ['one', 'two'].")
    return "; ".join(dict.fromkeys(filter(None, (span.rstrip(" .,:;").strip() for span in spans))))


def neurotrialner(files: Mapping[str, Path], name: str, options: ReadOptions = DETECT) -> Table:
    """One row for each trial, with the texts of its annotated spans in the columns that its test table has for them."""
    trials = Table(name, ["nct_id", "text", *(f"unique_{kind}_target" for kind in _ENTITIES)])
    for file in files.values():
        table = read_table(file, name, replace(options, format="csv"))
        wanted = [table.column(column) for column in ("nct_id", "text", "ner_manual_ct_target")]
        for line, row in table:
            trial, text, written = (row[column] for column in wanted)
            try:
                spans = {(kind.lower(), words.lower()) for _, _, kind, words in ast.literal_eval(written or "[]")}
            except (ValueError, SyntaxError, TypeError, AttributeError, RecursionError, MemoryError):
                raise InputError.at(name, line, "the spans are not a list of (start, end, kind, text).") from None
            lists = [json.dumps(sorted(words for own, words in spans if own == kind)) for kind in _ENTITIES]
            trials.add(line, dict(zip(trials.columns, [trial, text, *lists], strict=True)))
    return trials


_OWN = ("id", "text")
_SPAN = re.compile(r"T\S*\t(\S+) (\d{1,12} \d{1,12}(?:;\d{1,12} \d{1,12})*)\t(.*)")
_OTHER = re.compile(r"([REAMN#]\S*|\*)\t")
_DECLARED = re.compile(r"^\[(?:entities|spans)\](.*?)(?=^\[|\Z)", re.M | re.S)


class _Span(NamedTuple):
    start: int
    column: str
    text: str


def read_brat(paths: Mapping[str, Path], name: str, options: ReadOptions = DETECT) -> Table:
    """brat's standoff files: each NAME.txt with its NAME.ann is a row, with a column for each type of span.

    Several spans of one type are joined in the text's order, without repeats.
    """
    files = {own: DataFile(path, own, options) for own, path in paths.items()}
    table, ignored = Table(name, []), 0
    columns = dict.fromkeys([*_OWN, *_declared(files)], "")
    for at, (stem, (txt, ann)) in enumerate(_pairs(files, name).items(), 1):
        text, lines = _read(files, txt), _read(files, ann).split("\n")
        found: dict[str, dict[str, str]] = {}
        for span in sorted(_spans(lines, ann, text)):
            found.setdefault(span.column, {}).setdefault(span.text.casefold(), span.text)
        ignored += sum(line[0] in "REAM*" for line in lines if line)
        columns |= dict.fromkeys(found, "")
        check_size(name, at, len(columns))
        row = {column: SEPARATOR.join(texts.values()) for column, texts in found.items()}
        table.add(at, {"id": unquote(PurePath(stem).name) if "://" in stem else PurePath(stem).name, **row})
        table.rows[-1]["text"] = tidy(text)
    table.columns, table.rows = list(columns), [columns | row for row in table.rows]
    table.notices += [notice for file in files.values() for notice in file.notices]
    if ignored:
        what = f"{count(ignored, 'line')} of attributes, relations or events"
        table.notices.append(f"{name} has {what}, which are not read: a span marked as negated counts as stated.")
    return table


def _pairs(files: Mapping[str, DataFile], name: str) -> dict[str, tuple[str, str]]:
    sides: dict[str, dict[str, str]] = {}
    for file in sorted(files):
        if (suffix := file[-4:].lower()) in (".txt", ".ann"):
            sides.setdefault(file[:-4], {})[suffix] = file
    if not sides:
        raise InputError.at(name, None, "names no .txt and .ann files. Give a pattern such as corpus/*.")
    for found in sides.values():
        if ".txt" not in found:
            message = "has no .txt file among the source's files. Name both kinds, with a pattern such as corpus/*."
            raise InputError.at(found[".ann"], None, message)
        if ".ann" not in found:
            message = "has no .ann file among the source's files. Add one, which may be empty, or leave this file out."
            raise InputError.at(found[".txt"], None, message)
    return {stem: (found[".txt"], found[".ann"]) for stem, found in sides.items()}


def _read(files: Mapping[str, DataFile], file: str) -> str:
    if files[file].path.stat().st_size > limits.MAX_CELL:
        raise InputError.at(file, None, f"is larger than {limits.MAX_CELL:,} bytes. Split it.")
    return "".join(files[file].lines())


def _declared(files: Mapping[str, DataFile]) -> Iterator[str]:
    """The types in annotation.conf, so that one which no document has is a blank column and not a mistake."""
    for file in files:
        if PurePath(file).name == "annotation.conf":
            for section in _DECLARED.findall(_read(files, file)):
                yield from map(_column, re.findall(r"^[ \t]*(\w[\w-]*)", section, re.M))


def _column(kind: str) -> str:
    return f"span.{kind}" if kind.casefold() in _OWN else kind


def _spans(lines: list[str], file: str, text: str) -> Iterator[_Span]:
    # Offsets move when line ends or encodings are converted, so the words prove the pairing and offsets only order.
    words = " ".join(text.split())
    for at, line in enumerate(lines, 1):
        if not line.strip() or _OTHER.match(line):
            continue
        if not (match := _SPAN.fullmatch(line)):
            message = "this is not a brat annotation. Write a span as T1, a tab, TYPE START END, a tab, and its text."
            raise InputError.at(file, at, message)
        kind, offsets, span = match[1], match[2], " ".join(match[3].split())
        if not span or not all(piece in words for piece in (span.split() if ";" in offsets else [span])):
            message = f"'{span[:80]}' is not in the .txt file. If the text was edited, annotate it again."
            raise InputError.at(file, at, message)
        yield _Span(int(offsets.split()[0]), _column(kind), span)
