"""The CPU time and peak memory of reading made-up references a row at a time, in each format that streams.

python benchmarks/readers.py RECORDS [SUFFIX...]
"""

import json
import subprocess
import sys
import tempfile
from pathlib import Path

import pyarrow
import pyarrow.parquet

TITLE, ABSTRACT = "A trial of walking in adults with gout", "Adults were assigned at random, and seen for a year. " * 25
TEXTS = {
    "csv": ("pmid,title,abstract\n", f'@,{TITLE},"{ABSTRACT}"\n', ""),
    "jsonl": ("", json.dumps({"pmid": "@", "title": TITLE, "abstract": ABSTRACT}) + "\n", ""),
    "ris": ("", f"TY  - JOUR\nTI  - {TITLE}\nAB  - {ABSTRACT}\nAN  - @\nDB  - PubMed\nER  - \n\n", ""),
    "nbib": ("", f"PMID- @\nTI  - {TITLE}\nAB  - " + ABSTRACT.replace(". ", ".\n      ").rstrip() + "\n\n", ""),
    "xml": (
        "<PubmedArticleSet>\n",
        f"<PubmedArticle><MedlineCitation><PMID>@</PMID><Article><ArticleTitle>{TITLE}</ArticleTitle><Abstract>"
        f"<AbstractText>{ABSTRACT}</AbstractText></Abstract></Article></MedlineCitation></PubmedArticle>\n",
        "</PubmedArticleSet>",
    ),
}
# In a process of its own, so that the peak is the reader's.
READ = """
import pathlib, sys, time
from harness.data.readers import open_records
read = sum(bool(row["pmid"] and row["abstract"]) for _, row in open_records(pathlib.Path(sys.argv[1])))
peak = int(pathlib.Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0])
print(f"{read:,} records, {time.process_time():.1f} s of CPU, {peak / 1e3:.0f} MB at peak")
"""


def write(path, suffix, records):
    ids = range(1, records + 1)
    if suffix == "parquet":
        schema = pyarrow.schema(dict.fromkeys(["pmid", "title", "abstract"], pyarrow.string()))
        with pyarrow.parquet.ParquetWriter(path, schema) as file:
            for start in range(0, records, 50_000):
                rows = [
                    {"pmid": str(at), "title": TITLE, "abstract": f"{at} {ABSTRACT}"} for at in ids[start:][:50_000]
                ]
                file.write_table(pyarrow.Table.from_pylist(rows, schema))
        return
    start, record, end = TEXTS[suffix]
    with path.open("w") as file:
        file.write(start)
        file.writelines(record.replace("@", str(at)) for at in ids)
        file.write(end)


if __name__ == "__main__":
    for suffix in sys.argv[2:] or [*TEXTS, "parquet"]:
        with tempfile.TemporaryDirectory() as folder:
            write(path := Path(folder, f"records.{suffix}"), suffix, int(sys.argv[1]))
            print(f"{suffix}: ", end="", flush=True)
            subprocess.run([sys.executable, "-c", READ, path], check=True)
