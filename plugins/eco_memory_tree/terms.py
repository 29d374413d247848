"""Text as search terms. The index holds what `index_terms` gives, so a change here needs a new schema."""

import re
import unicodedata
from collections import Counter
from functools import cache, lru_cache
from typing import NamedTuple

from eco_memory_tree.english import BASE_FORMS, STOP_WORDS

MAX_WORD = 64

# Scripts without spaces between words or particles: Thai, Lao, Myanmar, Khmer, kana, Han and Hangul.
_UNSPACED = (
    "\u0e01-\u0eff\u1000-\u1049\u1780-\u17d3\u3005-\u3007\u3041-\u3096\u30a1-\u30fa\u30fc"
    "\u3400-\u4dbf\u4e00-\u9fff\uac00-\ud7a3\U00020000-\U000323af"
)
_INDIC = "\u0900-\u0963\u0966-\u0dff"  # their vowel signs are not `\w`
_EMOJI = "\u2600-\u27bf\U0001f300-\U0001f3fa\U0001f400-\U0001faff"
_IGNORED = re.compile(
    "(?!(?<=и)\u0306)"  # й is a letter of its own, and ends the Russian endings that the stemmer looks for
    "[\u00ad\u0300-\u036f\u0591-\u05bd\u05c1\u05c2\u064b-\u065f"  # soft hyphen, accents and vowel points
    "\u200b-\u200f\u202a-\u202e\u2060-\u2069\ufe00-\ufe0f\ufeff]"  # invisible characters
)
_CHUNK = re.compile(r".{1,400}\S{0,400}", re.DOTALL)
# Accents and ligatures that Unicode does not take apart.
_LETTERS = str.maketrans({"đ": "d", "ı": "i", "ł": "l", "ø": "o", "æ": "ae", "œ": "oe"})
_SIGNS = re.compile("[™℠№]")  # Unicode spells these in letters, which would join the word beside them
_CLITIC = re.compile(r"(?<=[a-z])['’](?:s|d|m|ll|re|ve)\b")
_NEGATION = re.compile(r"\b[a-z]{2,6}n['’]t\b")
_PARTICLES = re.compile("[的了吗呢吧啊和与是在]|[은는이가을를]$")


class Query(NamedTuple):
    """A node matches if it has one of `terms`. `hints` only add to the score of a node that matches."""

    terms: list[str]
    hints: list[str]


def normalize(text: str) -> str:
    """Without letter case, accents, width variants or invisible characters."""
    if text.isascii():
        return text.lower()
    # In pieces, because `unicodedata` takes quadratic time over a run of combining marks.
    pieces = _CHUNK.findall(_SIGNS.sub(" ", text))
    apart = (unicodedata.normalize("NFKD", piece).casefold() for piece in pieces)
    return "".join(unicodedata.normalize("NFC", _IGNORED.sub("", piece)) for piece in apart).translate(
        _LETTERS
    )


def fold_tag(tag: str) -> str:
    """The spelling that `#Café` and `cafe` share."""
    return normalize(tag).strip().lstrip("#")


def index_terms(text: str) -> tuple[Counter[str], int]:
    """How often each term occurs, and the text's length without stop words."""
    terms: list[str] = []
    length = 0
    for run, word in _pieces(text):
        if run:
            terms += run
            terms += _bigrams(run)
            length += len(run)
        else:
            terms.append(_stem(word))
            length += word not in STOP_WORDS
    return Counter(terms), length


def parse_query(text: str) -> Query:
    """Stop words count only in a query that has nothing else."""
    terms: list[str] = []
    hints: list[str] = []
    stop_words: list[str] = []
    for run, word in _pieces(text):
        if run:
            terms += _bigrams(run) or [run]
            hints += run
            if len(run) > 2:  # a character between particles is a word, as 猫 is in 我的猫呢
                terms += (
                    part for part in _PARTICLES.split(run) if len(part) == 1 and part not in "我你他她它"
                )
        else:
            (stop_words if word in STOP_WORDS else terms).append(_stem(word))
    unique = dict.fromkeys(terms or stop_words)
    return Query(list(unique), [hint for hint in dict.fromkeys(hints) if hint not in unique])


def _pieces(text: str) -> list[tuple[str, str]]:
    """Pairs in which one is empty: a run of an unspaced script, or a word."""
    return _piece_pattern().findall(_NEGATION.sub("not", _CLITIC.sub("", normalize(text))))


@cache
def _piece_pattern() -> re.Pattern[str]:
    """Compiled at first use, because ranges this wide take milliseconds."""
    word = rf"[a-z](?:\+\+|#)(?![a-z])|(?:[^\W_{_UNSPACED}]++|[{_INDIC}])++|[{_EMOJI}]"
    return re.compile(f"([{_UNSPACED}]+)|({word})")


def _bigrams(run: str) -> list[str]:
    return [run[i : i + 2] for i in range(len(run) - 1)]


def _stem(word: str) -> str:
    return _stem_short(word[:MAX_WORD])


@lru_cache(maxsize=2**16)
def _stem_short(word: str) -> str:
    import Stemmer  # type: ignore[import-not-found]

    # A stemmer must not be shared between threads, and a new one is cheap.
    stemmer = Stemmer.Stemmer("russian" if "а" <= word[0] <= "я" else "english", 0)
    return str(stemmer.stemWord(BASE_FORMS.get(word, word)))
