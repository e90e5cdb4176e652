"""The openai client, set up for one provider: no retry, no redirect, and each exchange bounded in time and size.

It takes about half a second to import, so this module is imported only when there is something to send.
"""

import asyncio
import json
import ssl
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import AsyncExitStack
from functools import cached_property
from typing import Any
from urllib.parse import parse_qsl, unquote, urlsplit
from urllib.request import getproxies, proxy_bypass

import aiohttp
import httpx2
from openai import APIConnectionError, APIStatusError, AsyncOpenAI, DefaultAioHttpClient, Omit, RequestOptions

from harness.core.errors import InputError
from harness.core.progress import printable
from harness.core.version import __version__
from harness.models.chat.faults import Answer, FaultError, Kind
from harness.models.chat.messages import Json
from harness.models.chat.providers import Endpoint

MAX_REPLY = 32 << 20
"""Bytes in one reply, log-probabilities included."""
MAX_BATCH_FILE = 1 << 30
_ENTRA_SCOPE = "https://cognitiveservices.azure.com/.default"
_HEADERS = {
    "user-agent": f"clinical-harness/{__version__}",
    "accept": "application/json",
    "accept-encoding": "identity",
    "Content-Type": "application/json",
}
_CONNECTING = httpx2.Timeout(None, connect=10)
_OPTIONS: RequestOptions = {"headers": {}, "max_retries": 0, "timeout": _CONNECTING}
"""The client would make a deep copy of the default of each of these for every request."""
_NEVER_SENT = (aiohttp.ClientConnectorError, aiohttp.ConnectionTimeoutError, aiohttp.ClientHttpProxyError, ValueError)


class _OpenAI(AsyncOpenAI):
    """Its parent describes this machine to every server, and sends each one the headers that are set for OpenAI."""

    is_openai = False

    @cached_property
    def default_headers(self) -> dict[str, str | Omit]:
        given = super().default_headers if self.is_openai else {}
        unwanted = ("x-stainless", "authorization", *(name.lower() for name in _HEADERS))
        return {name: value for name, value in given.items() if not name.lower().startswith(unwanted)} | _HEADERS


