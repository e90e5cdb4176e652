"""How much of a server's rate limit a run uses: python -m benchmarks.rate_limit"""

import tempfile
from pathlib import Path

from benchmarks.mock_api import Limit, print_table, run_card, server, write_card

ITEMS, SIZE, PERIOD, DELAY = 1500, 100, 2.0, 0.2


def main():
    rows = []
    for steady in (True, False):
        for headers in (True, False):
            limit = Limit(SIZE, PERIOD, steady, headers)
            with tempfile.TemporaryDirectory() as name, server(limit, DELAY) as (address, counts):
                write_card(Path(name), ITEMS)
                _, accuracy = run_card(Path(name), address)
            answered, refused, first, last = counts
            assert (answered, accuracy) == (ITEMS, 0.9)
            # The allowance starts full, so the shortest possible run waits only for the rest.
            share = (ITEMS - SIZE) / SIZE * PERIOD / (last - first)
            told = "limit headers" if headers else "only Retry-After"
            rows.append(["refills steadily" if steady else "resets at once", told, f"{share:.1%}", int(refused)])
    print_table(["The allowance", "The server sends", "Share of the limit used", f"429s in {ITEMS:,} items"], *rows)


if __name__ == "__main__":
    main()
