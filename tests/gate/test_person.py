"""A few more items may be left to a person, but never so as to hide a loss."""

import pytest

from tests.support.project import documents


def predictions(disputed=(), wrong=()):
    for at, row in enumerate(documents(200)):
        said = (row["design"] == "rct") != (at in wrong)
        yield {"id": row["id"], "one": said, "two": said != (at in disputed)}


@pytest.mark.parametrize(
    ("disputed", "wrong", "scores", "person"),
    [
        (range(6), range(10), "pass", "pass"),
        (range(10), [*range(10), *range(100, 110)], "pass", "inconclusive"),
        (range(11), range(10), "pass", "inconclusive"),
    ],
    ids=["harmless", "hides a loss", "too many"],
)
def test_a_rise_passes_if_it_is_small_and_the_change_passes_without_it(repo, check, disputed, wrong, scores, person):
    readers = {
        name: {"kind": "imported", "source": "first.csv", "join": "id", "label": name} for name in ("one", "two")
    }
    repo.csv("test.csv", documents(200))
    repo.csv("first.csv", list(predictions(wrong=range(10))))
    cascade = {"kind": "cascade", "first": list(readers), "then": "person"}
    repo.card(readers | {"llm": cascade}, gate={"metrics": {"accuracy": 0.05}, "systems": ["llm"]})
    repo.commit()
    repo.csv("first.csv", list(predictions(disputed, wrong)))
    done = check()
    assert (done.rules["accuracy"]["verdict"], done.rules["person"]["verdict"]) == (scores, person)
    assert done.code == (0 if person == "pass" else 4)
