"""Systems whose outputs are attributions."""

KINDS: dict[str, str] = {}
