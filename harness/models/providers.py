"""Where `NAME/model` is served. Only the environment can say: a card never names an address or a variable."""

import os
import re
from dataclasses import dataclass, field
from urllib.parse import urlsplit

from harness.core.errors import InputError


@dataclass(frozen=True)
class Provider:
    address: str | None = None
    needs_key: bool = False
    length_setting: str = "max_tokens"
    refuses: tuple[str, ...] = ()
    """Defaults that are known to fail, and are left out without trying."""
    always: dict[str, object] = field(default_factory=dict)


PROVIDERS = {
    "openai": Provider("https://api.openai.com/v1", True, "max_completion_tokens", always={"store": False}),
    "azure": Provider(None, True, "max_completion_tokens"),
    "anthropic": Provider("https://api.anthropic.com/v1", True, refuses=("logprobs",)),
    "gemini": Provider("https://generativelanguage.googleapis.com/v1beta/openai", True, refuses=("logprobs",)),
    "openrouter": Provider("https://openrouter.ai/api/v1", True),
    "ollama": Provider("http://localhost:11434/v1"),
}


@dataclass(frozen=True)
class Endpoint:
    name: str
    provider: Provider
    address: str
    key: str = field(repr=False)

    @property
    def host(self) -> str:
        return urlsplit(self.address).netloc.rpartition("@")[2]

    @property
    def public_address(self) -> str:
        """Without any password or query, so that it can be stored."""
        parts = urlsplit(self.address)
        return f"{parts.scheme}://{self.host}{parts.path}"


def variable(name: str, suffix: str) -> str:
    return f"{re.sub(r'[^A-Za-z0-9]', '_', name).upper()}_{suffix}"


def find_endpoint(name: str) -> Endpoint:
    provider = PROVIDERS.get(name.lower(), Provider())
    address_variable, key_variable = variable(name, "BASE_URL"), variable(name, "API_KEY")
    given, key = os.environ.get(address_variable, "").strip(), os.environ.get(key_variable, "").strip()
    address = given or provider.address
    if not address:
        raise InputError(
            f"'{name}' has no address. Set {address_variable} to its OpenAI-compatible endpoint, such as "
            f"http://localhost:8000/v1. For a Hugging Face model in this process, write hf/{name}/…"
        )
    if not re.match(r"https?://[^/]", address):
        raise InputError(f"{address_variable} must start with https:// or http://.")
    if provider.needs_key and not key and not given:
        raise InputError(f"'{name}' needs a key. Set {key_variable}.")
    return Endpoint(name, provider, address.rstrip("/"), key)
