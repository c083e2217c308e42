"""Creative Commons licences that prose names, and the statements by which a work grants one."""

import re

from commonpile.rights.parsing import parse, to_spdx
from commonpile.rights.policy import admits

_TERMS = (
    r"(?:[ ,-]{0,3}(?:non?[ -]?commercial|no[ -]?deriv(?:ative works|atives|s)|share[ -]?alike))"
)
_MENTION = re.compile(
    r"creativecommons\.org/ ?(?:licenses|publicdomain)/ ?[a-z]+(?:- ?[a-z]{2}\b){0,2}(?:/ ?\d\.\d)?"
    r"|creative commons[ :-]{1,3}(?:licen[cs]e[ :]{1,2})?"
    rf"attribution{_TERMS}{{0,2}}(?: \d\.\d)?"
    r"|\bcc[ -]?by(?:[ -](?:nc|nd|sa)){0,2}\b(?:[ -]\d\.\d)?|\bcc0\b"
    r"|creative commons (?:public domain (?:declaration|dedication)|zero)"
)
_RESTRICTION = re.compile(
    r"(?<!commercial and )(?<!commercial or )(?:non[ -]?commercial|no[ -]?deriv\w+)"
    r"|not (?:be )?used? (?:\w+ )?for commercial"
)
_DASHES = re.compile("[‐‑‒–—−]")

_WORK = (
    r"(?:work|e?-?book|volume|title|article|paper|preprint|manuscript|chapter|publication"
    r"|monograph|edition|text)s?"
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


def is_open(statement: str | None) -> bool:
    """For listings, to spare downloads that the gate would reject."""
    licence = parse(statement or "")
    return licence is not None and admits(licence)


def licence_named_in(prose: str) -> str | None:
    """The strictest licence named, or else the first. Prose must be about one work."""
    text = " ".join(_DASHES.sub("-", prose.lower()).split())
    named = [_identify(mention[0]) for mention in _MENTION.finditer(text)]
    if not named:
        return None
    stricter = [name for name in named if re.search(r"(?i)\b(?:nc|nd)\b", name)]
    first = (stricter or [name for name in named if "-SA" in name] or named)[0]
    unversioned = first.removeprefix("LicenseRef-")
    licence = next((name for name in named if re.match(rf"{unversioned}-\d", name)), first)
    restriction = None if stricter else _RESTRICTION.search(text)
    return f"{licence}, but '{restriction[0]}'" if restriction else licence


def own_licence(text: str) -> tuple[str, str] | None:
    """The licence that a work states for itself, and the statement. Credits do not count."""
    plain = _DASHES.sub("-", text.lower())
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
    licence = licence_named_in(". ".join(statements))
    return (licence, statements[0]) if licence else None


def _lead(text: str, position: int) -> str:
    """What a statement without a subject follows: its own line, or else the line before."""
    return text[max(0, position - _REACH) : position].rstrip().rpartition("\n")[2]


def _identify(mention: str) -> str:
    if mention.endswith(("declaration", "dedication", "zero")):
        return "LicenseRef-PublicDomain"
    if mention.startswith("creativecommons.org"):
        mention = "https://" + mention.replace(" ", "")
    else:
        mention = re.sub(r"licen[cs]e|[:,]", " ", mention)
        mention = re.sub(r"(?<=attribution)(?=\w)|(?<=commercial)(?=\w)", " ", mention)
    return to_spdx(mention) or mention
