import pytest

from harness import InputError

ENTRIES = r"""% Exported on 1 May
@string{bmj = "The BMJ"}
@Article{ames,
  Title = {{Gout in the
     {UK}}},
  author = "Ames, A. and M{\"u}ller, B.",
  journal = bmj, year = 2020,
  abstract = {Write to a@b.org.},
  doi = {https://doi.org/10.1000/a\_1},
  note = {PMID: 77},
}
@article{ames, title = {Second}, keywords = {a}, keywords = {b}}@book{ames, title = {Third}, publication type = {x}}
"""


@pytest.mark.parametrize("name", ["a.bib", "a.txt"])
def test_every_entry_is_a_record_though_keys_repeat(read, name):
    table = read(name, ENTRIES)
    assert ([row["title"] for row in table.rows], table.lines) == (["Gout in the UK", "Second", "Third"], [3, 12, 12])
    first = [table.rows[0][name] for name in ("abstract", "doi", "pmid", "authors", "journal", "year")]
    assert first == ["Write to a@b.org.", "10.1000/a_1", "77", "Ames, A.; Müller, B.", "The BMJ", "2020"]
    assert table.rows[1]["keywords"] == "a; b"


@pytest.mark.parametrize(
    ("written", "text"),
    [
        ("In 95% of ~40 R&D sites, $5 to $10", "In 95% of ~40 R&D sites, $5 to $10"),
        (r"95\% \& \$5, p {\textless} 0.05, age $\geq$ 65, $\beta$-blocker", "95% & $5, p < 0.05, age ≥ 65, β-blocker"),
        (r"\textit{E. coli} 10\textsuperscript{9} and 10$^{6}$", "E. coli 10^9 and 10^6"),
        (r"Fran\c{c}ois Mart\'{\i}n {\v S}imek {\o}", "François Martín Šimek ø"),
        (r"1$\frac{1}{2}$ \unheard{of}", r"1 1/2 \unheard of"),
    ],
)
def test_latex_becomes_text_and_no_words_are_lost(read, written, text):
    assert read("a.bib", f"@article{{a, abstract = {{{written}}}}}").rows[0]["abstract"] == text


@pytest.mark.parametrize(
    "broken",
    [
        "@article{b, title = {Never closed,\n}",
        "article{b,\n title = {No sign}}",
        "@article{b, title = {A}},\nabstract={}}",
    ],
)
def test_a_broken_entry_is_an_error_and_not_lost(read, broken):
    with pytest.raises(InputError, match=r"a\.bib:2: .*BibTeX"):
        read("a.bib", f"@article{{a, title = {{A}}}}\n{broken}\n@article{{c, title = {{C}}}}")


def test_a_file_without_entries_is_an_error(read):
    with pytest.raises(InputError, match="has no records"):
        read("a.bib", "% Nothing was found.")
