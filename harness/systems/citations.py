"""Checks what an output cites against its document: the quotations, and the numbers that it extracted."""

import re
from collections.abc import Iterator, Sequence
from decimal import Decimal
from functools import cached_property

from harness.core.items import Citation, Item, Output
from harness.core.labels import Question, Task, Value
from harness.core.questions import FreeText, Number, Rows
from harness.data.quotations import Document, quotations_in

NOT_IN_TEXT = "not-in-text"


def check_citations(outputs: Sequence[Output], item: Item, columns: Sequence[str], task: Task) -> None:
    """Against the whole of these columns, even if the system read only a part."""
    if citing := [output for output in outputs if output.citations or output.answers or output.fields]:
        source = _Source(item.fields, columns)
        for output in citing:
            source.check(output, task)


class _Source(Document):
    @cached_property
    def _numbers(self) -> set[Decimal]:
        """By every reading: "12,150" may be one number or two, and a dash need not be a minus sign."""
        alone = re.findall(r"\d+(?:\.\d+)?", self.text)
        grouped = re.findall(r"\d{1,3}(?: \d{3})+", self.text)
        written = {Decimal(digits.replace(" ", "")) for digits in (*alone, *grouped)}
        return written.union(_sizes(self.text))

    def lacks(self, number: Decimal) -> bool:
        """A document says 0 in too many ways, such as "no deaths", for that to be checked."""
        in_digits = re.compile(rf"(?<![\d.,]){re.escape(format(abs(number), 'f'))}(?![.,]?\d)")
        return bool(number) and not in_digits.search(self.text) and abs(number) not in self._numbers

    def check(self, output: Output, task: Task) -> None:
        """Fill in its citations, and flag it if anything is missing."""
        given = output.citations or {}
        if any(one.quote is None and one.quotes for one in given.values()):
            return  # A leaderboard entry's, which has only the result of this check.
        quotes = {name: one.quote for name, one in given.items()}
        quotes |= {name: one.quote for name, one in (output.answers or {}).items()}
        values = {name: one.value for name, one in (output.answers or {}).items() if one.status == "ok"}
        values |= output.fields or {}
        citations = {}
        for name in quotes | values if output.status == "ok" else ():
            numbers = _numbers_in(task.named[name], values[name]) if name in values and name in task.named else ()
            invented = [format(number, "f") for number in dict.fromkeys(numbers) if self.lacks(number)]
            if (quote := quotes.get(name)) is not None:
                citations[name] = self._cite(quote, invented)
            elif invented:
                citations[name] = Citation(missing=invented)
        flagged = [NOT_IN_TEXT] if any(one.missing for one in citations.values()) else []
        output.citations, output.flags = citations or None, sorted({*output.flags} - {NOT_IN_TEXT} | {*flagged})

    def _cite(self, quote: str, invented: list[str]) -> Citation:
        places = {one: self.find(one) for one in quotations_in(quote)}
        return Citation(
            quote,
            spans=[(span.column, span.start, span.end) for spans in places.values() for span in spans],
            found=[*map(bool, places.values()), *(False for _ in invented)],
            missing=[*(one for one, spans in places.items() if not spans), *invented],
        )


def _numbers_in(question: Question, value: Value) -> Iterator[Decimal]:
    if isinstance(question, Rows):
        yield from (
            one for row in value for column in question.columns for one in _numbers_in(column, row[column.name])
        )
    elif isinstance(question, Number) and value:
        yield Decimal(value)
    elif isinstance(question, FreeText):
        yield from _sizes(value)


def _sizes(text: str) -> list[Decimal]:
    from harness.data.quantities import plain, quantities

    return [quantity.size for quantity in quantities(plain(text))]


def of_the_majority(verdict: Output, members: Sequence[Output]) -> dict[str, Citation] | None:
    """For each answer of a vote, the citation of the first member that gave it."""
    citations = {}
    for member in reversed([one for one in members if one.status == "ok" and one.label == verdict.label]):
        for name, citation in (member.citations or {}).items():
            ours, theirs = (
                one.answers and (one.answers[name].value, one.answers[name].quote) for one in (verdict, member)
            )
            if ours == theirs:
                citations[name] = citation
    return citations or None
