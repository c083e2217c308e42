import json
import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from commonpile.rights.parsing import MAX_STATEMENT_CHARS, parse, to_spdx
from commonpile.rights.policy import admits

CC = "https://creativecommons.org"
SPELLINGS = {
    "CC-BY-4.0": [
        "cc-by-4.0",
        " CC BY\n4.0. ",
        "CC_BY_4.0",
        "Attribution 4.0 International (CC BY 4.0)",
        "Creative Commons Attribution 4.0 International (CC BY 4.0) License",
        "Creative Commons Attribution 4.0 International Public License",
        "This work is licensed under a Creative Commons Attribution 4.0 International License.",
        f"Creative Commons - Attribution - {CC}/licenses/by/4.0/",
        f"{CC}/licenses/by/4.0",
        f"{CC}/licenses/by-4.0",
        f"{CC}/licenses/by/4.0/deed.pt_BR",
        f"{CC}/licenses/by/4.0/legalcode.txt",
        f"{CC}/licenses/by/4.0/?ref=chooser-v1",
        "//www.creativecommons.org/licenses/by/4.0/",
    ],
    "CC-BY-3.0-US": [f"{CC}/licenses/by/3.0/us/", "CC Attribution 3.0 United States"],
    "CC-BY-3.0": [f"{CC}/licenses/by/3.0/es/deed.ca", "CC BY 3.0 Unported"],
    "CC-BY-SA-2.0": [f"{CC}/licenses/by-sa/2.0/", "Creative Commons Attribution-Share Alike 2.0"],
    "CC-BY-SA-2.1-JP": [f"{CC}/licenses/by-sa/2.1/jp/"],
    "LicenseRef-CC-BY-SA-2.1": [
        f"Creative Commons - Attribution Share-Alike - {CC}/licenses/by-sa/2.1/"
    ],
    "LicenseRef-CC-BY": [
        "CCBY",
        "cc-by",
        "Creative Commons Attribution License (CC BY)",
        "Creative Commons Attribution license (reuse allowed)",
    ],
    "LicenseRef-CC-BY-SA": ["CCBYSA", "CC BY SA", "CC‑BY‑SA"],
    "LicenseRef-CC-BY-NC-ND": ["CCBYNCND", "cc-by-nc-nd"],
    "CC-BY-NC-ND-1.0": [f"{CC}/licenses/by-nd-nc/1.0/"],
    "CC-BY-NC-SA-4.0": ["Creative Commons Attribution-NonCommercial-ShareAlike 4.0 International"],
    "CC-BY-ND-3.0": ["Creative Commons Attribution-No Derivative Works 3.0"],
    "CC0-1.0": [
        "cc0",
        "CC0 1.0 Universal",
        "cc-zero",
        "Public Domain (CC0)",
        f"Creative Commons Zero - Public Domain - {CC}/publicdomain/zero/1.0/",
        "License :: CC0 1.0 Universal (CC0 1.0) Public Domain Dedication",
    ],
    "CC-PDM-1.0": [f"Creative Commons Public Domain Mark - {CC}/publicdomain/mark/1.0/"],
    "CC-PDDC": ["http://creativecommons.org/licenses/publicdomain/"],
    "LicenseRef-PublicDomain": ["Public  Domain", "public-domain", "Public domain in the USA."],
    "MIT": [
        "mit",
        "The MIT License (MIT)",
        "License :: OSI Approved :: MIT License",
        "https://opensource.org/licenses/MIT",
        "http://www.opensource.org/licenses/mit-license.php",
        "MIT, MIT",
    ],
    "Apache-2.0": [
        "Apache 2",
        "Apache2.0",
        "Apache License, Version 2.0",
        "Apache Software License 2.0",
        "Apache 2 License - https://www.apache.org/licenses/LICENSE-2.0",
    ],
    "LicenseRef-Apache": ["License :: OSI Approved :: Apache Software License"],
    "BSD-3-Clause": ["BSD 3-Clause", "new BSD", "3-Clause BSD License"],
    "LicenseRef-BSD": ["BSD", "License :: OSI Approved :: BSD License"],
    "ISC": ["License :: OSI Approved :: ISC License (ISCL)"],
    "Unlicense": ["License :: OSI Approved :: The Unlicense (Unlicense)"],
    "Artistic-2.0": ["Artistic License 2.0"],
    "AFL-3.0": ["Academic Free License v3.0"],
    "MPL-2.0": ["License :: OSI Approved :: Mozilla Public License 2.0 (MPL 2.0)"],
    "GPL-2.0-only": ["GPL-2.0", "GPLv2", "GNU General Public License v2.0"],
    "GPL-3.0-or-later": [
        "GPL-3.0+",
        "License :: OSI Approved :: GNU General Public License v3 or later (GPLv3+)",
    ],
    "LicenseRef-GFDL": ["GNU Free Documentation License", "http://www.gnu.org/copyleft/fdl.html"],
    "GFDL-1.3-only": ["GFDL 1.3", "https://www.gnu.org/licenses/fdl-1.3.en.html"],
    "CDLA-Permissive-1.0": [
        "Community Data License Agreement - Permissive 1.0 - https://cdla.dev/",
        "CDLA Permissive 1.0",
    ],
    "LicenseRef-OpenParliamentLicence": [
        "Open Parliament Licence - https://www.parliament.uk/site-information/"
        "copyright-parliament/open-parliament-licence/"
    ],
    "OPL-UK-3.0": ["Open Parliament Licence v3.0"],
    "ODC-By-1.0": ["odc-by", "ODC BY 1.0"],
    "LicenseRef-Proprietary": ["All rights reserved.", "all-rights-reserved"],
    "MIT AND Apache-2.0": [
        "MIT,Apache-2.0",
        '["MIT License", "Apache 2.0"]',
        "(mit) and apache-2.0",
    ],
    "MIT OR (ISC AND Zlib)": ["mit or isc and zlib"],
    "(MIT OR ISC) AND Zlib": ["MIT OR ISC, Zlib", "(MIT OR ISC)AND Zlib"],
    "Apache-2.0 WITH LLVM-exception": ["apache-2.0 with llvm-exception"],
    "MIT AND LicenseRef-scancode-generic-cla": ["MIT,LicenseRef-scancode-generic-cla"],
}
NOT_UNDERSTOOD = [
    *("", "[]", "[1]", "by", "Attribution", "open access", "UNLICENSED", "NO-CC CODE", "License"),
    *("not CC BY", "非 CC BY", "CC BY?", "CC BY 3.0 NC", "CC BY 5.0", "CC BY, NC", "CC BY (NC)"),
    *("CC BY, all rights reserved", "CC BY or all rights reserved", "Intel License"),
    *("MIT for non-commercial use", "MIT WITH Commons-Clause", "MIT AND", "(MIT", "MIT) AND (ISC"),
    *("Not in the public domain", '["MIT", "Unspecified"]', "MIT (GPL)", "CC BY 3.0 (CC BY 4.0)"),
    f"CC BY - {CC}/licenses/by-nc/4.0/",
    f"CC BY-NC - {CC}/licenses/by/4.0/",
    f"{CC}/licenses/by/3.0/nc/",
    f"{CC}.example.com/licenses/by/4.0/",
    "https://example.com/creativecommons.org/licenses/by/4.0/",
    pytest.param("(" * 4000 + "MIT" + ")" * 4000, id="deep brackets"),
    pytest.param("[" * 4000, id="deep list"),
    pytest.param("MIT," * MAX_STATEMENT_CHARS + "MIT", id="too long"),
]


