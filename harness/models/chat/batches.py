"""The Batch API. A record is on disk before anything is uploaded, so nothing is forgotten or submitted twice."""

import asyncio
import json
import re
import secrets
from collections.abc import AsyncIterator, Awaitable, Callable, Collection, Iterator, Mapping
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

import filelock
from pydantic import ValidationError

from harness.core.cache import Cache
from harness.core.errors import InputError, count
from harness.core.files import digest, home, writing
from harness.core.progress import Progress, printable
from harness.core.result import Record
from harness.models.chat.budget import Reservation
from harness.models.chat.faults import RETRIED, Answer, FaultError
from harness.models.chat.messages import Json, Request, TransportError
from harness.models.chat.prices import likely_effort
from harness.models.chat.remote import MOST_ROOM, RemoteTransport, hit_cap
from harness.models.chat.versions import ReplyStore

FORMAT = 1
MOST_REQUESTS, MOST_BYTES = 10_000, 100 << 20
FIRST_POLL, SLOWEST_POLL = 0.25, 60.0
_OVER = ("completed", "failed", "expired", "cancelled")
_QUEUE_FULL = re.compile("token_limit_exceeded|Enqueued token limit")


class BatchRecord(Record):
    """What is kept on disk about a batch, from before its upload until its files are deleted at the provider."""

    format: int = FORMAT
    name: str
    identity: Json
    lines: dict[str, tuple[list[str], int | None]]
    """By cache key: the settings that were left out, and the budget's cap on the reply."""
    file: str | None = None
    batch: str | None = None
    outputs: list[str] | None = None
    """Its output files, once they have been downloaded whole. When their replies are stored, `lines` is emptied."""

    @property
    def path(self) -> Path:
        return home("batches") / f"{self.name}.json"

    def save(self) -> None:
        with writing(self.path) as file:
            file.write(self.model_dump_json())


def pending(identity: Json | None = None) -> Iterator[BatchRecord]:
    """Batches whose replies have not been collected."""
    return (record for record in records() if record.lines and identity in (None, record.identity))


def records() -> Iterator[BatchRecord]:
    for path in sorted(home("batches").glob("*.json")):
        try:
            record = BatchRecord.model_validate_json(path.read_bytes())
        except FileNotFoundError:  # Another process has just collected it.
            continue
        except ValidationError:
            raise InputError.at(path, None, "is damaged. Cancel its batch at the provider, and delete it.") from None
        if record.format > FORMAT:
            raise InputError.at(path, None, "was written by a newer clinical-harness. Upgrade to collect it.")
        yield record


class _Api:
    """The provider's calls for files and batches, each tried once. Faults raise FaultError."""

    def __init__(self, transport: RemoteTransport) -> None:
        self._transport = transport

    async def upload(self, record: BatchRecord, content: bytes) -> Json:
        file = (f"{record.name}.jsonl", content, "application/jsonl")
        return await self._json(lambda api: api.files.create(file=file, purpose="batch"), "id")

    async def file(self, name: str) -> Json:
        return await self._json(lambda api: api.files.retrieve(name), "status")

    async def content(self, name: str) -> str:
        return await self._text(lambda api: api.files.content(name))

    async def delete(self, name: str) -> None:
        answer = await self._transport.client.call(lambda api: api.files.delete(name))
        if answer.status != 404:
            answer.checked(self._transport.endpoint.host)

    async def create(self, record: BatchRecord) -> Json:
        endpoint = self._transport.endpoint.provider.batch_endpoint
        order = {"input_file_id": record.file, "endpoint": endpoint, "completion_window": "24h"}
        return await self._json(lambda api: api.batches.create(**order), "id")

    async def batch(self, record: BatchRecord) -> Json:
        return await self._json(lambda api: api.batches.retrieve(record.batch), "status")

    async def _text(self, method: Callable[[Any], Awaitable[Any]]) -> str:
        return (await self._transport.client.call(method)).checked(self._transport.endpoint.host)

    async def _json(self, method: Callable[[Any], Awaitable[Any]], needed: str) -> Json:
        """The client's own parsing accepts any body, an error with status 200 included."""
        text = await self._text(method)
        with suppress(ValueError, TypeError):
            if needed in (found := dict(json.loads(text))):
                return found
        raise FaultError("lost", f"{self._transport.destination} did not answer as the Batch API does", text)

    async def _listed(self, resource: str, **query: Any) -> AsyncIterator[Json]:
        while True:
            page = await self._json(lambda api: getattr(api, resource).list(**query), "data")
            for entry in page["data"]:
                yield entry
            if not page.get("has_more") or not page["data"]:
                return
            query["after"] = page["data"][-1]["id"]

    async def find_batch(self, record: BatchRecord) -> bool:
        """Whether a submission whose answer never came made a batch all the same."""
        if record.file and not record.batch:
            async for batch in self._listed("batches", limit=100):
                if batch.get("input_file_id") == record.file:
                    record.batch = batch["id"]
                    record.save()
                    break
        return bool(record.batch)

    async def find_uploads(self, record: BatchRecord) -> list[str]:
        """Likewise for an upload, which is known only by its name."""
        files = self._listed("files", purpose="batch")
        return [file["id"] async for file in files if file.get("filename") == f"{record.name}.jsonl"]

    async def discard(self, record: BatchRecord) -> None:
        """The provider would otherwise keep the documents. The record goes last, so that a stop forgets no file."""
        inputs = [record.file] if record.file else await self.find_uploads(record)
        for file in [*inputs, *(record.outputs or [])]:
            await self.delete(file)
        record.path.unlink(missing_ok=True)


