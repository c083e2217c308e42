"""What counts as an e-mail address."""

from commonpile.filters.redaction.detector import Detector
from commonpile.filters.redaction.rules import ANY, WORD_START, accept, case, reject
from commonpile.filters.spans import Near, Runs

PLACEHOLDER = "<EMAIL_ADDRESS>"

# Latin, Greek and Cyrillic. Scripts without spaces would take the sentence around the address.
_WORD = "[A-Za-z0-9À-ÖØ-öø-ɏͰ-ӿḀ-ỿ]"
_LOCAL = rf"{_WORD}(?:{_WORD}|[_%+-]|\\_|[.']+{_WORD})*\.?"
_SHARED_LOCAL = rf"\\?\{{(?:{_WORD}|[_.,;| -]|\\_)+\\?\}} ?"  # {one, two}@ in a paper
_LABEL = rf"{_WORD}+(?:[_-]+{_WORD}+)*"
# A change of case ends the address, as in Pod's `one@example.comE<gt>`.
_DOMAIN = rf"(?:{_LABEL}\.)+(?:xn--[a-z0-9]+|[A-Z]{{2,}}|[A-Za-z][a-z]+|[а-я]{{2,}})"
_COMMON_ENDING = "(?i-u:com|org|net|edu|gov|mil|int|info|biz|name|example|[a-z]{2})"

_FILE = case(
    match=rf"{ANY}\.(?:png|jpe?g|gif|svg|webp|ico|pdf|txt|html?|xml|json|ya?ml|conf|js|ts|css|cpp|"
    "service|socket|timer|target|mount|slice|scope|device|path|UTF|utf|ISO)"
)
_LOGINS = (
    case(match=f"git@{ANY}"),
    case(after=r":(?:~|/[^/]|[A-Za-z0-9_.-]*[$#] |[A-Za-z0-9_.-]+/)| [~/][!-~]*[$#]"),
    case(before=r"^|\n", after="[$#] "),
    case(
        before=rf"{WORD_START}(?:ssh|sftp|mosh|ssh-copy-id)(?: +-[A-Za-z]+(?: +[0-9~/.][!-~]*)?)* +"
    ),
    case(before=r"(?:tps?|ssh|sql|gres|db|dis|amqp)://(?:[A-Za-z0-9_.-]*:)?"),
)
# Message ids that hold nobody's address. Others end in the sender's, and are replaced.
_MESSAGE_ID = case(
    match=rf"(?:[0-9A-F]{{8,}}\.(?:G[A-Z])?[0-9]{{3,}}|(?:alpine|Pine|loom)\.[A-Z0-9.-]{{12,}})@{ANY}"
    rf"|[0-9A-Fa-f.-]{{16,}}@{ANY}|{ANY}@mail\.gmail\.com"
)
_RULES = (
    reject(
        _FILE,
        _MESSAGE_ID,
        *_LOGINS,
        case(match=rf"{ANY}@(?:self|this|np|torch)\.{ANY}"),  # a matrix product
        case(before=r"\\", match=f"[nt]@{ANY}"),  # a decorator in a string
    ),
    accept(case(match=rf"{ANY}\.{_COMMON_ENDING}")),
    # With a rare ending, these are more likely to be code: `a@b.transpose()`.
    reject(case(match=rf".@{ANY}|{ANY}@.\.{ANY}"), case(after=r"[(\[_0-9]|[A-Z][a-z]")),
)

_AT = r" ?[\[({<](?:at|AT)[\])}>] ?|%40|&#64;|＠| (?:at|AT) "
_DOT = r"(?: ?[\[({<](?:dot|DOT)[\])}>] ?| (?:dot|DOT) )"
_DISGUISED = (
    rf"{_LOCAL}(?:{_DOT}{_LOCAL})*(?:{_AT})(?:{_LABEL}(?:\.|{_DOT}))+{_COMMON_ENDING}(?-u:\b)"
)
_DISGUISE_HINTS = (
    *(at + bracket for at in ("at", "AT") for bracket in "])}>"),
    *("dot", "DOT", "%40", "#64", "＠"),
    *("om>", "rg>", "et>", "du>", "ov>"),  # <one at example.com>
)
_DISGUISED_RULES = (
    reject(_FILE, case(match=f"{ANY} at (?:the|a|this|that|each) dot {ANY}")),
    accept(case(before="<", after=">")),
    reject(case(match=rf"{ANY} (?:at|AT) [A-Za-z0-9_.-]+")),  # "hosted at example.com"
)

DETECTORS = (
    Detector(
        PLACEHOLDER,
        Runs("@", bytes(byte for byte in range(256) if byte != ord("\n")), 1, 6),
        rf"(?:{_LOCAL}|{_SHARED_LOCAL})(?:\\?@{_DOMAIN})+",  # two may have run together
        _RULES,
    ),
    Detector(
        PLACEHOLDER,
        Near(_DISGUISE_HINTS, reach=80),
        _DISGUISED,
        _DISGUISED_RULES,
    ),
)
