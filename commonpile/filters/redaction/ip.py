"""What counts as an IP address. Loopback, unspecified addresses and netmasks name nobody."""

from commonpile.filters.redaction.detector import Detector, after, before, match
from commonpile.filters.redaction.spans import Runs

PLACEHOLDER = "<IP_ADDRESS>"

_OCTET = "(?:25[0-5]|2[0-4][0-9]|1[0-9][0-9]|[1-9]?[0-9])"
_LARGE = "(?:[4-9][0-9]|[12][0-9][0-9])"

_valid = match(rf"^{_OCTET}(?:\.{_OCTET}){{3}}$") & ~match(r"^(?:0|127|255)\.")
_whole = ~before(r"[A-Za-z0-9_]$|[A-Za-z0-9]\.$") & ~after(r"^[A-Za-z_]")
_numbering = before(
    r"(?i-u)(?:\b|_)(?:v|ver|versions?|release|rev|revision|build|firmware|kernel|linux|sections?|"
    r"sec|chapter|clause|paragraph|table|figure|fig|appendix|annex|oid|ec)[._:=\s\x22'(]*$"
    r"|(?u:§)\s*$|[a-z0-9][=<>~]=$"
)
# Versions and section numbers have small parts, so those need a sign that an address is meant.
_distinctive = match(
    rf"^[0-9]{{3}}\.|^10\.0\.|^8\.8\.[48]\.[48]$|^(?:{_LARGE}|[23][0-9]|10)\.(?:.*\.)?{_LARGE}(?:\.|$)"
    rf"|\.{_LARGE}\.(?:.*\.)?{_LARGE}(?:\.|$)"
) & ~before(r"[A-Za-z]-$")
_named = (
    before(
        r"(?i-u)(?:\b|_)(?:ips?|ipv4|inet|addr|address(?:es)?|dns|nameservers?|ping|traceroute|"
        r"host|gateway|gw|router|proxy|via|src|dst|[sd]addr|peer|remote|ssh|telnet)"
        r"(?:\b|_)[ -/:-~]{0,16}$|(?:://|[a-z0-9]@|user(?:[ _]talk)?:|contributions/)$"
    )
    | after(r"^(?::[0-9]{2,5}|/(?:8|[12][0-9]|3[0-2]))(?:[^0-9.]|\.?$|\.\s)")
    | before("^$") & after("^$")  # a wiki's anonymous author
)

_GROUP = "[0-9a-fA-F]{1,4}"
_GROUPS = rf"{_GROUP}(?::{_GROUP}){{0,6}}"
_valid_v6 = match(rf"^(?:{_GROUP}(?::{_GROUP}){{7}}|{_GROUPS}::(?:{_GROUPS})?)$")
# Only the ranges in use, which leaves out `a::b` and the slice `[2000::2]`.
_assigned_v6 = match(r"^(?i:[23][0-9a-f]{3}:[0-9a-f]|f[cd][0-9a-f]{2}:|f[ef][0-9a-f]0:|64:ff9b:)")

DETECTORS = (
    Detector(
        PLACEHOLDER,
        Runs(".", b"0123456789", 3, 7),
        r"[0-9]+(?:\.[0-9]+){3,}",
        _valid & _whole & ~_numbering & (_distinctive | _named),
    ),
    Detector(
        PLACEHOLDER,
        Runs(":", b"0123456789abcdefABCDEF.", 2, 7),
        rf"[0-9a-fA-F]{{2,}}(?:::?[0-9a-fA-F]+)+(?:::|(?:\.[0-9]+){{3}})?",
        (_valid_v6 | match(r"::.*\.")) & _assigned_v6 & _whole & ~after(r"^\("),
    ),
)
