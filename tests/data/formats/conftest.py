import pytest

from harness.data.readers import read_table


@pytest.fixture
def read(tmp_path):
    """Saves text under a name, and reads it."""

    def saved(name, content, encoding="utf-8"):
        (tmp_path / name).write_bytes(content.encode(encoding))
        return read_table(tmp_path / name)

    return saved
