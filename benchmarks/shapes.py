"""The ways in which an input can grow. A motif is repeated in place of `…`, numbered at `№`."""

from collections.abc import Callable

import made_dumps as made


def sentence(number: int) -> str:
    return f"Entry {number} says that the river rose in the night, and that the road was closed."


def repeated(motif: str, frame: str, count: int) -> str:
    return frame.replace("…", "".join(motif.replace("№", str(n)) for n in range(count)))


TEXTS: dict[str, Callable[[int], list[str]]] = {
    "records": lambda n: [f"{sentence(i)}\n{sentence(-i - 1)}" for i in range(n)],
    "paragraphs": lambda n: ["\n".join(map(sentence, range(n)))],
    "one line": lambda n: [" ".join(map(sentence, range(n)))],
}
DUMPS: dict[str, Callable[[int], made.Files]] = {
    "synthetic_maths: records": lambda n: {"maths/pages.py": ""},
    "stackexchange: one thread": lambda n: made.posts(TEXTS["records"](n), thread=0),
    "wikiteam: one page's history": lambda n: made.wiki(TEXTS["records"](n), "Page"),
    "github_archive: one thread": lambda n: {
        "a.json": made.lines(made.event(i, "A", 1) for i in range(n))
    },
}


def _page(frame: str) -> str:
    return made.page(f"<p>{sentence(0) * 5}</p>{frame}")


_REVISION = "<revision><username>Editor №</username><text>A</text></revision>"
_COMMENT = '<div class="comment"><p class="content">A №</p></div>'
# The file's name, its motif and its frame
FILES = {
    "wikimedia: one page's history": ("a.xml", _REVISION, "<mediawiki><page>…</page></mediawiki>"),
    "documents: many keys": ("a.jsonl", ',"Key №":1', '{"text":"a"…}'),
    "documents: keys of metadata": ("a.jsonl", ',"key№":1', '{"text":"a","metadata":{"a":1…}}'),
    "documents: new keys": ("a.jsonl", '{"text":"a","Key №":1,"date":"May №"}\n', "…"),
    "documents: many authors": ("a.jsonl", ',"Author №"', '{"text":"a","authors":["A"…]}'),
    "documents: many columns": ("a.csv", ",c№", "text…\na…\n"),
    "documents: a wide table": ("a.html", "<td>Cell №</td>", _page("<table><tr>…</table>")),
    "documents: a long table": ("a.html", "<tr><td>Cell №<td>A", _page("<table>…</table>")),
    "documents: a long list": ("a.html", "<li>Item № of the list</li>", _page("<ul>…</ul>")),
    "documents: inline tags": ("a.html", "<b>A</b> x<sup>2</sup> <a href=№>b</a> ", _page("<p>…")),
    "documents: line breaks": ("a.html", "Line № of the verse<br>", _page("<div>…</div>")),
    "documents: many divisions": ("a.html", f"<div>{sentence(1)} №</div>", _page("…")),
    "documents: loose text": ("a.html", f"{sentence(1)} №<hr>", _page("…")),
    "foodista: many comments": ("a.html", _COMMENT, _page("…")),
    "pubmed: entities": ("a.nxml", "&alpha; word № ", made.article("…")),
    "pubmed: citations": (
        "a.nxml",
        'a<sup><xref ref-type="bibr">№</xref></sup>',
        made.article("…"),
    ),
    "pubmed: a wide table": ("a.nxml", "<td>№</td>", made.article("<tr>…</tr>")),
    "pubmed: dropped siblings": ("a.nxml", "word № <inline-graphic/>", made.article("…")),
    "ubuntu_irc: many speakers": ("2020-01-01#a.txt", "[12:00] <nick№> word\n", "…"),
}
# Besides plain prose: the parser, a motif and its frame
MARKUP = [
    ("wikitext", "|| cell № ", "{|\n|…\n|}"),
    ("wikitext", "|-\n| № || a\n", "{|\n…|}"),
    ("wikitext", "|to|№", "{{convert|1…|km}}"),
    ("wikitext", "== A № ==\n* [[b|c]] {{d|e}}<ref>f</ref>\n", "…"),
    ("latex", "№ & ", r"\begin{tabular}{l}…\end{tabular}"),
    ("latex", r"\cite{k№} $x$ \ref{a} ", "…"),
    ("latex", r"\def\a{№}\a\section{A}\label{№}", "…"),
    ("latex", "x_№ + ", "$…$"),
    ("html", "<td>№</td>", "<table><tr>…"),
    ("html", "<li>№</li>", "<ol>…"),
    ("html", "<mi>№</mi>", "<math>…"),
    ("html", "<b>№</b><br>", "…"),
    ("markdown", "[a](№) *b* `c` ", "…"),
    ("readme", "![a](№) | ", "…"),
    ("github", "`№` a\n> b\n", "…"),
    ("license", "MIT AND ", "…MIT"),
    ("license_in_prose", "This work is licensed under CC BY 4.0. № ", "…"),
    ("captions", "\n00:00.0 --> 00:01.0\n<v A>word №\n", "WEBVTT\n…"),
    ("people", "Author № <a@b.org>, ", "…"),
    ("docstrings", 'def f№():\n    """A."""\n', "…"),
    ("docstrings", "\n" * 10, '"""…a"""'),
    ("front_matter", "key№: a\n", "…"),
    ("rst", "a", "…"),
    ("rst", "*word* ``№`` ", "…"),
    ("rst", "*word* ``№``\n", "…"),
    ("rst", "- item №\n", "…"),
    ("rst", "- item №\n\nText.\n\n", "…"),
    ("rst", "Title\n=====\n\nText №.\n\n", "…"),
    ("rst", "row №\n", "============ ===\n…============ ===\n"),
    ("rst", ".. note:: A №\n\n", "…"),
    ("wordpress", "[latex]x_№[/latex] ", "…"),
    ("page", made.MARK, "…"),
]
