"""One HTTP exchange with a provider through the openai client: no retry, no redirect, bounded in time and size."""

import asyncio
import os
from collections.abc import Mapping
from typing import Any, NamedTuple

from harness.core.progress import printable
from harness.models.faults import FaultError, fault_of
from harness.models.providers import Endpoint

MAX_REPLY = 32 << 20
"""Bytes in one reply, log-probabilities included."""
MAX_BATCH_FILE = 1 << 30


class Answer(NamedTuple):
    status: int
    headers: Mapping[str, str]
    """By name in lower case."""
    text: str


class Connection:
    def __init__(self, endpoint: Endpoint, timeout: float) -> None:
        self._endpoint, self._timeout = endpoint, timeout
        self._client: Any = None

    async def call(self, method: str, path: str, **arguments: Any) -> Answer:
        """Raises FaultError if no answer comes. No key is in what it returns."""
        import httpx2
        import openai

        host, send = self._endpoint.host, getattr(self._connect(), method)
        address = self._endpoint.address
        url = path if "?" in address else address + path  # A whole address spares the client from parsing it twice.
        try:
            async with asyncio.timeout(self._timeout):
                response = await send(url, cast_to=httpx2.Response, **arguments)
        except openai.APIStatusError as error:
            response = error.response
        except TimeoutError:
            raise FaultError("lost", f"no answer from {host} in {self._timeout:g} seconds") from None
        except Exception as error:  # The client lets some of aiohttp's errors through as they are.
            raise self._no_answer(error) from None
        text = response.extensions.pop("body").decode(errors="replace")
        text = self._endpoint.without_secrets(text, 12 if response.is_success else 5)
        return Answer(response.status_code, dict(response.headers.items()), text)

    def text_of(self, answer: Answer) -> str:
        if answer.status // 100 != 2:
            raise fault_of(self._endpoint.host, answer.status, answer.text[:10_000], answer.headers)
        return answer.text

    def _no_answer(self, error: BaseException) -> FaultError:
        import aiohttp

        causes = [error]
        while cause := causes[-1].__cause__:
            causes.append(cause)
        if ours := [cause for cause in causes if isinstance(cause, FaultError)]:
            return ours[0]
        unsent = any(isinstance(c, aiohttp.ClientConnectorError | aiohttp.ConnectionTimeoutError) for c in causes)
        why = printable(self._endpoint.without_secrets(str(causes[-1]) or type(causes[-1]).__name__, 5))[:200]
        return FaultError("unreachable" if unsent else "lost", f"no answer from {self._endpoint.host} ({why})")

    async def _bound(self, response: Any) -> None:
        """Read the body here, since the client would read any amount of it."""
        import httpx2

        host, chunks, size = self._endpoint.host, [], 0
        most = MAX_BATCH_FILE if response.request.url.path.endswith("/content") else MAX_REPLY
        async for chunk in response.aiter_raw():
            chunks.append(chunk)
            if (size := size + len(chunk)) > most:
                raise FaultError("rejected", f"{host} sent a reply of over {most >> 20} MB")
        if response.headers.get("content-encoding", "identity") != "identity":  # It could unpack to any size.
            raise FaultError("rejected", f"{host} sent a compressed reply, though it was asked not to")
        # The response is in a cycle of references, and would keep its body alive until the next collection.
        response.extensions["body"], response.stream = b"".join(chunks), httpx2.ByteStream(b"")
        response.is_stream_consumed = response.is_closed = False

    def _connect(self) -> Any:
        if self._client is None:
            import openai

            endpoint, key = self._endpoint, self._endpoint.key or "none"
            # The client adds headers from OPENAI_* variables, which are meant for OpenAI alone.
            custom = [
                line.partition(":")[0].strip() for line in os.environ.get("OPENAI_CUSTOM_HEADERS", "").split("\n")
            ]
            private = [] if endpoint.name == "openai" else ["OpenAI-Organization", "OpenAI-Project", *custom]
            headers: dict[str, Any] = dict.fromkeys(filter(None, private), openai.Omit())
            headers |= {"Authorization": f"Bearer {key}", "Accept-Encoding": "identity"}
            if endpoint.provider.key_header:
                headers[endpoint.provider.key_header] = key
            plain = endpoint.loopback and endpoint.address.startswith("http://")  # No certificates need loading.
            self._client = openai.AsyncOpenAI(
                base_url=endpoint.address,
                api_key=key,
                max_retries=0,
                timeout=openai.Timeout(None, connect=10),
                default_headers=headers,
                # Text for a server on this machine must not leave by way of HTTP_PROXY.
                http_client=openai.DefaultAioHttpClient(
                    follow_redirects=False,
                    verify=not plain,
                    trust_env=not endpoint.loopback,
                    event_hooks={"response": [self._bound]},
                ),
            )
        return self._client

    async def close(self) -> None:
        if self._client is not None:
            await self._client.close()
