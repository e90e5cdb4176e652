"""Systems whose outputs are fields or text."""

KINDS: dict[str, str] = {
    "extractor": "harness.systems.extraction.extractor:Extractor",
    "trivial-extractor": "harness.systems.extraction.trivial:TrivialExtractor",
    "imported-fields": "harness.systems.extraction.imported:ImportedFields",
    "writer": "harness.systems.extraction.writer:Writer",
}
