import pytest

from harness import InputError
from harness.data.readers import read_table

MEDLINE, RIS = "PMID- 1\nTI  - Gout\n\n", "TY  - JOUR\nTI  - Stroke\nER  - \n\n"


@pytest.mark.parametrize(("text", "line"), [(MEDLINE + RIS, 4), (RIS + MEDLINE, 5)])
def test_ris_and_medline_in_one_file_are_an_error_that_names_the_line(project, text, line):
    with pytest.raises(InputError, match=f":{line}: RIS and MEDLINE"):
        read_table(project.write("both.ris", text))
