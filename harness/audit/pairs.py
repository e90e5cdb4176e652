"""Studies of pairs for the same app: blind ratings of two explanations, and whether two texts match."""

from collections.abc import Callable, Sequence
from contextlib import closing
from pathlib import Path

from harness.audit.plan import Plan, share_read_twice
from harness.audit.sample import identify
from harness.audit.store import Document, Draw, check_unused, freeze
from harness.core.cache import Cache
from harness.core.errors import InputError, UnavailableError, UnreadableError, count, some
from harness.core.files import file_digest
from harness.core.progress import Progress
from harness.data.file import DETECT, ReadOptions
from harness.data.readers import read_table
from harness.data.splitting import lot
from harness.data.table import Row, Table
from harness.models.chat.api import Chat
from harness.models.chat.messages import Request, TransportError
from harness.models.chat.policy import Policy, dollars
from harness.models.chat.remote import RemoteTransport
from harness.systems.llm.prompt import bundled_prompt
from harness.systems.llm.replies import read_object

MATCH, NO_MATCH = "match", "no match"
RATE = "How clear and clinically relevant is each explanation, from 1 (poor) to 5 (excellent)?"
COMPARE = "Does the candidate say the same as the reference?"
_POINTS = {"type": "array", "items": {"type": "string"}, "minItems": 1, "maxItems": 3}
_SCHEMA = {"type": "object", "properties": {"points": _POINTS}, "required": ["points"], "additionalProperties": False}
Confirm = Callable[[str], bool] | None


def start_rating(
    out: Path,
    path: Path,
    methods: Sequence[str],
    *,
    text: Sequence[str] = (),
    id_column: str | None = None,
    question: str | None = None,
    shorten: str | None = None,
    budget: float | None = None,
    confirm: Confirm = None,
    size: int | None = None,
    seed: int = 0,
    options: ReadOptions = DETECT,
) -> tuple[int, list[str]]:
    """`methods` are the two columns of explanations. Returns the number of pairs, and notices."""
    check_unused(out)
    table = read_table(path, options=options)
    methods, shown = _columns(table, methods, text, "--explanation twice")
    id_column, rows = _sample(table, id_column, [*shown, *methods], size, seed)
    notices = list(table.notices)
    if shorten:
        short = three_points([row[method] for row in rows.values() for method in methods], shorten, budget, confirm)
        # The whole text would give its method away, so a pair is left out if either half cannot be shortened.
        lost = [name for name, row in rows.items() if not all(row[method] in short for method in methods)]
        if len(lost) == len(rows):
            raise InputError(f"--shorten: {shorten} gave no readable points for any pair. Try another model.")
        if lost:
            notices.append(f"Left out {count(len(lost), 'pair')} that {shorten} did not shorten: {some(lost)}.")
        rows = {name: row | {m: short[row[m]] for m in methods} for name, row in rows.items() if name not in lost}
        notices.append(f"Check that the points make sense. The first are:\n{next(iter(rows.values()))[methods[0]]}")
    documents = []
    for at, name in enumerate(sorted(rows, key=lambda name: lot(seed, "side", name))):
        a, b = methods[::-1] if at % 2 else methods  # Each method is on the left in half of the pairs.
        panes = [("Explanation A", rows[name][a]), ("Explanation B", rows[name][b])]
        documents.append(Document(name, [*((column, rows[name][column]) for column in shown), *panes], a))
    plan = Plan(
        mode="rating",
        question=question or RATE,
        labels=list("12345"),
        seed=seed,
        methods=methods,
        model=shorten,
        left_out=(size or len(table.rows)) - len(rows),
    )
    freeze(out, plan, Draw(path.name, file_digest(path), id_column, len(table.rows), documents))
    return len(documents), notices


