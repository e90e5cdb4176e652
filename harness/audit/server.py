"""The review app, where it listens, and each reviewer's link. Every address is beneath such a link, /r/TOKEN/."""

import secrets
import socket
from collections.abc import Awaitable, Callable, Collection, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import uvicorn
from pydantic import BaseModel, ConfigDict, Field, ValidationError
from starlette.applications import Starlette
from starlette.concurrency import run_in_threadpool
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import HTMLResponse, JSONResponse, PlainTextResponse, RedirectResponse, Response
from starlette.routing import Route

from harness import web
from harness.audit import review
from harness.audit.plan import SKIPPED, UNSURE
from harness.audit.review import Judgement, Review, Reviewer
from harness.audit.store import Audit, opened
from harness.core.errors import InputError, UnavailableError, some
from harness.core.network import is_loopback
from harness.core.terminal import Terminal

HERE = Path(__file__).parent
PAGE = web.Page(HERE / "review.html.jinja", [HERE / "review.js"], [HERE / "review.css"], plots=False, served=True)
REFUSAL = web.Page(HERE / "refusal.html.jinja", plots=False)
HEADERS = {
    "Cache-Control": "no-store",
    "Content-Security-Policy": "frame-ancestors 'none'",  # The page states the rest of its policy itself.
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "no-referrer",
    "X-Content-Type-Options": "nosniff",
}
MOST_NOTE, MOST_BODY = 10_000, 100_000


class Sent(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True)

    document: int
    version: int = 0
    """That of the document's answers when the browser was shown them."""
    labels: list[str] = []
    note: str = Field("", max_length=MOST_NOTE)


def state(audit: Audit, reviewer: Reviewer, position: int | None = None) -> dict[str, Any]:
    """All that a browser is told, beside the plan's question and labels. It shows `position`, or the next document."""
    found = review.reviews(audit)
    own = _own(reviewer, found)
    done = sum(not answer.skipped for answer in own.values())
    if audit.ended:
        return {"document": None, "done": done, "left": 0, "last": None, "ended": True}
    waiting = review.queue(audit, reviewer, found)
    shown, latest = position or next(iter(waiting), None), next(iter(own), None)
    if shown and shown not in own:
        review.claim(audit, reviewer, [shown])
    document = shown and {
        "number": shown,
        "version": review.version(audit, reviewer, shown),
        "panes": audit.panes(shown),
        "readings": review.readings_shown(found[shown]) if reviewer.adjudicates else [],
        "answer": _told(review.last_given(audit, reviewer, shown)),
        "saved": shown in own,
        "challenged": shown not in own and reviewer.name in found[shown].rulings,
    }
    last = latest and {"document": latest, "version": review.version(audit, reviewer, latest)}
    return {"document": document, "done": done, "left": len(waiting), "last": last, "ended": False}


def _own(reviewer: Reviewer, found: dict[int, Review]) -> dict[int, Judgement]:
    """By position, latest first."""
    given = [(position, answer) for position, one in found.items() if (answer := one.of(reviewer.name))]
    return dict(sorted(given, key=lambda pair: -pair[1].number))


def _told(answer: Judgement | None) -> dict[str, Any]:
    return {"labels": answer.labels, "note": answer.note} if answer else {}


def _page(audit: Audit, reviewer: Reviewer, body: bytes) -> Response:
    plan = audit.plan
    context = {"title": "Review", "plan": plan, "reviewer": reviewer, "most_note": MOST_NOTE}
    return HTMLResponse(PAGE.render(context, data={"labels": plan.labels, "asks": plan.asks}))


def _state(audit: Audit, reviewer: Reviewer, body: bytes) -> Response:
    return JSONResponse(state(audit, reviewer))


def _answers(audit: Audit, reviewer: Reviewer, body: bytes) -> Response:
    own = _own(reviewer, review.reviews(audit))
    return JSONResponse([{"document": position, **_told(answer)} for position, answer in own.items()])


def _open(audit: Audit, reviewer: Reviewer, body: bytes) -> Response:
    return JSONResponse(state(audit, reviewer, _sent(audit, reviewer, body).document))


def _answer(audit: Audit, reviewer: Reviewer, body: bytes) -> Response:
    """An answer that stands already is not added again, so a request can be repeated when its reply is lost."""
    sent, plan = _sent(audit, reviewer, body), audit.plan
    if len(sent.labels) != len(plan.asks) or not set(sent.labels) <= {*plan.labels, UNSURE, SKIPPED}:
        raise HTTPException(400, "That is not one of the labels.")
    earlier, note = review.reviews(audit, sent.document)[sent.document].of(reviewer.name), sent.note.strip()
    if not earlier or (list(earlier.labels), earlier.note) != (sent.labels, note):
        if conflict := _conflict(audit, reviewer, sent):
            return conflict
        review.record(audit, reviewer, sent.document, sent.labels, note, "app")
    review.claim(audit, reviewer, [sent.document])  # Skipped documents come back in the order of their claims.
    return _state(audit, reviewer, body)


