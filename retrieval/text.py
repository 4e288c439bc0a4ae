"""Cuts text into the words, search terms and clauses that ranking works on."""

import re
import threading
import unicodedata
import zlib
from functools import lru_cache
from itertools import pairwise

import Stemmer

# Scripts written without spaces, or with endings joined to the word: Thai, Hangul, kana and Han.
_UNSPACED = "\u0e00-\u0e7f\u1100-\u11ff\u3005\u3040-\u30ff\u3130-\u318f\u3400-\u9fff\uac00-\ud7af\uf900-\ufaff"
_TOKEN = re.compile(rf"([{_UNSPACED}]+)|((?:[^\W_{_UNSPACED}]|[\u0900-\u0dff])+)")
_ACCENT = re.compile("[\u0300-\u036f]")
_HUMP = re.compile(r"(?<=[a-z0-9])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z]{2})")
_BREAK = re.compile(
    r"(?<=[.?!;])[\"')]?\s+|[\n。？！；]|,?\s+(?:and|as well as|then|along with)\s+"
    r"|，?(?:然后|并且|そして|それから|그리고)"
)
_STOP_LIST = """
a about additionally after all also am an and any are as at be been but by can could d did do does finally
for from had has have he help her his how i if in into is it its just kindly know let like ll m may me might need of on
or our please provide re s she should so some such t tell than thank thanks that the their them then there these they
this those to us ve want was we were what when where which who whom why will with would you your"""
_STOP_WORDS = frozenset(_STOP_LIST.split())
_stemmer, _stemmer_lock = Stemmer.Stemmer("english", 0), threading.Lock()


def clean(text: str) -> str:
    """One spelling for text that looks the same, with no lone surrogates for a tokenizer to refuse."""
    return unicodedata.normalize("NFKC", text.encode(errors="replace").decode())


def spaced(name: str) -> str:
    """`getUser_byID` as `get User by ID`."""
    return " ".join(re.sub(r"[_/{}.:-]+", " ", _HUMP.sub(" ", name)).split())


def terms(text: str) -> list[str]:
    """Stems of the words that carry meaning; for unspaced scripts, each character and each pair of neighbours."""
    text = _HUMP.sub(" ", clean(text)).casefold()
    if not text.isascii():
        text = unicodedata.normalize("NFC", _ACCENT.sub("", unicodedata.normalize("NFD", text)))
    found: list[str] = []
    for run, word in _TOKEN.findall(text):
        if run:
            found += [*run, *map("".join, pairwise(run))]
        elif word not in _STOP_WORDS:
            found.append(_stem(word))
    return found


def term_id(term: str) -> int:
    """A number that is the same in every process, so that a stored tool needs no shared vocabulary."""
    return zlib.crc32(term.encode())


def clauses(text: str) -> list[str]:
    """The parts of a request that may each need a tool of their own."""
    return list(dict.fromkeys(part.strip() for part in _BREAK.split(text) if terms(part)))


@lru_cache(maxsize=100_000)
def _stem(word: str) -> str:
    with _stemmer_lock:
        return _stemmer.stemWord(word)
