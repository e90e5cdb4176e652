"""An OpenAI-compatible server as a transport."""

import json
from collections import defaultdict
from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import TYPE_CHECKING

from harness.core.errors import InputError
from harness.models.chat.budget import Budget, BudgetSpentError, Reservation
from harness.models.chat.faults import RETRIED, Answer, FaultError, Retries
from harness.models.chat.messages import Json, Reply, Request, TransportError
from harness.models.chat.openai_format import (
    listed_weights,
    named_in,
    optional_parts,
    outcome_of,
    refusal_of_tools,
    request_body,
    stored_form,
)
from harness.models.chat.pacing import Pacer
from harness.models.chat.policy import Policy
from harness.models.chat.prices import Price, likely_read, listed_price, was_cut
from harness.models.chat.providers import Endpoint, variable

if TYPE_CHECKING:
    from harness.models.chat.client import Client

_GIVE_UP_AFTER = 16  # Requests in a row that fail for good, before the rest are not tried.
MOST_ROOM = 131_072
_LISTING_TIMEOUT = 10.0


@dataclass
class _Lane:
    """What has been learned of requests with the same settings. A model may take a temperature at one effort only."""

    refused: set[str] = field(default_factory=set)
    failures_in_a_row: int = 0
    closed: str | None = None


class RemoteTransport:
    def __init__(self, endpoint: Endpoint, model: str, policy: Policy, retries: Retries) -> None:
        self.endpoint, self.model, self.retries = endpoint, model, retries
        self.identity: Json = {"address": endpoint.public_address, "model": model}
        self.destination: str | None = endpoint.host
        self._timeout, self.budget = policy.timeout, Budget(endpoint, model, policy)
        self._pacer = Pacer(policy.concurrency, self._pausing)
        self._lanes: dict[str, _Lane] = defaultdict(_Lane)
        retries.on_stop.append(self._pacer.open)

    @cached_property
    def client(self) -> "Client":
        from harness.models.chat.client import Client

        return Client(self.endpoint, self._timeout)

    @property
    def price(self) -> Price | None:
        return self.budget.price

    @property
    def hosted(self) -> bool:
        """Whether a provider runs the model. On a server of one's own, a name says nothing of the weights."""
        if self.endpoint.provider.hosted or self.endpoint.loopback:
            return self.endpoint.provider.hosted
        return listed_price(self.endpoint, self.model) is not None

    @property
    def missing_key(self) -> str | None:
        name = self.endpoint.name
        return f"'{name}' needs a key. Set {variable(name, 'API_KEY')}." if self.endpoint.lacks_key else None

    def require_ready(self) -> None:
        """For before any work starts, once it is known that there is something to send."""
        if self.missing_key:
            raise InputError(self.missing_key)
        if self.budget.limited and self.price is None:
            raise InputError(f"--budget cannot be kept. {self.budget.unknown}")

    async def send(self, request: Request, key: str) -> Json:
        lane = self._lane(request)
        try:
            body = await self._with_room(request)
        except BudgetSpentError as error:
            lane.closed = lane.closed or str(error)
            raise
        except FaultError as fault:
            lane.failures_in_a_row += 1
            if lane.failures_in_a_row >= _GIVE_UP_AFTER:
                lane.closed = lane.closed or str(fault)
            raise TransportError(self.explain(request, fault)) from None
        lane.failures_in_a_row = 0
        return body

    async def _with_room(self, request: Request) -> Json:
        """A budget needs a cap on each reply. An outcome that only the cap brought about is no answer."""
        wanted, lowered = self.budget.first_cap(request), False
        while True:
            body, cap = await self.retries.run(partial(self._attempt, request, wanted))
            if body is None:
                continue
            if cap and cap > 64 and Reply("", body).finish == "too_long":  # Some servers count the cap as context.
                wanted, lowered = cap // 8, True
            elif cap and hit_cap(body, cap):
                if lowered or cap >= MOST_ROOM:
                    raise TransportError(f"the reply reached its limit of {cap:,} tokens. Set max_tokens.")
                if cap < wanted:
                    raise BudgetSpentError(self.budget.exhausted)
                wanted = 4 * cap
            else:
                self.budget.room = max(self.budget.room, 2 * Reply("", body).usage[1]) if cap else self.budget.room
                return body

    async def _attempt(self, request: Request, cap: int) -> tuple[Json | None, int | None]:
        """The reply, or None to ask again without something that was refused; and the cap that it had."""
        self._check(request)
        reservation, body, billed = await self.budget.reserve(request, cap), None, False
        try:
            place, answer = await self._pacer.enter(likely_read(request)), None
            try:
                self._check(request)
                client, omitted, billed = self.client, self.omitted(request), True
                answer = await client.complete(self.body(request, reservation))
            finally:
                self._leave(place, answer)
            body = self.read(request, omitted, answer)
            billed = body is not None
            return body, reservation.cap
        except FaultError as fault:
            billed = fault.kind in ("lost", "late") or (answer is None and fault.kind == "rejected")
            raise
        finally:
            if billed:
                self.budget.charge(reservation, request, body)
            else:
                self.budget.release(reservation)

    async def listed(self) -> Json:
        """What the server's list of models says of this one's weights, if it has such a list."""
        try:
            answer = await self.client.models(_LISTING_TIMEOUT)
            return listed_weights(json.loads(answer.text)["data"], self.model)
        except FaultError as fault:
            if fault.kind == "unreachable":
                raise
        except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
            pass
        return {}

    async def probe(self, request: Request) -> Reply:
        """The reply to a request of a few tokens. It goes even when the budget is spent, as a score depends on it."""

        async def attempt() -> Json | None:
            try:
                omitted = self.omitted(request)
                answer = await self.client.complete(self.body(request, Reservation()))
                return self.read(request, omitted, answer)
            except FaultError as fault:
                if fault.busy or (self.retries.answers and fault.kind in RETRIED):
                    raise
                raise TransportError(str(fault)) from None  # A cached run does not wait for a server that is down.

        while (body := await self.retries.run(attempt)) is None:
            pass
        if (reply := Reply("", body)).usage[0]:
            self.budget.charge(Reservation(), request, body)
        return reply

    def _leave(self, place: list[float], answer: Answer | None) -> None:
        if answer is None:
            self._pacer.leave(place, None, {})
        elif (fault := answer.fault(self.endpoint.host)) and fault.kind == "throttled":
            self._pacer.leave(place, 429, answer.headers, fault.wait)
        else:
            self._pacer.leave(place, None if fault else 200, answer.headers)

    def refused(self, request: Request) -> set[str]:
        """The defaults that the model is known to refuse in requests like this one. It can be added to."""
        return self._lane(request).refused

    def omitted(self, request: Request) -> set[str]:
        always = {*request.settings, *request.defaults} & set(self.endpoint.provider.refuses)
        return always | (optional_parts(request) & self.refused(request))

    def body(self, request: Request, reservation: Reservation) -> Json:
        return request_body(self.endpoint.provider, self.model, request, self.omitted(request), reservation.cap)

    def read(self, request: Request, omitted: set[str], answer: Answer) -> Json | None:
        """The body to store, or None if a default was refused and will be left out from now on. Raises FaultError."""
        try:
            body = stored_form(self.endpoint.host, answer.checked(self.endpoint.host))
        except FaultError as fault:
            web_page = answer.status == 200 and answer.text.lstrip().startswith("<")
            if web_page and self.endpoint.likely_address and not self.retries.answers:
                raise FaultError("model", f"{self.endpoint.host} answered with a web page.") from None
            if (outcome := outcome_of(fault, request)) is None:
                if named := named_in(fault, optional_parts(request) - omitted):
                    self.refused(request).update(named)
                    return None
                if (outcome := refusal_of_tools(fault, request)) is None:
                    raise
            body = outcome
        notes = {"omitted": sorted(omitted), "prompt_cut": was_cut(request, Reply("", body).usage[0])}
        return body | {"asked": f"{self.endpoint.name}/{self.model}"} | {k: v for k, v in notes.items() if v}

    def explain(self, request: Request, fault: FaultError) -> str:
        """The reason that an item failed. If it holds for every request like this one, they are not sent."""
        address = variable(self.endpoint.name, "BASE_URL")
        if fault.kind == "model" and (meant := self.endpoint.likely_address):
            remedy = f"Set {address} to {meant}, or check the model's name."
        elif fault.kind == "model":
            remedy = f"Check the model's name, and {address}."
        elif named := named_in(fault, request.settings):
            remedy = f"The model refuses the card's {' and '.join(sorted(named))}. Change or remove that."
        else:
            return str(fault)
        lane = self._lane(request)
        lane.closed = lane.closed or f"{fault} {remedy}"
        return lane.closed

    def explain_overflow(self, reply: Reply) -> str:
        if reply.prompt_cut:
            cause = f"the server truncated the prompt to {reply.usage[0]:,} tokens. Give it a longer context"
        else:
            cause = f"{self.destination} answered 413: the request is too large for a proxy or server. Raise its limit"
        return f"{cause} and run again, or set the system's too_long."

    def kind_of(self, request: Request) -> str:
        """The same for requests that a model accepts or refuses alike."""
        return repr(([(name, name == "seed" or value) for name, value in request.settings.items()], request.schema))

    def _lane(self, request: Request) -> _Lane:
        return self._lanes[self.kind_of(request)]

    def _check(self, request: Request) -> None:
        self.retries.check()
        if reason := self.missing_key or self._lane(request).closed:
            raise TransportError(reason)

    def _pausing(self, wait: float) -> None:
        if wait >= 2:
            self.retries.note(f"Waiting {wait:.0f} s for the rate limit at {self.destination}.")

    async def close(self) -> None:
        if "client" in vars(self):
            await self.client.close()


def hit_cap(body: Json, cap: int) -> bool:
    """A reply that stopped well short of the cap met a limit of the model's own."""
    reply = Reply("", body)
    return reply.finish == "length" and not 0 < reply.usage[1] < 0.9 * cap
