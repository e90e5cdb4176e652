"""Sorts the words of a note into classes, one character each, so that a phrase is a regular expression over them."""

import re
from functools import lru_cache

WORD, FORWARD, NEGATION = "w", "F", "N"
_LINKS = "of to x by at out - – × per"
_VERBS = "is are was were be been being has have had"
_JOINERS = "and or for in with from on into than as any the a an that"
_FILLERS = """
    about above after again against along also although am among another around because before below between both but
    can could did do does during each either further he her here hers him his how however i if it its itself may me
    might must my now off once only onto other our over own same shall she should since so some such their them then
    there these they this those through throughout thus too toward towards under until up upon us very via we what when
    where whether which while who whom whose why will would yet you your
"""
STOP_WORDS = frozenset(f"{_LINKS} {_VERBS} {_JOINERS} {_FILLERS}".split())
# Units that make a number a dose.
_DOSE = r"(?:mg|mcg|[µμu]g|ml|iu|units?|meq|mmol|c?gy|tablets?|puffs?)"

_LISTED = {
    # Stop words: those that link a value to a word, verbs, those that no sentence ends in, and the rest.
    "o": _LINKS,
    "v": _VERBS,
    "j": _JOINERS,
    "f": _FILLERS,
    # These deny only what follows them.
    FORWARD: "no without w/o denies deny denying neither",
    # These may deny, or cast doubt on, what stands on either side. The last two lines are other languages'.
    NEGATION: """
        not never none nor non nil nothing cannot unable denied negative negatives negativity neg -ve absent absence
        free lack lacks lacking lacked fails failed uninvolved unremarkable undetected undetectable unidentified clear
        spared spares sparing zero resolved stopped discontinued refused declined exclude excluded excludes rule ruled
        rules r/o unlikely doubtful suspected suspicious suspicion possible possibly probable questionable equivocal
        indeterminate versus vs susp poss prob
        kein keine keinen keiner nicht ohne negativ pas sans aucun aucune négatif sin negativo negativa não sem senza
        geen niet zonder не нет без
    """,
    # Results, comparisons, numbers and units.
    "r": "positive present involved yes pos +ve +",
    "c": "< > ≤ ≥ = ~ less more greater fewer least most within approximately every",
    "n": """
        one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen sixteen seventeen
        eighteen nineteen twenty thirty forty fifty half
    """,
    "u": """
        % cm mm m g gm gram grams kg l cc mmhg bpm percent hour hours day days week weeks month months year years
        twice times daily nightly weekly monthly bid tid qid qd qhs prn po orally
    """,
    ".": ". ! ? 。 ！ ？",
    ";": "; ；",
    ":": ": ：",
    ",": ", ， 、",
    "(": "( [",
    ")": ") ]",
}
_CLASSES = {word: letter for letter, words in _LISTED.items() for word in words.split()}
_SHAPES = {
    NEGATION: r"(?i:0+(?:/\d+)?|\w+n['’]t|.+[-/](?:free|negative|neg))",
    # A stage, such as pT2 or N0, whose 0 scanners read as the letter O; or a marker's status, such as HER2-.
    "t": r"(?:(?i:[ycpr]{0,2})[TNM](?:[0-4](?i:[a-d]|mi)?|[Xx])[-/]?|p(?:[NM]O|Tis|t[0-4][a-d]?|[nm][0-3x]))+"
    r"|(?:(?:[A-Z]{2,4}|[A-Za-z]{1,4}-?\d{1,2})[+−–-]/?)+",
    "d": rf"(?i:[\d.,/–-]*{_DOSE}(?:/\S+)?)",
    "n": r".*\d.*|[B-Z]|(?:I{1,3}|IV)[A-Ca-c]?|\w+[+−-]",
    "u": r"(?i:(?:[mµμunpk]?(?:g|mol|m|u)|cells)/\w+)",
    WORD: r".*\w.*\w.*",
}
_SHAPE = re.compile("|".join(f"({shape})" for shape in _SHAPES.values()))
_BREAKS = r""" \n.,;:!?()\[\]"“”。，；：！？、"""
TOKEN = re.compile(rf" ?+(?:[^{_BREAKS}]++(?:(?<=\d)[.,:]\d[^{_BREAKS}]*+)*+|(?<![\w.])\.\d[^{_BREAKS}]*|[^ ])")
"""A word, with any sign, slash or decimal point in it, or one mark. Each keeps the space before it.
The text's white space must already be single spaces and line feeds."""


@lru_cache(maxsize=2**16)
def class_of(token: str) -> str:
    """The keys of the tables above; l for a line break, and * for any other mark."""
    word = token.lstrip(" ")
    if word == "\n":
        return "l"
    if word not in ("I", "G", "L", "M") and (listed := _CLASSES.get(word.lower().strip("*_'’") or word)):
        return listed
    if word[0] in "-–•" and word[1:].isalpha():  # A bullet with no space after it.
        return class_of(word[1:])
    shape = _SHAPE.fullmatch(word[:100])
    return list(_SHAPES)[shape.lastindex - 1] if shape and shape.lastindex else "*"
