"""An OpenAI-compatible server as a transport. This is the only place where requests are retried."""

import asyncio
import json
import os
import random
import re
from typing import Any

from harness.core.progress import Progress
from harness.models.messages import Json, Request, TransportError, completion
from harness.models.providers import find_endpoint, variable

TIMEOUT = 600.0
_GIVE_UP_AFTER = 32  # Requests in a row that fail for good, before the rest are not tried.
_TOO_LONG = re.compile(
    r"context_length_exceeded|exceed_context_size|maximum context length|prompt is too long|input token count", re.I
)
_ON_THE_WIRE = {"logprobs": "logprobs", "schema": "response_format|json_schema", "temperature": "temperature"}


class _RetryError(TransportError):
    def __init__(self, message: str, wait: float | None = None, unreachable: bool = False) -> None:
        super().__init__(message)
        self.wait, self.unreachable = wait, unreachable


class RemoteTransport:
    def __init__(self, provider: str, model: str, attempts: int, progress: Progress) -> None:
        self._endpoint, self._model, self._attempts, self._progress = find_endpoint(provider), model, attempts, progress
        self.identity: Json = {"address": self._endpoint.public_address, "model": model}
        self.destination: str | None = self._endpoint.host
        self._client: Any = None
        self._refused = set(self._endpoint.provider.refuses)
        self._stopped: str | None = None
        self._answers = self._failures_in_a_row = 0

    async def send(self, request: Request, key: str) -> Json:
        answers_before = self._answers
        for attempt in range(1, self._attempts + 1):
            if self._stopped:
                raise TransportError(self._stopped)
            try:
                body = await self._attempt(request)
            except TransportError as error:
                failure = error
                if not isinstance(error, _RetryError) or attempt == self._attempts:
                    break
                backoff = min(0.25 * 2 ** (attempt - 1), 30) * random.uniform(0.75, 1)
                await asyncio.sleep(min(max(error.wait or 0, backoff), 120))
            else:
                self._answers, self._failures_in_a_row = self._answers + 1, 0
                return body
        self._failures_in_a_row += 1
        dead = isinstance(failure, _RetryError) and failure.unreachable and self._answers == answers_before
        if dead or self._failures_in_a_row >= _GIVE_UP_AFTER:
            self._stopped = self._stopped or str(failure)
        raise TransportError(str(failure))

    async def _attempt(self, request: Request) -> Json:
        import openai

        optional = {*request.defaults, *(["schema"] if request.schema else [])}
        omitted = optional & self._refused
        try:
            text = await self._connect().post("/chat/completions", cast_to=str, body=self._body(request, omitted))
        except openai.APIConnectionError as error:
            raise _RetryError(f"no answer from {self.destination} ({error.message})", unreachable=True) from None
        except openai.APIStatusError as error:
            said = self._without_key(error.response.text)
            if error.status_code in (400, 413, 422):
                if _TOO_LONG.search(said) or "content_filter" in said:
                    return completion(None, "too_long" if _TOO_LONG.search(said) else "content_filter")
                if named := {name for name in optional - omitted if re.search(_ON_THE_WIRE[name], said)}:
                    self._refused |= named
                    return await self._attempt(request)
            raise self._failure(error.status_code, said, error.response.headers.get("retry-after")) from None
        return self._checked(self._without_key(text)) | ({"omitted": sorted(omitted)} if omitted else {})

    def _body(self, request: Request, omitted: set[str]) -> Json:
        provider = self._endpoint.provider
        body = {"model": self._model, "messages": request.messages, **provider.always, **request.settings}
        body |= {name: value for name, value in request.defaults.items() if name not in omitted}
        if "max_tokens" in body:
            body[provider.length_setting] = body.pop("max_tokens")
        if body.get("logprobs"):
            body["top_logprobs"] = 5
        if request.schema and "schema" not in omitted:
            described = {"name": "reply", "strict": True, "schema": request.schema}
            body["response_format"] = {"type": "json_schema", "json_schema": described}
        return body

    def _failure(self, status: int, said: str, retry_after: str | None) -> TransportError:
        message = f"{self.destination} answered {status}: {' '.join(said.split())[:300]}"
        if status in (401, 403, 404) or "insufficient_quota" in said:
            name = self._endpoint.name
            self._stopped = (
                f"{message} Check the model's name, {variable(name, 'API_KEY')} and {variable(name, 'BASE_URL')}."
            )
            return TransportError(self._stopped)
        if status in (408, 409, 429) or status >= 500:
            wait = float(retry_after) if re.fullmatch(r"\d+(\.\d+)?", retry_after or "") and retry_after else None
            return _RetryError(message, wait)
        return TransportError(message)

    def _checked(self, text: str) -> Json:
        """The completion, with its log-probabilities in a compact form. Servers also send errors with status 200."""
        try:
            body: Json = json.loads(text)
            choice = body["choices"][0]
            if body.get("error") or choice.get("error") or choice.get("finish_reason") == "error":
                raise KeyError("error")
            choice["message"].get("content")
            choice["tokens"] = [
                (
                    token["token"],
                    token["logprob"],
                    [(t["token"], t["logprob"]) for t in token.get("top_logprobs") or []],
                )
                for token in (choice.pop("logprobs", None) or {}).get("content") or []
            ]
        except (ValueError, LookupError, TypeError, AttributeError):
            raise _RetryError(f"{self.destination} sent no completion: {' '.join(text.split())[:300]}") from None
        return body

    def _without_key(self, text: str) -> str:
        # A short placeholder such as "none" or "x" is no secret, and replacing it would damage the reply.
        return text.replace(self._endpoint.key, "[key]") if len(self._endpoint.key) >= 12 else text

    def _connect(self) -> Any:
        if self._client is None:
            import openai

            # The client adds headers from OPENAI_* variables, which are meant for OpenAI alone.
            custom = [
                line.partition(":")[0].strip() for line in os.environ.get("OPENAI_CUSTOM_HEADERS", "").split("\n")
            ]
            private = [] if self._endpoint.name == "openai" else ["OpenAI-Organization", "OpenAI-Project", *custom]
            headers: dict[str, Any] = dict.fromkeys(filter(None, private), openai.Omit())
            key = self._endpoint.key or "none"
            self._client = openai.AsyncOpenAI(
                base_url=self._endpoint.address,
                api_key=key,
                max_retries=0,
                timeout=openai.Timeout(TIMEOUT, connect=10),
                default_headers=headers | {"Authorization": f"Bearer {key}"},
                http_client=openai.DefaultAioHttpClient(follow_redirects=False),
            )
        return self._client

    async def close(self) -> None:
        if self._client is not None:
            await self._client.close()