def start_matching(
    out: Path,
    path: Path,
    candidate: str,
    reference: str,
    *,
    text: Sequence[str] = (),
    id_column: str | None = None,
    question: str | None = None,
    twice: float | None = None,
    size: int | None = None,
    seed: int = 0,
    options: ReadOptions = DETECT,
) -> tuple[int, list[str]]:
    table = read_table(path, options=options)
    pair, shown = _columns(table, [candidate, reference], text, "--candidate and --reference")
    if taken := [name for name in shown if name.casefold() in ("id", "label", "candidate", "reference")]:
        raise InputError.at(path, None, f"--text: the study has a column '{taken[0]}' of its own. Rename this one.")
    id_column, rows = _sample(table, id_column, [*shown, *pair], size, seed)
    headings = list(zip([*shown, "candidate", "reference"], [*shown, *pair], strict=True))
    documents = [Document(name, [(head, row[column]) for head, column in headings]) for name, row in rows.items()]
    share = share_read_twice(None, twice)
    plan = Plan(mode="match", question=question or COMPARE, labels=[MATCH, NO_MATCH], seed=seed, twice=share)
    freeze(out, plan, Draw(path.name, file_digest(path), id_column, len(table.rows), documents))
    return len(documents), table.notices


def _columns(table: Table, pair: Sequence[str], text: Sequence[str], options: str) -> tuple[list[str], list[str]]:
    pair, shown = ([table.column(name) for name in names] for names in (pair, text))
    if len(pair) != 2 or pair[0] == pair[1]:
        raise InputError(f"Name two different columns, with {options}.")
    if both := set(pair) & set(shown):
        raise InputError(f"--text: '{both.pop()}' is one of the pair, which is shown already.")
    return pair, shown


def _sample(
    table: Table, wanted: str | None, shown: list[str], size: int | None, seed: int
) -> tuple[str | None, dict[str, Row]]:
    id_column, ids = identify(table, wanted, shown)
    if size and size > len(ids):
        raise InputError.at(table.name, None, f"has {count(len(ids), 'row')}, and --size asks for {size:,}.")
    ranked = sorted(zip(ids, table.rows, strict=True), key=lambda pair: lot(seed, "draw", pair[0]))
    return id_column, dict(ranked[:size])


def three_points(texts: Sequence[str], model: str, budget: float | None, confirm: Confirm) -> dict[str, str]:
    """Has an LLM shorten each text to three points, so that neither length nor style gives its method away.

    A text is left out if the reply cannot be read. Replies are cached.
    """
    if "/" not in model.strip("/"):
        raise InputError(f"--shorten: '{model}' is not a model. Write NAME/MODEL, as in a card.")
    prompt, progress, policy = bundled_prompt("three-points.md"), Progress(), Policy(budget=budget)
    requests = {
        text: Request(model, prompt.render({"text": text}), _SCHEMA, defaults={"temperature": 0.0})
        for text in filter(None, texts)
    }
    with closing(Cache()) as cache, closing(Chat(cache, progress, policy)) as chat:

        async def shorten(request: Request) -> str | None:
            reply = await chat.chat(request)
            progress.advance()
            return _points(reply.text)

        transport = chat.transport(model)
        new = [request for request in requests.values() if cache.get(chat.key(request)) is None]
        if new and isinstance(transport, RemoteTransport) and not chat.offline:
            _authorise(new, transport, policy, progress, confirm)
        progress.start("Shortening", len(requests))
        try:
            shortened = chat.map(shorten, list(requests.values()))
        except TransportError as error:
            raise UnavailableError(f"{model} did not answer: {error} The replies so far are kept.") from None
        finally:
            progress.stop()
    return {"": ""} | {text: short for text, short in zip(requests, shortened, strict=True) if short}


def _authorise(
    requests: Sequence[Request], transport: RemoteTransport, policy: Policy, progress: Progress, confirm: Confirm
) -> None:
    """The rule that runs follow: say the estimate first, and above USD 5 need a budget or a yes."""
    transport.require_ready()
    number = count(len(requests), "new request")
    if transport.price is None:
        progress.note(f"{number}, at an unknown cost. {transport.budget.unknown}")
        return
    cost = sum(map(transport.price.likely, requests))
    progress.note(f"{number}, at about {dollars(cost)}.")
    if policy.budget is None:
        policy.ledger.accept(cost, confirm, "--size")


def _points(reply: str) -> str | None:
    try:
        points = read_object(reply, "points")["points"]
    except UnreadableError:
        return None
    if not isinstance(points, list) or not all(isinstance(point, str) for point in points):
        return None
    return "\n".join([f"• {' '.join(point.split())}" for point in points if point.strip()][:3])