def _undo(audit: Audit, reviewer: Reviewer, body: bytes) -> Response:
    """It names its document, so a request that is sent again undoes nothing more."""
    sent = _sent(audit, reviewer, body)
    if review.reviews(audit, sent.document)[sent.document].of(reviewer.name) and not audit.ended:
        if conflict := _conflict(audit, reviewer, sent):
            return conflict
        review.record(audit, reviewer, sent.document, None, "", "app")
    return _open(audit, reviewer, body)


def _conflict(audit: Audit, reviewer: Reviewer, sent: Sent) -> Response | None:
    """The document as it is now, if its answers have changed since the browser was shown them."""
    if sent.version == review.version(audit, reviewer, sent.document):
        return None
    return JSONResponse(state(audit, reviewer, sent.document) | {"conflict": True}, 409)


def _sent(audit: Audit, reviewer: Reviewer, body: bytes) -> Sent:
    try:
        sent = Sent.model_validate_json(body)
    except ValidationError:
        raise HTTPException(400, "The request is not an answer.") from None
    if sent.document not in review.given_to(audit, reviewer):
        raise HTTPException(409, "This document is not one of yours. Reload the page.")
    return sent


Action = Callable[[Audit, Reviewer, bytes], Response]
ROUTES: dict[str, tuple[str, Action]] = {
    "": ("GET", _page),
    "state": ("GET", _state),
    "answers": ("GET", _answers),
    "open": ("POST", _open),
    "answer": ("POST", _answer),
    "undo": ("POST", _undo),
}


def application(folder: Path, origins: Collection[str]) -> Starlette:
    """`origins` are the addresses at which reviewers reach it, such as http://127.0.0.1:8765."""
    hosts = {urlsplit(origin).netloc for origin in origins}

    def act(action: Action, token: str, body: bytes) -> Response:
        with opened(folder, blind=True) as audit:  # It commits before the response leaves.
            for reviewer in review.reviewers(audit):
                if secrets.compare_digest(reviewer.token.encode(), token.encode(errors="replace")):
                    return action(audit, reviewer, body)
        raise HTTPException(403, "This link is not valid. Ask the person who runs the audit for yours.")

    def endpoint(action: Action) -> Callable[[Request], Awaitable[Response]]:
        async def respond(request: Request) -> Response:
            origin, site = request.headers.get("origin"), request.headers.get("sec-fetch-site", "none")
            if request.headers.get("host", "").lower() not in hosts:
                raise HTTPException(403, "This is not the audit's address. Use the link that you were given.")
            # A link in an email arrives from another site, but nothing else may.
            followed = action is _page and request.headers.get("sec-fetch-mode") == "navigate"
            if (origin is not None and origin not in origins) or not (followed or site in ("none", "same-origin")):
                raise HTTPException(403, "Requests from other sites are refused.")
            body = b""
            async for piece in request.stream():
                if len(body := body + piece) > MOST_BODY:
                    raise HTTPException(413, "The note is too long.")
            response = await run_in_threadpool(act, action, request.path_params["token"], body)
            response.headers.update(HEADERS)
            return response

        return respond

    def refuse(request: Request, error: Exception) -> Response:
        if not isinstance(error, HTTPException):
            Terminal(soft_wrap=True).print(str(error))
            error = HTTPException(503, "The audit's files cannot be used just now. Tell the person who runs it.")
        text = "Open the whole link that you were given." if error.status_code == 404 else error.detail
        if "text/html" in request.headers.get("accept", ""):
            page = REFUSAL.render({"title": "The review cannot be opened", "reason": text})
            return HTMLResponse(page, error.status_code, HEADERS)
        return PlainTextResponse(text, error.status_code, HEADERS)

    def add_slash(request: Request) -> Response:
        return RedirectResponse(f"/r/{request.path_params['token']}/", headers=HEADERS)

    routes = [Route(f"/r/{{token}}/{path}", endpoint(do), methods=[verb]) for path, (verb, do) in ROUTES.items()]
    routes.append(Route("/r/{token}", add_slash))
    app = Starlette(
        routes=routes, exception_handlers=dict.fromkeys((HTTPException, InputError, UnavailableError), refuse)
    )
    app.router.redirect_slashes = False  # Starlette's own redirect would repeat an unchecked Host header.
    return app