def _lock() -> "filelock.AsyncFileLock":
    """It is held from the first record of a submission to the last."""
    return filelock.AsyncFileLock(home("batches") / "lock", mode=0o600)


async def remove_leftovers(transport: RemoteTransport, cache: Cache, progress: Progress, before: float) -> None:
    """Delete the files that runs which stopped before that time left at this provider. A batch that is out stays."""

    def leftovers() -> Iterator[BatchRecord]:
        for record in records():
            stored = record.outputs is not None and all(map(cache.has, record.lines))
            if record.identity["address"] == transport.identity["address"] and (stored or not record.batch):
                with suppress(FileNotFoundError):
                    if record.path.stat().st_mtime < before:
                        yield record

    if transport.missing_key or not any(leftovers()):
        return
    api = _Api(transport)
    async with _lock():
        for record in leftovers():
            try:
                if record.outputs is not None or not await api.find_batch(record):
                    await api.discard(record)
            except FaultError as fault:
                progress.note(_not_deleted(record, fault))


def _not_deleted(record: BatchRecord, error: TransportError) -> str:
    why = error.summary if isinstance(error, FaultError) else "it was not asked"
    files = ", ".join([record.file or f"{record.name}.jsonl", *(record.outputs or [])])
    return (
        f"The provider may still have {printable(files)} ({why}). The next run tries again. If you delete them "
        f"there yourself, delete {record.path} too."
    )


