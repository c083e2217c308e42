"""Feeds the project's own parsers jumbles of their markup, and lists crashes and steep growth.

    python benchmarks/fuzz.py [SECONDS_EACH] [SEED] [PARSER...]

A finding is an exception other than a refusal, or a repeated motif of which ten times as much costs
over thirty times the processor time.
"""

import random
import sys
import time
from collections.abc import Callable, Iterator
from pkgutil import resolve_name

from commonpile.sources.reader import Record, UnreadableRecordError
from commonpile.sources.watchdog import OutOfTime, Watchdog

SMALL_CHARS = 4_000
STEEP = 30
NOTICEABLE_SECONDS = 0.1
HANG_SECONDS = 2

PLAIN = ["a", "Word", "12", "0", "9" * 30, "é", "İ", "²", "\0", " ", "  ", "\t", "\n", "\n\n", "\r"]
PLAIN += [*".,:;-=\"'()/"]
HTML = """<p> </p> <div> </div> <br> <pre> </pre> <code> <table> <tr> <td> </table> <ol> <ul> <li>
    <sup> </sup> <sub> <math> </math> <mfrac> <mi> <blockquote> <script> <!-- --> < > & &amp; &#0;
    &#x110000; <ol~start="x"> <td~colspan="99999"> <a~href=" <img~alt="a"> <h1> <![CDATA["""
WIKI = """{{ }} {{{ }}} [[ ]] [ ] | || {| |} |- ! == * # '' ''' <ref> </ref> <ref~name=a/> <nowiki>
    </nowiki> <math> </math> <pre> <!-- --> < > File: Category: http://a {{convert| {{frac| {{val|
    {{#if: {{#expr: {{birth~date| {{lang| km e9 __TOC__ &nbsp; <gallery> <sup>"""
LATEX = r"""\ { } [ ] $ $$ % & #1 ## \\ \begin{ \end{ \begin{document} \end{document} \item \def\a
    \begin{itemize} \end{itemize} \begin{tabular} \begin{equation} \begin{verbatim} \a \let\a \if
    \newcommand{\b}[1] \b \else \fi \iffalse \input{a} \verb \section \footnote{ \cite{ \'
    \csname"""
MARKDOWN = """[ ] ![ ]( * ** _ ` `` ``` $ $$ \\ <!-- --> <img <a > | || # http://a @ wrote: On"""
RST = """.. :: ==== ---- * ** ` `` `_ _ | +--+ :math:` ..~code:: ..~note:: ..~include:: [1]_ #."""
LICENCE = """CC BY SA NC ND 4.0 MIT GPL-2.0 + AND OR WITH or~later [ ] Creative~Commons Attribution
    licensed~under This~work~is https://creativecommons.org/licenses/by/ public~domain not"""
DATE = """2020 1999 0000 02 13 31 99 March sept 1st of T Z + 1584057600"""
CAPTIONS = """WEBVTT --> 00:00:01.000 00:01,000 <c> </c> < > NOTE [ ] & { }"""
ETEXT = """*** START~OF~THE~PROJECT~GUTENBERG~EBOOK END~OF~THE~PROJECT~GUTENBERG~EBOOK Title: _ [ ]
    Author: Produced~by [Illustration [eBook~#"""
PYTHON = '''def~f(): class~A: """ \'\'\' r" # \\ [ ] async'''
PEOPLE = """@ < > at dot and , a@b.org"""
FRONT_MATTER = """--- ... license: author: date: [ ] { } &a *a ! ? |"""

FORMATS = "commonpile.sources.formats"
PARSERS = {
    "wikitext": (f"{FORMATS}.wikitext.page:wikitext_to_text", WIKI),
    "latex": (f"{FORMATS}.latex:latex_to_text", LATEX),
    "html": (f"{FORMATS}.html_fragment:html_to_text", HTML),
    "markdown": (f"{FORMATS}.markdown:inline_markdown_to_text", MARKDOWN),
    "readme": (f"{FORMATS}.markdown:without_badges", MARKDOWN),
    "github": (f"{FORMATS}.github_markdown:post_text", MARKDOWN),
    "rst": (f"{FORMATS}.restructured_text:rst_to_text", RST),
    "licence": ("commonpile.rights.parsing:to_spdx", LICENCE),
    "licence_in_prose": (f"{FORMATS}.licence_statements:own_licence", LICENCE),
    "date": (f"{FORMATS}.dates:iso_date", DATE),
    "captions": (f"{FORMATS}.captions:caption_text", CAPTIONS),
    "docstrings": (f"{FORMATS}.python_source:docstrings", PYTHON),
    "people": (f"{FORMATS}.handles:people_in", PEOPLE),
    "gutenberg": (f"{__name__}:gutenberg", ETEXT),
    "ocr": (f"{__name__}:ocr", ETEXT),
    "front_matter": (f"{__name__}:front_matter", FRONT_MATTER),
}
Parser = Callable[[str], object]


def gutenberg(text: str) -> object:
    return resolve_name(f"{FORMATS}.gutenberg_text:read_etext")(text.encode())


def ocr(text: str) -> object:
    return resolve_name(f"{FORMATS}.ocr:ocr_to_text")(text.encode())


def front_matter(text: str) -> object:
    content = f"---\n{text}\n---\n".encode()
    return resolve_name(f"{FORMATS}.whole_files:document_in")("a.md", content)


def attempt(parse: Parser, text: str, watchdog: Watchdog) -> tuple[float, str | None]:
    """The processor time, and the exception if it was no refusal."""
    started, fault = time.process_time(), None
    try:
        watchdog.start(Record(repr(text[:60]), len(text), 0, None))
        parse(text)
    except (UnreadableRecordError, OutOfTime):
        pass
    except Exception as error:
        fault = f"{type(error).__name__}: {error}"[:40]
    finally:
        watchdog.stop()
    return time.process_time() - started, fault


def findings(parse: Parser, markup: str, seconds: float, seed: str) -> Iterator[str]:
    choose, marks = random.Random(seed), [mark.replace("~", " ") for mark in markup.split()]
    tokens, faults, tried = marks * 2 + PLAIN, set(), 0
    with Watchdog(HANG_SECONDS) as watchdog:
        attempt(parse, "warm", watchdog)
        deadline = time.process_time() + seconds
        while time.process_time() < deadline:
            opening = choose.choice(["", *marks])
            motif = "".join(choose.choices(tokens, k=choose.randint(1, 3)))
            small, large = (
                opening + motif * (n * SMALL_CHARS // len(motif)) + "x" for n in (1, 10)
            )
            jumbles = ["".join(choose.choices(tokens, k=choose.randint(1, 30))) for _ in range(30)]
            results = {text: attempt(parse, text, watchdog) for text in (*jumbles, small, large)}
            tried += len(results)
            for text, (_, fault) in results.items():
                if fault and fault not in faults:
                    faults.add(fault)
                    yield f"{fault} on {text[:120]!r}"
            short, long = results[small][0], results[large][0]
            if long > NOTICEABLE_SECONDS and (long > STEEP * short or long >= HANG_SECONDS):
                yield f"steep: {opening!r} + {motif!r} * n takes {short:.3f} s, then {long:.2f} s"
    print(f"  {tried:,} inputs", file=sys.stderr)


def main(seconds: str = "10", seed: str = "0", *names: str) -> int:
    found = 0
    for name in names or PARSERS:
        print(name, file=sys.stderr)
        function, markup = PARSERS[name]
        for finding in findings(resolve_name(function), markup, float(seconds), seed):
            found += 1
            print(f"  {finding}", flush=True)
    return int(found > 0)


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
