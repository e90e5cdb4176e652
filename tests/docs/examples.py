"""Runs a page's examples as they are written. The `manual` fixture opens a page, with `openai/…` served by `server`:

    def test_the_examples_work(manual):
        with manual("docs/gate.md", CARD="card.yaml") as page:        # keywords stand for the page's placeholders
            ...                                                       # make the files that the page names, right here
            Path("card.yaml").write_text(page.block("yaml", "gate:"))  # the first block that holds these words
            done = page.run("harness check card.yaml", "--limit", 5, code=1)  # the line that starts so, plus arguments
            names = page.python("harness.predict")                    # the names that the block defines
            page.shows(done, "On MCC")                                # the command printed that block of text

Leaving the `with` fails unless every `harness` command and every Python and YAML block was used. A command that needs
weights that cannot be had, or hours, can often take `--dry-run`, or `--set` with a tiny model. What cannot be run at
all is excused with `page.excuse(words, why)`.
"""

import re
import shlex
from pathlib import Path
from textwrap import dedent, indent

from pytest import approx

ROOT = Path(__file__).parents[2]
PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md")])
_INTERVAL = r"[+-]?\d\.\d+ to [+-]?\d\.\d+"
_COMMAND = re.compile(r"(\w+=\S+ )*harness ")


def blocks(path, language):
    return [dedent(found) for found in re.findall(rf"^ *```{language}\n(.*?)^ *```", path.read_text(), re.S | re.M)]


def commands(path):
    lines = (line for block in blocks(path, "sh") for line in block.replace("\\\n", " ").splitlines())
    return [line[found.end() - len("harness ") :] for line in lines if (found := _COMMAND.match(line))]


def examples(path):
    return {"sh": commands(path), "python": blocks(path, "python"), "yaml": blocks(path, "yaml")}


def indented(lines):
    """Lines that a page says to add under a key."""
    return indent(lines, "  ")


def _plain(text):
    return re.sub("─+", "─", " ".join(text.split()))


def _bounds(intervals):
    return [float(bound) for interval in intervals for bound in interval.split(" to ")]


class Page:
    def __init__(self, name, cli, placeholders):
        self._texts = blocks(ROOT / name, "text")
        self._all, self._cli, self._placeholders = examples(ROOT / name), cli, placeholders
        self._left = [one for each in self._all.values() for one in each]

    def __enter__(self):
        return self

    def __exit__(self, failure, *_):
        assert failure or self._left == [], f"These examples were not run: {self._left}"

    def _take(self, candidates):
        """The first that has not been used, or else the first."""
        assert candidates, "The page has no such example."
        if unused := [one for one in candidates if one in self._left]:
            self._left.remove(unused[0])
        return (unused or candidates)[0]

    def block(self, language, words=""):
        return self._take([one for one in self._all[language] if words in one])

    def python(self, words="", **names):
        exec(self.block("python", words), names)
        return names

    def run(self, start, *more, code=0):
        line = self._take([one for one in self._all["sh"] if one.startswith(start)])
        words, target = [self._placeholders.get(word, word) for word in shlex.split(line, comments=True)[1:]], None
        if ">" in words:
            *words, _, target = words
        for option in {"--model", "--limit", "--out"} & set(words) & set(more):  # The test's value replaces the page's.
            del words[words.index(option) : words.index(option) + 2]
        done = self._cli(*words, *more)
        assert done.code == code, (line, done.out, done.err)
        if target:
            Path(target).write_text(done.out)
        return done

    def shows(self, done, words):
        """Each paragraph of the text block that holds these words was printed, apart from spacing.

        The bounds of a resampled interval depend on the last bits of the scores, so they may differ a little.
        """
        (shown,) = (one for one in self._texts if words in one)
        for paragraph in map(_plain, shown.split("\n\n")):
            found = re.search(f"({_INTERVAL})".join(map(re.escape, re.split(_INTERVAL, paragraph))), _plain(done.out))
            assert found, done.out
            assert _bounds(found.groups()) == approx(_bounds(re.findall(_INTERVAL, paragraph)), abs=0.01)

    def excuse(self, words, why):
        assert why
        self._take([one for one in self._left if words in one])
