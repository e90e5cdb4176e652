"""How providers differ, and where `NAME/model` is served. Only the environment can say where: never a card."""

import os
import re
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from ipaddress import ip_address
from urllib.parse import urlsplit

from harness.core.errors import InputError


@dataclass(frozen=True)
class Provider:
    address: str | None = None
    path: str = ""
    """Added to an address that is only a host."""
    hosted: bool = False
    """It needs a key, and the text leaves this machine even if the address is a gateway on it."""
    key_header: str | None = None
    """Where the key goes, beside Authorization."""
    length_setting: str = "max_tokens"
    refuses: tuple[str, ...] = ()
    """Known to fail or to be ignored, and left out without trying. That is recorded."""
    alternatives: int = 5
    """Log-probabilities asked for at each token. More where the list includes tokens that the schema forbids."""
    always: dict[str, object] = field(default_factory=dict)
    marks_prefix: str = "(?!)"
    """Models that must be told where the fixed part of a prompt ends, or else charge for caching all of it."""
    prices: str | None = None
    """Its name in genai-prices."""
    deployments: bool = False
    """Models go by names of the user's choosing, which say nothing about their price."""
    batch_url: str | None = "/v1/chat/completions"
    """None where there is no Batch API in OpenAI's form."""


PROVIDERS = {
    "openai": Provider(
        "https://api.openai.com/v1",
        hosted=True,
        length_setting="max_completion_tokens",
        always={"store": False},
        marks_prefix=r"gpt-(5\.([6-9]|\d\d)|[6-9])",
        prices="openai",
    ),
    "azure": Provider(
        path="/openai/v1",
        hosted=True,
        key_header="api-key",
        length_setting="max_completion_tokens",
        prices="azure",
        deployments=True,
        batch_url="/chat/completions",
    ),
    "anthropic": Provider(
        "https://api.anthropic.com/v1",
        hosted=True,
        refuses=("logprobs", "seed", "reasoning_effort"),
        prices="anthropic",
        batch_url=None,
    ),
    "gemini": Provider(
        "https://generativelanguage.googleapis.com/v1beta/openai",
        hosted=True,
        refuses=("logprobs", "seed"),
        prices="google",
        batch_url=None,
    ),
    "openrouter": Provider(
        "https://openrouter.ai/api/v1",
        hosted=True,
        # Otherwise it may route to a host that ignores settings, or that keeps the text.
        always={"provider": {"require_parameters": True, "data_collection": "deny"}},
        prices="openrouter",
        batch_url=None,
    ),
    "vllm": Provider("http://localhost:8000/v1", path="/v1", alternatives=20, batch_url=None),
    "llamacpp": Provider(path="/v1", alternatives=20, batch_url=None),
    "ollama": Provider("http://localhost:11434/v1", path="/v1", alternatives=20, batch_url=None),
}


@dataclass(frozen=True)
class Endpoint:
    name: str
    provider: Provider
    address: str = field(repr=False)
    key: str = field(repr=False)

    @property
    def host(self) -> str:
        return urlsplit(self.address).netloc.rpartition("@")[2]

    @property
    def public_address(self) -> str:
        """Without any password or query, so that it can be stored."""
        parts = urlsplit(self.address)
        return f"{parts.scheme}://{self.host}{parts.path}"

    @property
    def loopback(self) -> bool:
        name = urlsplit(self.address).hostname or ""
        with suppress(ValueError):
            return ip_address(name).is_loopback
        return name == "localhost"

    @property
    def lacks_key(self) -> bool:
        """A gateway at an address of the user's own may need none."""
        return self.provider.hosted and not self.key and self.address == self.provider.address

    def keeps_text_here(self, model: str) -> bool:
        # Ollama passes requests for its `-cloud` models on to its own servers.
        return self.loopback and not self.provider.hosted and not model.endswith(("-cloud", ":cloud"))

    def is_approved(self, hosts: Iterable[str]) -> bool:
        listed = [*([hosts] if isinstance(hosts, str) else hosts), os.environ.get("HARNESS_APPROVED_HOSTS", "")]
        approved = {host.strip().lower() for entry in listed for host in entry.split(",")}
        return bool(approved & {self.host.lower(), urlsplit(self.address).hostname})

    def without_secrets(self, text: str, shortest: int) -> str:
        """A short placeholder such as "none" or "x" is no secret, and replacing it would damage the text."""
        for secret in (self.key, urlsplit(self.address).password or ""):
            if len(secret) >= shortest:
                text = text.replace(secret, "[key]").replace(secret.replace("/", "\\/"), "[key]")
        return text


def variable(name: str, suffix: str) -> str:
    return f"{re.sub(r'[^A-Za-z0-9]', '_', name).upper()}_{suffix}"


def find_endpoint(name: str) -> Endpoint:
    provider = PROVIDERS.get(name.lower(), Provider())
    address_variable, key_variable = variable(name, "BASE_URL"), variable(name, "API_KEY")
    given, key = os.environ.get(address_variable, "").strip(), os.environ.get(key_variable, "").strip()
    address = (given or provider.address or "").rstrip("/")
    if not address:
        raise InputError(
            f"'{name}' has no address. Set {address_variable} to its OpenAI-compatible endpoint, such as "
            f"http://localhost:8000/v1. For a Hugging Face model in this process, write hf/{name}/…"
        )
    try:
        parts = urlsplit(address)
        valid = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:
        valid = False
    if not valid or re.search(r"[\s\\]", address):
        raise InputError(f"{address_variable} must be an address that starts with https:// or http://.")
    if not (key.isascii() and key.isprintable()):
        raise InputError(f"{key_variable} has a character that no key has, such as a line break. Copy it again.")
    return Endpoint(name.lower(), provider, address if parts.path else address + provider.path, key)
