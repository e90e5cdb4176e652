"""An adapter for extractions that people have rated."""

import ast
from collections.abc import Sequence
from pathlib import Path

from harness.core.errors import InputError
from harness.data.readers import read_table
from harness.data.table import Table

_FIELDS = {
    "participants": ("P_labels", "P_Prediction", "Participants"),
    "interventions": ("I_labels", "I_Prediction", "Intervention/Control"),
    "outcomes": ("O_labels", "O_Prediction", "Outcomes"),
}
_RATINGS = {"C": "complete", "P": "partial", "I": "incorrect"}


def ebmnlp_rated(files: Sequence[Path], name: str) -> Table:
    """One row for each field of each abstract. The reference is the distinct annotated spans, in their order.

    The raters' notes, which give the rating away, are left out.
    """
    pairs = Table(name, ["id", "pmid", "field", "abstract", "reference", "candidate", "rating"])
    for file in files:
        table = read_table(file, name, "csv")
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
