"""Ids of the SPDX licence list, and the project's own for what that list lacks."""

import re

from packaging.licenses import InvalidLicenseExpression, canonicalize_license_expression

PUBLIC_DOMAIN = "LicenseRef-PublicDomain"
OPEN_PARLIAMENT = "LicenseRef-OpenParliamentLicence"
UNLICENSED = "LicenseRef-NoLicenceStated"
GOVERNMENT_WORK = "LicenseRef-GovernmentWork"
SITE_TERMS = "LicenseRef-SiteTerms"
SOME_CREATIVE_COMMONS = "LicenseRef-CreativeCommonsUnnamed"
PROPRIETARY = "LicenseRef-Proprietary"

_DEPRECATED_GNU = re.compile(r"((?:[AL]?GPL|GFDL)-\d\.\d)(\+?)")


def spdx_id(text: str) -> str | None:
    """The current spelling of one id, written in any letter case."""
    if not re.fullmatch(r"[A-Za-z0-9.-]+\+?", text):
        return None
    try:
        found: str = canonicalize_license_expression(text)
    except InvalidLicenseExpression:
        return None
    if gnu := _DEPRECATED_GNU.fullmatch(found):
        return gnu[1] + ("-or-later" if gnu[2] else "-only")
    return found


def exception_id(text: str) -> str | None:
    """The spelling of a listed exception. Those only ever add permissions."""
    if not re.fullmatch(r"[A-Za-z0-9.-]+", text):
        return None
    try:
        return canonicalize_license_expression(f"MIT WITH {text}").rpartition(" ")[2]
    except InvalidLicenseExpression:
        return None
