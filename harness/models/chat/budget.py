"""Keeps one model's requests within the budget: each sets aside the most that it can cost before it is sent."""

import asyncio
from dataclasses import dataclass
from functools import cached_property

from harness.models.chat.messages import Json, Reply, Request, TransportError
from harness.models.chat.policy import Policy, dollars
from harness.models.chat.prices import Price, given_price, likely_written, listed_price, most_read
from harness.models.chat.providers import Endpoint, variable

_LEAST_ROOM = 256  # Tokens allowed for a reply that the card does not limit, unless the money is nearly gone.


class BudgetSpentError(TransportError):
    pass


@dataclass(frozen=True, slots=True)
class Reservation:
    amount: float | None = None
    """None without a budget."""
    cap: int | None = None
    """A limit on the reply that the budget needs, and the card did not set."""


class Budget:
    def __init__(self, endpoint: Endpoint, model: str, policy: Policy) -> None:
        self._endpoint, self._model, self._ledger, self._limit = endpoint, model, policy.ledger, policy.budget
        self._given, self.limited = given_price(endpoint), policy.budget is not None
        self._turn = asyncio.Lock()
        self._surprise: float | None = None
        """The most that a reply has cost beyond its reservation, as when a gateway adds a prompt. None at first."""
        self._replies, self._billed = 0, 0.0
        self.room = _LEAST_ROOM
        """The largest cap that a reply has needed."""

    @cached_property
    def price(self) -> Price | None:
        deployed = self._endpoint.provider.deployments
        return self._given or (None if deployed else listed_price(self._endpoint, self._model))

    @property
    def unknown(self) -> str:
        return (
            f"The price of {self._endpoint.name}/{self._model} is unknown. To give it, set "
            f"{variable(self._endpoint.name, 'PRICE')} to USD per million tokens read and written, as in 2.5,10."
        )

    def first_cap(self, request: Request) -> int:
        return max(self.room, 4 * likely_written(request))

    async def reserve(self, request: Request, cap: int) -> Reservation:
        """Waits while requests in flight may yet leave enough. Raises BudgetSpentError once they cannot."""
        if self._limit is None:
            return self.try_reserve(request, cap) or Reservation()
        async with self._turn:
            while (self._surprise is None and not self._ledger.idle) or not (
                reservation := self.try_reserve(request, cap)
            ):
                await asyncio.sleep(0.005)
            return reservation

    def try_reserve(self, request: Request, cap: int, batch: bool = False) -> Reservation | None:
        ledger = self._ledger
        if self._limit is None:
            if ledger.overrun and self.price and any(self.price.rates(1, batch)):
                raise BudgetSpentError(
                    f"the run has cost over {dollars(2 * ledger.accepted)}, far above its estimate. Give a --budget."
                )
            return Reservation()
        if self.price is None:
            raise BudgetSpentError(f"a budget cannot be kept. {self.unknown}")
        read = most_read(request)
        reading, writing = self.price.rates(read, batch, most_expensive=True)
        fixed, own = read * reading + (self._surprise or 0), request.settings.get("max_tokens")
        idle = ledger.idle
        if idle and writing and not own:  # The last of the money can still buy a short reply.
            affordable = int((ledger.left(self._limit) - fixed) / writing) - 1
            cap = min(cap, max(affordable, 2 * likely_written(request)))
        amount = fixed + (own or cap) * writing
        if ledger.reserve(amount, self._limit):
            return Reservation(amount, cap if writing and not own else None)
        if idle:
            raise BudgetSpentError(self.exhausted)
        return None

    @property
    def exhausted(self) -> str:
        return f"the rest of the budget of {dollars(self._limit or 0)} may not cover it. Run again to continue."

    def charge(self, reservation: Reservation, request: Request, body: Json | None, batch: bool = False) -> None:
        """Record what a request that reached the model cost, in the ledger and in its reply's body.

        One whose reply was lost, or has no token counts, is taken to have cost what such a request usually does.
        """
        if body and body.get("rejected"):
            body["cost"] = 0.0
            return self.release(reservation)
        cost = None
        if body:
            cost = body["cost"] = self._cost(Reply("", body), batch)
            if reservation.amount is not None:
                self._surprise = (self._surprise or 0) + max(0, (cost or 0) - reservation.amount)
        if cost is not None:
            self._replies, self._billed = self._replies + 1, self._billed + cost
            return self._ledger.charge(reservation.amount, cost)
        likely = max(self.price.likely(request) if self.price else 0, self._billed / (self._replies or 1))
        most = likely if reservation.amount is None else reservation.amount
        return self._ledger.charge(reservation.amount, min(likely, most), max(0, most - likely))

    def release(self, reservation: Reservation, doubtful: bool = False) -> None:
        """For a request that cost nothing; or, if `doubtful`, one that a later run may find to have been billed."""
        self._ledger.charge(reservation.amount, doubtful=(reservation.amount or 0) if doubtful else 0)

    def _cost(self, reply: Reply, batch: bool) -> float | None:
        provider, price = self._endpoint.provider, self.price
        if provider.reports_cost and reply.charged is not None:
            return reply.charged
        if price is None and provider.deployments:
            price = listed_price(self._endpoint, str(reply.body.get("model")))
        return price.of_reply(reply, batch) if price else None