class Batches:
    """Gets one model's replies into the cache."""

    def __init__(
        self,
        transport: RemoteTransport,
        requests: Mapping[str, Request],
        store: ReplyStore,
        cache: Cache,
        progress: Progress,
    ) -> None:
        self._transport, self._requests, self._store = transport, requests, store
        self._cache, self._progress, self._api = cache, progress, _Api(transport)
        self._retried = transport.retries.run
        self._tried: set[str] = set()
        """The kinds of request of which one has been sent in the ordinary way."""
        self._reservations: dict[str, Reservation] = {}
        self._caps: dict[str, int] = {}
        self._at_once: int | None = None
        """The size of a batch, once the account's queue has proved too short. They then go one at a time."""
        self.failures: dict[str, str] = {}
        """Why a request has no reply."""

    async def fill(self) -> None:
        try:
            while out := await self._submit_what_is_missing():
                for record in out:
                    await self._collect(record, await self._wait_for(record))
            reason = "the batch did not answer it"
        except TransportError as error:
            reason = str(error)
        self.failures |= dict.fromkeys(await self._missing(), reason)
        for reservation in self._reservations.values():  # Their batch may still be running.
            self._transport.budget.release(reservation, doubtful=True)

    async def _missing(self) -> list[str]:
        missing = []
        for key, request in self._requests.items():
            try:
                if key not in self.failures and not await self._store.get(key, request):
                    missing.append(key)
            except TransportError as error:
                self.failures[key] = str(error)
        return missing

    async def _submit_what_is_missing(self) -> list[BatchRecord]:
        async with _lock():
            missing, out = dict.fromkeys(await self._missing()), []
            for record in pending(self._transport.identity):
                if missing.keys() & record.lines.keys() and await self._was_submitted(record):
                    self._progress.note(f"Picking up batch {record.batch}.")
                    out.append(record)
                    missing = {key: None for key in missing if key not in record.lines}
            # What a batch from an earlier run costs is not known until it is in, so a budget waits for it.
            if out and self._transport.budget.limited:
                return out
            await self._learn_refusals(missing)
            return await self._submit_all([key for key in await self._missing() if key in missing], out)

    async def _learn_refusals(self, keys: Collection[str]) -> None:
        """A reasoning model refuses our defaults one by one, and a batch would take up to a day to tell of each.

        So one request of each kind goes in the ordinary way. An Azure deployment for batches takes none, and there
        what earlier batches have shown is used.
        """
        transport = self._transport
        for key in keys:
            request = self._requests[key]
            reasons = likely_effort(request) != "none" or transport.endpoint.provider.deployments
            if reasons and (kind := transport.kind_of(request)) not in self._tried:
                self._tried.add(kind)
                try:
                    await self._store.put(key, await transport.send(request, key))
                except TransportError:
                    known = (name for name in request.defaults if self._cache.has(self._refusal_key(request, name)))
                    transport.refused(request).update(known)

    def _refusal_key(self, request: Request, name: str) -> str:
        return digest("refused", self._transport.identity, request.settings.get("reasoning_effort"), name)

    async def _submit_all(self, keys: list[str], out: list[BatchRecord]) -> list[BatchRecord]:
        if self._at_once == 0:
            raise TransportError("the account's batch queue has no room. Run again when its other batches are done.")
        for lines in self._files(keys[: self._at_once]):
            try:
                out.append(await self._submit(lines))
            except FaultError as fault:
                if not self._try_smaller(fault.said, lines):
                    raise
                return out or await self._submit_all(keys, out)
        return out

    def _try_smaller(self, said: str, keys: Collection[str]) -> bool:
        """A batch beyond the account's limit on queued tokens fails whole and unbilled, and would do so every time."""
        if not _QUEUE_FULL.search(said):
            return False
        self._at_once = min(len(keys) // 2, self._at_once or len(keys))
        if self._at_once:
            self._progress.note(f"The account's queue is full. Trying batches of {self._at_once:,}, one at a time.")
        for key in keys:
            self._transport.budget.release(self._reservations.pop(key, Reservation()))
        return True

    def _files(self, keys: list[str]) -> Iterator[dict[str, bytes]]:
        """As many requests as the budget can cover at once. The rest go when those have come back."""
        transport, budget, size = self._transport, self._transport.budget, 0
        lines: dict[str, bytes] = {}
        for key in keys:
            request = self._requests[key]
            if not (
                reservation := budget.try_reserve(request, self._caps.get(key) or budget.first_cap(request), batch=True)
            ):
                break
            self._reservations[key] = reservation
            line = {"custom_id": key, "method": "POST", "url": "/v1/chat/completions"}
            lines[key] = json.dumps(line | {"body": transport.body(request, reservation)}).encode() + b"\n"
            size += len(lines[key])
            if len(lines) >= MOST_REQUESTS or size >= MOST_BYTES:
                yield lines
                lines, size = {}, 0
        if lines:
            yield lines

    async def _submit(self, lines: dict[str, bytes]) -> BatchRecord:
        transport = self._transport
        sent = {key: (sorted(transport.omitted(self._requests[key])), self._reservations[key].cap) for key in lines}
        record = BatchRecord(name=f"harness-{secrets.token_hex(8)}", identity=transport.identity, lines=sent)
        record.save()
        content, attempted = b"".join(lines.values()), set()

        async def upload() -> Json:
            if "upload" in attempted:
                with suppress(FaultError):
                    for file in await self._api.find_uploads(record):
                        await self._api.delete(file)
            attempted.add("upload")
            return await self._api.upload(record, content)

        async def create() -> None:
            if not ("create" in attempted and await self._api.find_batch(record)):
                attempted.add("create")
                record.batch = (await self._api.create(record))["id"]

        try:
            file = await self._retried(upload)
            record.file = file["id"]
            record.save()
            await self._wait_until_processed(file)
            await self._retried(create)
        except FaultError as fault:
            if fault.kind not in RETRIED:  # It was turned down, so there is certainly no batch.
                await self._discard(record)
            raise
        record.save()
        self._progress.note(
            f"Submitted batch {record.batch} of {count(len(lines), 'request')}. "
            "It is safe to stop now: the same command picks it up."
        )
        return record

    async def _wait_until_processed(self, file: Json) -> None:
        pause, name = FIRST_POLL, file["id"]
        while self._transport.endpoint.provider.checks_files and file.get("status") not in ("processed", None):
            if file["status"] in ("error", "canceled", "deleting", "deleted"):
                raise FaultError(
                    "rejected", f"{self._transport.destination} refused the batch's file", json.dumps(file)
                )
            await asyncio.sleep(pause)
            pause = min(pause * 1.5, SLOWEST_POLL)
            file = await self._retried(partial(self._api.file, name))

    async def _was_submitted(self, record: BatchRecord) -> bool:
        if not await self._retried(partial(self._api.find_batch, record)):
            await self._discard(record)
        return bool(record.batch)

    async def _wait_for(self, record: BatchRecord) -> Json:
        pause, shown = FIRST_POLL, None
        while True:
            try:
                batch = await self._retried(partial(self._api.batch, record))
            except FaultError as fault:
                raise TransportError(f"{fault} To give up on batch {record.batch}, delete {record.path}.") from None
            if batch["status"] in _OVER:
                return batch
            state = printable(f"{batch['status']}, {(batch.get('request_counts') or {}).get('completed') or 0}")
            if state != shown:
                self._progress.note(f"Batch {record.batch}: {(shown := state)} of {len(record.lines)} done.")
            await asyncio.sleep(pause)
            pause = min(pause * 1.5, SLOWEST_POLL)

    async def _collect(self, record: BatchRecord, batch: Json) -> None:
        """An expired or cancelled batch still delivers, and bills, what it finished."""
        files = [file for file in (batch.get("output_file_id"), batch.get("error_file_id")) if file]
        rows: dict[str, Json] = {}
        try:
            await self._retried(partial(self._download, record, batch, files, rows))
            record.outputs = files
            record.save()
        except FaultError as fault:
            if all(record.name != other.name for other in pending()):  # Another process collected it.
                return
            raise TransportError(
                f"{fault}. Nothing was deleted, so run again. To give up on batch {record.batch}, delete {record.path}."
            ) from None
        finally:
            for row in rows.values():
                await self._take(record, row)
        lines, unanswered = set(record.lines), [key for key in record.lines if key not in rows]
        why = printable(json.dumps(batch["errors"]))[:300] if batch.get("errors") else "it left this request out"
        if batch["status"] == "failed" and self._try_smaller(why, unanswered):
            unanswered = []
        elif self._at_once and batch["status"] == "completed":  # Other work may have been what filled the queue.
            self._at_once *= 2
        for key in unanswered:
            self.failures[key] = f"batch {record.batch} is {batch['status']}: {why}"
            self._transport.budget.release(
                self._reservations.pop(key, Reservation()), doubtful=batch["status"] != "failed"
            )
        await self._discard(record)
        if batch["status"] == "completed" and (again := lines.intersection(await self._missing())):
            why = "the model refused a default setting, or needs room for a longer reply"
            self._progress.note(f"Another batch is needed for {count(len(again), 'request')}: {why}.")

    async def _download(self, record: BatchRecord, batch: Json, files: list[str], rows: dict[str, Json]) -> None:
        """Add to the rows. Raises FaultError unless they are all there, since a bad download can have status 200."""
        whole = True
        for file in files:
            text = await self._api.content(file)
            for line in filter(str.strip, text.split("\n")):
                try:
                    if (row := json.loads(line))["custom_id"] in record.lines:
                        rows[row["custom_id"]] = row
                except (ValueError, LookupError, TypeError, RecursionError):
                    whole = False
        counts, completed = batch.get("request_counts") or {}, batch["status"] == "completed"
        answered = sum(bool(row.get("response")) for row in rows.values())
        expected = counts.get("completed") or 0
        if completed:
            expected = expected + (counts.get("failed") or 0) or len(record.lines)
        if (len(rows) if completed else answered) < expected or not (whole or len(rows) == len(record.lines)):
            found = f"{len(rows):,} of {max(expected, len(rows) + 1):,}"
            raise FaultError("passing", f"the download of batch {record.batch} holds only {found} replies")

    async def _take(self, record: BatchRecord, row: Json) -> None:
        key, transport, body = row["custom_id"], self._transport, None
        # An earlier run may have asked for more than this one does. Those replies are paid for, and are kept too.
        request, (omitted, cap) = self._requests.get(key) or Request("", []), record.lines[key]
        if isinstance(response := row.get("response"), dict):
            try:
                answer = Answer(response.get("status_code") or 500, {}, json.dumps(response.get("body")))
                if (body := transport.read(request, set(omitted), answer)) is None:
                    names = transport.refused(request)
                    self._cache.put("version", [(self._refusal_key(request, name), True) for name in names])
            except FaultError as fault:
                self.failures[key] = transport.explain(request, fault)
        else:
            self.failures[key] = f"batch {record.batch} did not answer: {printable(json.dumps(row.get('error')))[:300]}"
        reservation = self._reservations.pop(key, Reservation())
        if body is None or self._store.holds(key, body):  # An earlier download may have brought it.
            transport.budget.release(reservation)
        else:
            transport.budget.charge(reservation, request, body, batch=True)
        if body and cap and hit_cap(body, cap):
            if cap >= MOST_ROOM or cap < self._caps.get(key, 0):
                self.failures[key] = f"the reply reached its limit of {cap:,} tokens. Set max_tokens."
            self._caps[key] = 4 * cap
        elif body:
            with suppress(TransportError):  # It is stored all the same, and `_missing` finds the reason.
                await self._store.put(key, body)

    async def _discard(self, record: BatchRecord) -> None:
        record.lines, record.outputs = {}, record.outputs or []
        record.save()
        try:
            await self._retried(partial(self._api.discard, record))
        except TransportError as error:
            self._progress.note(_not_deleted(record, error))
