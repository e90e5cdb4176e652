import subprocess
import sys

import pytest

from harness.core.checkout import by_access_time, by_inotify
from harness.core.errors import InputError


@pytest.mark.parametrize("watch", [by_access_time, *([by_inotify] if sys.platform == "linux" else [])])
def test_a_watch_names_the_files_that_any_process_read_under_any_name(tmp_path, watch):
    files = read, unread, logged = [tmp_path / name for name in ("read", "unread", "logged")]
    for file in files:
        file.write_text("Words.")
    (tmp_path / "link").symlink_to(read)
    modified = read.stat().st_mtime_ns
    try:
        with watch([*files, tmp_path]) as found, logged.open("a") as log:
            subprocess.run(["cat", tmp_path / "link"], stdout=log, check=True)
            unread.stat()
    except InputError as error:
        pytest.skip(str(error))
    assert (found, read.stat().st_mtime_ns) == ({read}, modified)