@pytest.mark.parametrize("spdx", SPELLINGS)
def test_spellings(spdx):
    for statement in [spdx, *SPELLINGS[spdx]]:
        assert to_spdx(statement) == spdx, statement


@pytest.mark.parametrize("statement", NOT_UNDERSTOOD)
def test_a_statement_is_read_whole_or_not_at_all(statement):
    assert to_spdx(statement) is None


statements = st.sampled_from([statement for each in SPELLINGS.values() for statement in each])


@given(statements)
def test_letter_case_and_space_around_do_not_matter(statement):
    assert to_spdx(f"\t{statement.upper()}\r\n").lower() == to_spdx(statement).lower()


@given(
    statements, st.sampled_from(["not", "NC", "ND", "non-commercial", "no derivatives"]), st.data()
)
def test_a_restriction_anywhere_is_never_admitted(statement, restriction, data):
    words = statement.split()
    words.insert(data.draw(st.integers(0, len(words))), restriction)
    expression = parse(" ".join(words))
    assert expression is None or not admits(expression)


def combined(parts):
    return st.tuples(parts, st.sampled_from(["and", "or"]), parts).map(lambda t: f"({' '.join(t)})")


@given(st.recursive(st.sampled_from(["MIT", "ISC", "GPLv2", "MPL-2.0"]), combined, max_leaves=8))
def test_expressions_keep_their_logic_and_are_stable(statement):
    truth = eval(re.sub("GPLv2|MPL-2.0", "False", re.sub("MIT|ISC", "True", statement)))
    assert admits(parse(statement)) == truth
    assert to_spdx(to_spdx(statement)) == to_spdx(statement)


@given(
    st.lists(statements | st.sampled_from([*'()[]",+ ', " or ", " with "]) | st.text()).map("".join)
)
def test_any_text_gives_none_or_a_stable_expression(statement):
    spdx = to_spdx(statement)
    assert spdx is None or to_spdx(spdx) == spdx


def test_the_policy_admits_blue_oak_down_to_bronze(samples):
    for rating in json.loads((samples / "stackv2" / "blueoak.json").read_text())["ratings"]:
        for license in rating["licenses"]:
            assert admits(parse(license["id"])) == (rating["name"] != "Lead"), license["id"]
