"""Systems whose outputs are fields or text."""

KINDS: dict[str, str] = {}