class Client:
    """A status of any kind is an Answer. An exchange that fails raises FaultError."""

    def __init__(self, endpoint: Endpoint, timeout: float) -> None:
        self._endpoint, self._timeout, self._closing = endpoint, timeout, AsyncExitStack()
        _refuse_socks(endpoint)
        parts = urlsplit(endpoint.address)
        # Given the key and the address, the client does not take OpenAI's from the environment.
        self._openai = _OpenAI(
            api_key=self._entra_tokens() if endpoint.entra else endpoint.key or "none",
            base_url=endpoint.public_address,
            default_query=dict(parse_qsl(parts.query, keep_blank_values=True)),
            max_retries=0,
            timeout=_CONNECTING,
            http_client=DefaultAioHttpClient(
                auth=(unquote(parts.username or ""), unquote(parts.password or "")) if endpoint.has_login else None,
                verify=_trusted(endpoint),
                trust_env=not endpoint.loopback,  # Text for a server on this machine must not leave by a proxy.
                follow_redirects=False,
                limits=httpx2.Limits(max_connections=100_000, keepalive_expiry=15),
                event_hooks={"request": [self._authenticate], "response": [self._limit_size]},
            ),
        )
        self._openai.is_openai = endpoint.name == "openai"
        self._completions = f"{endpoint.public_address.rstrip('/')}/chat/completions"
        self._closing.push_async_callback(self._openai.close)

    async def complete(self, body: Json) -> Answer:
        """`chat.completions.create` would check each request against its types, which takes longer than sending it."""
        content = json.dumps(body).encode()
        sending = self._openai.post(self._completions, cast_to=httpx2.Response, content=content, options=_OPTIONS)
        return await self._exchange(sending)

    async def models(self, timeout: float) -> Answer:
        return await self._exchange(self._openai.get("/models", cast_to=httpx2.Response), timeout)

    async def call(self, method: Callable[[Any], Awaitable[Any]]) -> Answer:
        """Any other call, as in `lambda api: api.files.delete(name)`."""

        async def raw() -> Any:
            return (await method(self._openai.with_raw_response)).http_response

        return await self._exchange(raw())

    async def _exchange(self, sending: Awaitable[httpx2.Response], timeout: float | None = None) -> Answer:
        host, timeout = self._endpoint.host, timeout or self._timeout
        try:
            async with asyncio.timeout(timeout):
                response = await sending
        except APIStatusError as error:
            response = error.response
        except (APIConnectionError, aiohttp.ClientError, OSError) as error:
            cause: BaseException = error
            while isinstance(cause, APIConnectionError | httpx2.HTTPError) and cause.__cause__:
                cause = cause.__cause__
            kind: Kind = "unreachable" if isinstance(cause, _NEVER_SENT) else "lost"
            # An error's `message`, unlike the whole, has no address in it, and so no proxy's password.
            why = getattr(cause, "message", None) or str(cause.__cause__ or cause)
            if type(cause) is TimeoutError:
                kind, why = "late", f"after {timeout:g} seconds"
            raise FaultError(kind, f"no answer from {host} ({printable(self._scrubbed(str(why), 5))[:200]})") from None
        text = self._scrubbed(response.content.decode(errors="replace"), 12 if response.is_success else 5)
        return Answer(response.status_code, response.headers, text)

    def _scrubbed(self, text: str, shortest: int) -> str:
        """Without any key. A short placeholder such as "none" is no secret, and replacing it would damage the text."""
        for secret in (self._openai.api_key, urlsplit(self._endpoint.address).password or ""):
            if len(secret) >= shortest:
                text = text.replace(secret, "[key]").replace(secret.replace("/", "\\/"), "[key]")
        return text

    async def _authenticate(self, request: httpx2.Request) -> None:
        """A key or a token, never both. A login in the address has taken the place of the bearer's."""
        if name := self._endpoint.key_header:
            request.headers[name] = self._endpoint.key
            if not self._endpoint.has_login:
                del request.headers["authorization"]

    async def _limit_size(self, response: httpx2.Response) -> None:
        host, most = self._endpoint.host, MAX_BATCH_FILE if response.url.path.endswith("/content") else MAX_REPLY
        if response.headers.get("content-encoding", "identity") != "identity":  # It could unpack to any size.
            raise FaultError("rejected", f"{host} sent a compressed reply, though it was asked not to")
        assert isinstance(response.stream, httpx2.AsyncByteStream)
        response.stream = _Limited(response.stream, most, host)

    def _entra_tokens(self) -> Callable[[], Awaitable[str]]:
        """The client asks for a token before each request, and azure-identity renews it when it runs out."""
        try:
            from azure.core.exceptions import AzureError
            from azure.identity.aio import DefaultAzureCredential, get_bearer_token_provider
        except ImportError:
            raise InputError("AZURE_AUTH=entra needs an extra: pip install 'clinical-harness[azure]'") from None
        credential = DefaultAzureCredential()
        self._closing.push_async_callback(credential.close)
        fetch = get_bearer_token_provider(credential, _ENTRA_SCOPE)

        async def token() -> str:
            try:
                return await fetch()
            except AzureError as error:
                raise FaultError("key", "Microsoft Entra ID gave no token", str(error)) from None

        return token

    async def close(self) -> None:
        await self._closing.aclose()


class _Limited(httpx2.AsyncByteStream):
    def __init__(self, stream: httpx2.AsyncByteStream, most: int, host: str) -> None:
        self._stream, self._most, self._host = stream, most, host

    async def __aiter__(self) -> AsyncIterator[bytes]:
        size = 0
        async for chunk in self._stream:
            if (size := size + len(chunk)) > self._most:
                raise FaultError("rejected", f"{self._host} sent a reply of over {self._most >> 20} MB")
            yield chunk

    async def aclose(self) -> None:
        await self._stream.aclose()


def _trusted(endpoint: Endpoint) -> ssl.SSLContext:
    """Reading the certificates is slow, and plain HTTP on this machine meets none. An empty context trusts no one."""
    if endpoint.loopback and endpoint.public_address.startswith("http://"):
        return ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    try:
        return httpx2.create_ssl_context()
    except OSError as error:
        raise InputError(f"The certificates in SSL_CERT_FILE or SSL_CERT_DIR cannot be read ({error}).") from None


def _refuse_socks(endpoint: Endpoint) -> None:
    """aiohttp would speak HTTP to it."""
    proxies = getproxies()
    proxy = proxies.get(urlsplit(endpoint.address).scheme) or proxies.get("all", "")
    if proxy.lower().startswith("socks") and not (endpoint.loopback or proxy_bypass(endpoint.host)):
        raise InputError(f"The proxy for {endpoint.host} is not an HTTP one. Set HTTPS_PROXY to one, or NO_PROXY.")
