"""Text as the terms that it is searched by."""

import functools
import re
import unicodedata

import snowballstemmer

UNSPACED = (
    "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff"  # Thai, Lao, Burmese, Khmer
    "\u3005\u3041-\u3096\u30a1-\u30fa\u30fc\uac00-\ud7a3"  # kana; Korean glues its particles on
    "\u3400-\u9fff\uf900-\ufaff\U00020000-\U0003134f"
)
"""The scripts in which spaces do not part words, as the inside of a character class."""

_TERM = re.compile(
    rf"(?P<run>[{UNSPACED}]+)|(?P<number>\d+(?:[.,]\d+)*)"
    rf"|(?:[^\W\d_{UNSPACED}]|[\u0900-\u0963\u0980-\u0dff])+"  # Indic vowels are not letters to re
)
_IDENTIFIER = re.compile(r"(?<![a-z\d])[a-z\d]++(?:[-/_–][a-z\d]++)++")
_ACCENTS = re.compile("[\u0300-\u036f\u0591-\u05c7\u064b-\u065f]")
_THOUSANDS = re.compile(r",(?=\d{3}\b)")
_FIRST_HAN = "\u3400"
_FIRST_HANGUL, _LAST_HANGUL = "\uac00", "\ud7a3"


def _set(words: str) -> frozenset[str]:
    return frozenset(words.split())


_COUNTING = "zero one two three four five six seven eight nine ten eleven twelve"
_DIGITS = {word: str(value) for value, word in enumerate(_COUNTING.split())}
_GRAMMAR = _set(
    """a about also am an and any are as at be been being but by can could d did do does doing for
    from had has have he her here hers him his how i if in into is it its just ll m many me might
    much my of on or our please re s shall she should so some such t than that the their them then
    there these they this those to ve was we were what when where which who whom whose why will
    with would you your
    le la les de des du un une et est que qui quel quelle der die das und ist ein eine wer wie el
    los las en es y cual 的 了 是 吗 呢 什 么 什么 请 这 這 です ます すか ですか"""
)
# Words about the request, not about its subject: "summarise this document" has nothing to match.
_REQUEST = _set(
    """according answer attached based brief briefly describe document documents explain file files
    gist give hello hi mention mentioned mentions ok okay overview passage passages pdf provided say
    says states stated summarise summarize summary tell text thank thanks tldr
    总 结 总结 摘要 概括 文档 要約"""
)


def fold(text: str) -> str:
    """Without case, accents, ligatures or width."""
    if text.isascii():
        return text.lower()
    bare = _ACCENTS.sub("", unicodedata.normalize("NFKD", text))
    return unicodedata.normalize("NFC", bare).casefold()


def terms(text: str) -> list[str]:
    """Words and numbers. A script without spaces gives each pair of neighbouring characters."""
    found: list[str] = []
    for match in _TERM.finditer(fold(text)):
        if run := match["run"]:
            found += (run[i : i + 2] for i in range(len(run) - 1))
            found += (character for character in run if len(run) == 1 or _is_han(character))
        elif match["number"]:
            found.append(_THOUSANDS.sub("", match[0]).replace(",", "."))
        else:
            found.append(match[0])
    return found


def identifiers(text: str) -> list[str]:
    """Codes such as "INV-2024-0417", each as one term, which outranks the terms of its parts."""
    codes = (code for code in _IDENTIFIER.findall(fold(text)) if any(map(str.isdigit, code)))
    return [re.sub(r"[-/_–]", ".", code) for code in codes]


def indexed(text: str) -> list[str]:
    """What a text is found by."""
    return [*map(stem, terms(text)), *identifiers(text)]


def keywords(text: str) -> list[str]:
    """The terms that usually say what a text is about, once each. Search weighs the others less."""
    return [t for t in dict.fromkeys(terms(text)) if t not in _GRAMMAR and t not in _REQUEST]


@functools.lru_cache(maxsize=50_000)
def stem(term: str) -> str:
    """What the forms of an English word have in common. A small number's word gives its digits."""
    if term in _DIGITS:
        return _DIGITS[term]
    # A stemmer keeps state while it works, so threads cannot share one.
    return str(snowballstemmer.stemmer("english").stemWord(term))


def stems(text: str) -> set[str]:
    return set(map(stem, keywords(text)))


def _is_han(character: str) -> bool:
    return character >= _FIRST_HAN and not _FIRST_HANGUL <= character <= _LAST_HANGUL
