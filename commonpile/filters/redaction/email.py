"""What counts as an e-mail address."""

from commonpile.filters.redaction.detector import Detector, after, before, match
from commonpile.filters.redaction.spans import Runs

PLACEHOLDER = "<EMAIL_ADDRESS>"

# Latin, Greek and Cyrillic. Scripts without spaces would take the sentence around the address.
_LETTER = r"A-Za-zÀ-ÖØ-öø-ɏͰ-ӿḀ-ỿ"
_WORD = rf"[{_LETTER}0-9]"
_LOCAL = rf"{_WORD}(?:[{_LETTER}0-9_%+-]|\\_|[.']+{_WORD})*\.?"
_SHARED_LOCAL = rf"\\?\{{(?:[{_LETTER}0-9_.,;| -]|\\_)+\\?\}} ?"  # {ann, bob}@ in a paper
_LABEL = rf"{_WORD}+(?:[_-]+{_WORD}+)*"
_DOMAIN = rf"(?:{_LABEL}\.)+(?:xn--[a-z0-9]+|[{_LETTER}]{{2,}})"
_COMMON_ENDING = "(?i:com|org|net|edu|gov|mil|int|info|biz|name|example|[a-z]{2})"
_NOT_A_DOMAIN = (
    r"\.(?:png|jpe?g|gif|svg|webp|ico|pdf|txt|html?|xml|json|ya?ml|conf|js|ts|css|cpp|so|"
    r"service|socket|timer|target|mount|slice|scope|device|path|UTF|utf|ISO)$"
)

_well_known = match(rf"\.{_COMMON_ENDING}$")
# Matrix products: `x@self.weight`, `a@b.transpose()`.
_code = match(r"@(?:self|this|np|torch)\.") | (
    ~_well_known & (match(r"^.@|@.\.|\.[a-z]+[A-Z][A-Za-z]*$") | after(r"^[(\[_0-9]"))
)
_login = (
    match(r"^git@")
    | after(r"^:(?:~|/[^/]|[\w./-]*[$#]|[\w.-]+/)|^[$#] |^ [~/]\S*\]?[$#]")
    | before(
        r"(?-u:\b)(?:ssh|sftp|mosh|ssh-copy-id)(?: +-[A-Za-z]+(?: +[^ \n]*[^A-Za-z \n][^ \n]*)?)* +$"
    )
    | before(r"://(?:[^\s/:@]*:)?$") & ~before(r"mailto://$")
)
_escaped_decorator = before(r"\\$") & match(r"^[nt]@")

_AT = r"(?: ?[\[({<](?i:at)[\])}>] ?|%40|&#0?64;|&#x40;|＠)"
_DOT = r"(?: ?[\[({<](?i:dot)[\])}>] ?| (?:dot|DOT) )"
_DISGUISED = (
    rf"{_LOCAL}(?:{_DOT}{_LOCAL})*"
    rf"(?:{_AT}(?:{_LABEL}(?:\.|{_DOT}))+| (?:at|AT) (?:{_LABEL}(?:\.|{_DOT}))*{_LABEL}{_DOT})"
    rf"{_COMMON_ENDING}(?-u:\b)"
)

DETECTORS = (
    Detector(
        PLACEHOLDER,
        Runs("@", bytes(byte for byte in range(256) if byte not in b"\n\0"), 1, 6),
        rf"(?:{_LOCAL}|{_SHARED_LOCAL})(?:\\?@{_DOMAIN})+",  # two may have run together
        ~(match(_NOT_A_DOMAIN) | _code | _login | _escaped_decorator),
    ),
    Detector(
        PLACEHOLDER,
        r"(?:at|AT|dot|DOT)[\])}>] ?[A-Za-z0-9]| (?:dot|DOT) |%40|&#0?64;|&#x40;|＠",
        _DISGUISED,
        ~match(rf"{_NOT_A_DOMAIN}| at (?:the|a|this|that|each) dot |^git%40"),
    ),
)
