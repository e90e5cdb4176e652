"""What a process has spent on requests, in US dollars."""

from dataclasses import dataclass


@dataclass
class Ledger:
    spent: float = 0
