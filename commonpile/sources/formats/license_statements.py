"""Creative Commons licences that prose names, and the statements by which a work grants one."""

import re

from commonpile.rights.parsing import to_spdx
from commonpile.rights.spdx import PUBLIC_DOMAIN


def _breakable(word: str) -> str:
    """Print breaks a word anywhere, and a term that is missed turns NC into plain CC BY."""
    return "[ -]{0,2}".join(word)


_NON_COMMERCIAL = rf"no(?:[ -]{{0,2}}n)?[ -]{{0,2}}{_breakable('commercial')}"
_NO_DERIVATIVES = rf"{_breakable('noderiv')}(?:s|[ -]{{0,2}}{_breakable('ative')}(?:s| works)?)?"
_TERMS = {
    "nc": rf"{_NON_COMMERCIAL}|{_breakable('nc')}",
    "nd": rf"{_NO_DERIVATIVES}|{_breakable('nd')}",
    "sa": rf"(?:and )?{_breakable('sharealike')}|{_breakable('sa')}",
}
_GAP = r"[ ,/_(-]{0,5}"
_TERM = re.compile("|".join(f"(?P<{code}>{spellings})" for code, spellings in _TERMS.items()))
_CLOSED_TERM = rf"{_GAP}(?:by{_GAP})?(?:{_TERMS['nc']}|{_TERMS['nd']})(?![a-z])"
_MENTION = re.compile(
    r"(?:creativecommons\.org/ ?licen[cs]es/ ?by|\bcc[ -]?by"
    r"|creative commons[ :-]{1,3}(?:licen[cs]e[ :]{1,2})?attribution"
    rf"|(?:creative commons|attribution)(?={_CLOSED_TERM}))"
    rf"(?P<terms>(?:{_GAP}(?:by{_GAP})?(?:{'|'.join(_TERMS.values())}|\d\.\d)){{0,4}})(?![a-z])"
    r"|creativecommons\.org/ ?(?:licenses|publicdomain)/ ?[a-z]+"
    r"(?:- ?[a-z]{2}\b){0,2}(?:/ ?\d\.\d)?"
    r"|\bcc0\b|creative commons (?:public domain (?:declaration|dedication)|zero)"
)
_RESTRICTION = re.compile(
    rf"(?<!commercial and )(?<!commercial or ){_NON_COMMERCIAL}|{_NO_DERIVATIVES}"
    r"|\b(?:not|other than|except|excluding) (?:[a-z]+ ){0,4}?(?<!limited to )commercial"
    r"|commercial (?:[a-z-]+ ){1,5}?(?:prohibited|forbidden|not (?:permitted|allowed))"
    r"|not[ -]for[ -]profit (?:licen[cs]e|use|purposes)|\bno (?:modifications|adaptations)\b"
)
_DASHES = re.compile("[‐‑‒–—−\N{SOFT HYPHEN}]")

_WORK = (
    r"(?:work|e?-?book|volume|title|article|paper|preprint|manuscript|chapter|publication"
    r"|monograph|edition|text|report|document)s?"
)
_GRANTED = r"(?:licen[cs]ed|published|distributed|released|(?:made )?available)"
_UNDER = rf"(?:{_GRANTED}\s(?:[\w-]+\s){{0,6}}?under|subject\sto)\b"
# Its subject is the work itself, or, on a copyright page, there is none.
_STATEMENT = re.compile(
    rf"\b(?P<subject>this(?:\sis\san?)?|the(?=\s(?:book|text)))\s(?:[\w-]+\s){{0,2}}{_WORK}\b"
    rf"(?:[^.]{{0,120}}?\b(?:is|are)\s(?:[\w-]+\s){{0,3}}?|,?\s){_UNDER}"
    rf"|(?:^|(?<=\. ))(?:(?:{_WORK}\s)?{_UNDER}|licen[cs]e ?:)",
    re.MULTILINE,
)
_CREDIT = re.compile(
    r"\b(?:cover|images?|photo\w*|fig(?:ure)?s?|illustrations?|maps?|icons?|fonts?|data(?:sets?)?"
    r"|code|software|source:|adapted|reproduced|reprinted|originally|previously|wikimedia|flickr"
    r"|not|that|whether)\b"
)
_REACH = 300


def license_named_in(prose: str) -> str | None:
    """The strictest licence named, or else the first. Prose must be about one work."""
    text = " ".join(_DASHES.sub("-", prose.lower()).split())
    named = [*map(_identify, _MENTION.finditer(text))]
    if not named:
        return None
    stricter = [name for name in named if re.search(r"(?i)\b(?:nc|nd)\b", name)]
    first = (stricter or [name for name in named if "-SA" in name] or named)[0]
    unversioned = first.removeprefix("LicenseRef-")
    license = next((name for name in named if re.match(rf"{unversioned}-\d", name)), first)
    restriction = None if stricter else _RESTRICTION.search(text)
    return f"{license}, but '{restriction[0]}'" if restriction else license


def own_license(text: str) -> tuple[str, str] | None:
    """The licence that a work states for itself, and the statement. Credits do not count."""
    plain = _DASHES.sub("-", text.lower().replace("\N{NO-BREAK SPACE}", " "))
    flowing = plain.replace("\n", " ")
    statements = []
    for mention in _MENTION.finditer(flowing):
        openings = [*_STATEMENT.finditer(plain, max(0, mention.start() - _REACH), mention.start())]
        if openings:
            start = openings[-1].start()
            lead = "" if openings[-1]["subject"] else _lead(plain, start)
            between = flowing[start : mention.start()]
            if not _CREDIT.search(lead + between) and ". " not in between:
                rest = flowing[mention.end() : mention.end() + _REACH].partition(". ")[0]
                statements.append(" ".join((between + mention[0] + rest).split()))
    license = license_named_in(". ".join(statements))
    return (license, statements[0]) if license else None


def _lead(text: str, position: int) -> str:
    """What a statement without a subject follows: its own line, or else the line before."""
    return text[max(0, position - _REACH) : position].rstrip().rpartition("\n")[2]


def _identify(mention: re.Match[str]) -> str:
    name = mention[0]
    if (terms := mention["terms"]) is not None:
        codes = dict.fromkeys(str(term.lastgroup) for term in _TERM.finditer(terms))
        name = " ".join(["cc by", *codes, *re.findall(r"\d\.\d", terms)[:1]])
    elif name.endswith(("declaration", "dedication", "zero")):
        return PUBLIC_DOMAIN
    elif name.startswith("creativecommons.org"):
        name = "https://" + name.replace(" ", "")
    return to_spdx(name) or name