def run(folder: Path, listener: socket.socket, origins: Collection[str]) -> None:
    # No access log: each line would hold a reviewer's token.
    quiet: dict[str, Any] = {"access_log": False, "log_level": "warning", "server_header": False, "date_header": False}
    with suppress(KeyboardInterrupt):
        # uvicorn's own logging setup would close the handlers of the program that called this.
        config = uvicorn.Config(application(folder, origins), lifespan="off", ws="none", log_config=None, **quiet)
        uvicorn.Server(config).run([listener])


def serve(
    folder: Path,
    say: Callable[[str], None],
    *,
    reviewers: Sequence[str] = (),
    adjudicators: Sequence[str] = (),
    revoke: Sequence[str] = (),
    host: str = "127.0.0.1",
    port: int = 8765,
    url: str | None = None,
) -> None:
    """Until interrupted. `url` is the address that reviewers use, where a proxy or another machine is involved."""
    public = url and _origin(url)
    if not public and not is_loopback(host):
        raise InputError(f"--host {host} is open to other machines. Give the address that reviewers use, with --url.")
    with opened(folder, blind=True) as audit:  # First, since a server that is running checks each request's link here.
        audit.need_documents()
        for name in revoke:
            review.revoke(audit, name)
    try:
        listener = _listen(host, port)
    except OSError as error:
        problem = f"Cannot listen on {host}, port {port}: {error.strerror}."
        if not revoke:
            raise InputError(f"{problem} Choose another --port.") from None
        with opened(folder, blind=True) as audit:
            team, _ = _team(audit, reviewers, adjudicators)
        say(f"Revoked the old link of {some(revoke)}. These work now, on the server that is running or the next one.\n")
        say(_links(team, _origins(public, host, port)[0]))
        say(f"\nNo second server was started. {problem}")
        return
    with listener:
        origins = _origins(public, host, listener.getsockname()[1])
        with opened(folder, blind=True) as audit:
            team, notices = _team(audit, reviewers, adjudicators)
        link = urlsplit(origins[0])
        if not is_loopback(host) or (link.scheme == "http" and not is_loopback(link.hostname or "")):
            notices.append("This server does not encrypt. Anyone on the way to it can read the documents and links.")
        say("Give each person their own link, and no one else's.\n")
        say(_links(team, origins[0]))
        say("\n".join(["", *notices, "Every answer is saved as it is given. Press Ctrl+C to stop."]))
        run(folder, listener, origins)


def _origins(public: str | None, host: str, port: int) -> list[str]:
    """The first is the one for links."""
    local = [_origin(f"http://{f'[{name}]' if ':' in name else name}:{port}") for name in (host, "localhost")]
    return [public, *local] if public else local


def _links(team: Sequence[review.Reviewer], origin: str) -> str:
    width = max(len(one.name) for one in team)
    return "\n".join(
        f"  {one.name:<{width}}  {origin}/r/{one.token}/{'  (adjudicates)' if one.adjudicates else ''}" for one in team
    )


def _team(
    audit: Audit, reviewers: Sequence[str], adjudicators: Sequence[str]
) -> tuple[list[review.Reviewer], list[str]]:
    twice = audit.plan.twice > 0
    if not reviewers and not adjudicators and not review.reviewers(audit):
        reviewers, adjudicators = (["reviewer-1", "reviewer-2"], ["adjudicator"]) if twice else (["reviewer-1"], [])
    for names, adjudicates in ((reviewers, False), (adjudicators, True)):
        for name in names:
            review.enrol(audit, name, adjudicates)
    team, notices = review.reviewers(audit), []
    if twice and sum(not one.adjudicates for one in team) < 2:
        notices.append("Some documents need a second reader. Add one with --reviewer.")
    if twice and not any(one.adjudicates for one in team):
        notices.append("Where two readers differ, a third decides. Add one with --adjudicator.")
    return team, notices


def _origin(url: str) -> str:
    """As a browser writes it: in lower case, and without a default port."""
    with suppress(ValueError):  # From a malformed IPv6 address or port.
        parts = urlsplit(url.lower())
        extra = parts.path.strip("/") or parts.query or parts.fragment or "@" in parts.netloc
        if parts.scheme in ("http", "https") and parts.hostname and parts.port != 0 and not extra:
            return f"{parts.scheme}://{parts.netloc.removesuffix(':80' if parts.scheme == 'http' else ':443')}"
    raise InputError(f"--url: '{url}' is not an address such as https://audit.example.org, without a path.")


def _listen(host: str, port: int) -> socket.socket:
    return socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
