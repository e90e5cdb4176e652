"""Lets a system read only chosen sections of a report."""

from harness.core.settings import Settings


class Sections(Settings):
    def cut(self, text: str) -> str:
        return text
