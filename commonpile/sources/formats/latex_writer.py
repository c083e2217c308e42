"""Writes LaTeX's tokens as text, numbering sections, theorems, floats and citations."""

import re
from collections import Counter
from collections.abc import Callable

from commonpile.sources.formats import latex_commands as known
from commonpile.sources.formats import layout
from commonpile.sources.formats.latex_tokens import BLANK_LINE, END, Tokens
from commonpile.sources.formats.tagged_text import LINE, PARAGRAPH, finished, formula, verbatim

_LENGTH = re.compile(r" *=? *-?[\d.]+ *(?:true)?(?:pt|cm|mm|in|em|ex)?")
_REFERENCE = re.compile("\0([^\0]*)\0")
_NO_NAME = re.compile(r"\$[^$]*\$|\([^()]*\)|\[\d*\]|(?<!\S)[^\s@]*@\S*|[\d*†‡¹²³⁴⁵⁶⁷⁸⁹]|\^\S*")
_AND = re.compile(r"[,&]|\band\b")
_CLOSERS = {"$": "$", "\\(": "\\)", "\\[": "\\]"}
# Commands and environments that an author's redefinition must not hide.
FIXED = {
    *known.SECTIONS, *known.REFERENCES, *known.CITATIONS, *known.FLOATS, *known.UNSEEN,
    *("\\begin", "\\end", "\\item", "\\caption", "\\title", "\\label", "\\footnote", "\\par"),
    *("\\author", "\\paragraph", "\\maketitle", "abstract", "proof", "document"),
}  # fmt: skip


class Writer:
    def __init__(self, tokens: Tokens) -> None:
        self.tokens = tokens
        self.parts: list[str] = []
        self.title = ""
        self.authors: list[str] = []
        self.open: list[str] = []
        self.counts: Counter[str] = Counter()
        self.sections = [0] * len(known.SECTIONS)
        self.theorems = {name: (name.title(), name) for name in known.THEOREMS}
        self.number = ""
        self.labels: dict[str, str] = {}
        self.cited: dict[str, int] = {}

    def text(self, title: str | None) -> str:
        self._write_until("")
        text = PARAGRAPH.join([self.title or title or "", "".join(self.parts)])
        return finished(_REFERENCE.sub(lambda label: self.labels.get(label[1], "?"), text))

    def _write_until(self, end: str) -> None:
        while (token := self.tokens.next()) and token != end:
            if token[0] == "\\" or token == "$":
                written = self._command(token)
                self.parts.append(written)
            elif token == "&":
                self.parts.append(" | ")
            elif token not in ("{", "}"):
                self.parts.append(_typeset(token))

    def _text_of(self, tokens: list[str] | None) -> str:
        start = len(self.parts)
        self.tokens.push([*(tokens or ()), END])
        self._write_until(END)
        text = "".join(self.parts[start:])
        del self.parts[start:]
        return text

    def _command(self, token: str) -> str:
        tokens = self.tokens
        if token in _CLOSERS:
            is_double = token == "$" and tokens.take("$")
            tex = self._maths(_CLOSERS[token])
            return formula(tex, token == "\\[" or (is_double and tokens.take("$")))
        if token in _HANDLERS:
            return _HANDLERS[token](self, token)
        if token in known.SKIPPED_ARGUMENTS:
            tokens.take("*")
            for _ in range(known.SKIPPED_ARGUMENTS[token]):
                while tokens.option() is not None:
                    pass
                tokens.argument()
            return ""
        if token in known.LINE_BREAKS:
            tokens.take("*")
            tokens.option()
            keyword = (
                token[1:].lower() if token[1].isupper() and "tate" not in token.lower() else ""
            )
            return " " if self._tables_open() > 1 else f"{LINE}{keyword} "
        if token in known.SPACES:
            return " "
        if not token[1:].isalpha() and len(token) > 2:
            return _literal(token)
        if (printed := known.symbol(token)).isalpha() and len(token) <= 3:
            tokens.take(" ")  # the space only ends the command: Wei\ss mann
        elif not printed and tokens.is_next("["):
            tokens.option()
        return printed

    def _maths(self, end: str) -> str:
        parts, depth = [], 0
        while (token := self.tokens.next()) not in ("", BLANK_LINE, END):
            if token == end and depth <= 0:
                break
            depth += (token == "{") - (token == "}")
            if token in ("\\begin", "\\end"):
                name = self.tokens.name()
                if token == "\\end" and name == end:
                    break
                parts.append(f"{token}{{{name}}}")
            elif token == "\\label":
                self.labels[self.tokens.name()] = number = self._count("equation")
                parts.append(f"\\tag{{{number}}}")
            elif token in known.REFERENCES or token in known.CITATIONS:
                parts.append(_HANDLERS[token](self, token))
            elif token not in known.SILENT_IN_MATHS:
                is_glued = parts and token[0].isalpha() and parts[-1][:1] == "\\"
                parts.append(f" {token}" if is_glued and parts[-1][1:].isalpha() else token)
        else:
            self.tokens.push([token] if token else [])
        return "".join(parts)

    def _count(self, counter: str) -> str:
        self.counts[counter] += 1
        return str(self.counts[counter])

    def _begin(self, _: str) -> str:
        full_name = self.tokens.name()
        name = full_name.rstrip("*")
        if name == "document":
            self.parts.clear()
            return ""
        if name in known.DISPLAY_MATHS:
            return formula(self._maths(full_name), display=name != "math")
        if name in known.ALIGNED_MATHS:
            return formula(f"\\begin{{{name}}}{self._maths(full_name)}\\end{{{name}}}", True)
        if name in known.UNSEEN:
            self.tokens.skip_environment(full_name)
            return ""
        self.open.append(name)
        option = self.tokens.option()
        for _index in range(known.ENVIRONMENT_ARGUMENTS.get(full_name, 0)):
            self.tokens.argument()
        if name in self.theorems:
            heading, counter = self.theorems[name]
            self.number = self._count(counter)
            note = f" ({self._text_of(option)})" if option else ""
            return f"{PARAGRAPH}{heading} {self.number}{note}. "
        if name == "proof":
            return f"{PARAGRAPH}{self._text_of(option) or 'Proof'}. "
        if name == "enumerate":
            self.counts[f"item {len(self.open)}"] = 0
        if name in known.TABLES and self._tables_open() > 1:
            return " "
        return f"{PARAGRAPH}Abstract{PARAGRAPH}" if name == "abstract" else PARAGRAPH

    def _end(self, _: str) -> str:
        name = self.tokens.name().rstrip("*")
        if name == "document":
            self.tokens.skip_environment("")
        if self.open[-1:] == [name]:
            self.open.pop()
        return " " if self._tables_open() else PARAGRAPH

    def _tables_open(self) -> int:
        return sum(name in known.TABLES for name in self.open[-9:])

    def _cell(self, _: str) -> str:
        self.tokens.option()
        return self._text_of(self.tokens.argument()).replace(LINE, " ")

    def _first_of_two(self, _: str) -> str:
        first, _second = self.tokens.argument(), self.tokens.argument()
        return self._text_of(first)

    def _author(self, _: str) -> str:
        """The first line of each block holds names, and the rest affiliations."""
        self.tokens.option()
        tokens = [known.NAME_SEPARATORS.get(token, token) for token in self.tokens.argument()]
        for block in self._text_of(tokens).split(PARAGRAPH):
            names = _NO_NAME.sub("", block.strip(f" \n{LINE}").partition(LINE)[0])
            people = (name.split() for name in _AND.split(names))
            self.authors += [" ".join(words) for words in people if 1 < len(words) < 8]
        return ""

    def _heading(self, token: str) -> str:
        number = ""
        if not self.tokens.take("*") and (level := known.SECTIONS.get(token)) is not None:
            self.sections[level:] = [self.sections[level] + 1, 0, 0, 0][: 4 - level]
            self.number = number = ".".join(str(count) for count in self.sections if count)
        self.tokens.option()
        heading = self._text_of(self.tokens.argument()).replace(LINE, " ")
        return f"{PARAGRAPH}{number} {heading}{PARAGRAPH}"

    def _title(self, _: str) -> str:
        self.tokens.option()
        title = self._text_of(self.tokens.argument()).replace(LINE, " ")
        self.title = self.title or title
        return ""

    def _caption(self, _: str) -> str:
        self.tokens.take("*")
        self.tokens.option()
        kind = known.FLOATS.get(self.open[-1]) if self.open else None
        kind = kind or next((known.FLOATS[n] for n in self.open[-3:] if n in known.FLOATS), None)
        if kind is None or self.open[-1].startswith("sub"):
            return f"{PARAGRAPH}{self._text_of(self.tokens.argument())}{PARAGRAPH}"
        self.number = number = self._count(kind)
        return f"{PARAGRAPH}{kind} {number}: {self._text_of(self.tokens.argument())}{PARAGRAPH}"

    def _item(self, _: str) -> str:
        if option := self.tokens.option():
            return f"{LINE}{self._text_of(option)} "
        is_numbered = self.open[-1:] == ["enumerate"]
        return f"{LINE}{self._count(f'item {len(self.open)}')}. " if is_numbered else f"{LINE}- "

    def _label(self, _: str) -> str:
        self.labels[self.tokens.name()] = self.number
        return ""

    def _reference(self, token: str) -> str:
        self.tokens.take("*")
        marks = ", ".join(f"\0{name.strip()}\0" for name in self.tokens.name().split(","))
        return f"({marks})" if token == "\\eqref" else marks

    def _citation(self, _: str) -> str:
        self.tokens.take("*")
        notes = [self._text_of(self.tokens.option()).strip() for _ in range(2)]
        keys = [key.strip() for key in self.tokens.name().split(",")]
        numbers = [str(self.cited.setdefault(key, len(self.cited) + 1)) for key in keys]
        before, after = notes if notes[1] else ("", notes[0])
        return f"[{before} {', '.join(filter(None, [*numbers, after]))}]".replace("[ ", "[")

    def _footnote(self, _: str) -> str:
        self.tokens.option()
        return f" ({self._text_of(self.tokens.argument()).replace(PARAGRAPH, ' ').strip()})"

    def _new_theorem(self, _: str) -> str:
        self.tokens.take("*")
        name, shared = self.tokens.name(), self.tokens.option()
        self.theorems[name] = (self._text_of(self.tokens.argument()), "".join(shared or name))
        self.tokens.option()
        return ""

    def _accent(self, token: str) -> str:
        return known.symbol(f"{token}{{{self.tokens.name()[:8]}}}")

    def _ensure_maths(self, _: str) -> str:
        self.tokens.push(["$", "{", *self.tokens.argument(), "}", "$"])
        return ""

    def _script(self, token: str) -> str:
        script = layout.superscript if "super" in token else layout.subscript
        return script(self._text_of(self.tokens.argument()))

    def _length(self, _: str) -> str:
        self.tokens.take_match(_LENGTH)
        return " "

    def _rule(self, _: str) -> str:
        self.tokens.take_match(re.compile(r"\(\w*\)"))
        self.tokens.option()
        self.tokens.argument()
        return ""


_HANDLERS: dict[str, Callable[[Writer, str], str]] = {
    **dict.fromkeys([*known.SECTIONS, *known.HEADINGS], Writer._heading),
    **dict.fromkeys(known.REFERENCES, Writer._reference),
    **dict.fromkeys(known.CITATIONS, Writer._citation),
    **dict.fromkeys(known.ACCENTS, Writer._accent),
    **dict.fromkeys(known.LENGTHS, Writer._length),
    **dict.fromkeys(("\\title", "\\icmltitle"), Writer._title),
    **dict.fromkeys(("\\footnote", "\\footnotetext"), Writer._footnote),
    **dict.fromkeys(("\\textsuperscript", "\\textsubscript"), Writer._script),
    BLANK_LINE: lambda writer, token: " " if writer._tables_open() else PARAGRAPH,
    **dict.fromkeys(known.CELLS, Writer._cell),
    "\\texorpdfstring": Writer._first_of_two,
    "\\author": Writer._author,
    "\\begin": Writer._begin,
    "\\end": Writer._end,
    "\\caption": Writer._caption,
    "\\item": Writer._item,
    "\\label": Writer._label,
    "\\newtheorem": Writer._new_theorem,
    "\\ensuremath": Writer._ensure_maths,
    "\\cmidrule": Writer._rule,
}


def _typeset(text: str) -> str:
    if text == "~":
        return " "
    return text.replace("---", "—").replace("--", "–").replace("``", "“").replace("''", "”")


def _literal(token: str) -> str:
    """Code and addresses, which are one token each."""
    if token.startswith("\\begin"):
        name, _, code = token.removeprefix("\\begin{").partition("}")
        if name.startswith(("comment", "filecontents")):
            return ""
        code = code.removesuffix(f"\\end{{{name}}}")
        return verbatim(code.partition("\n")[2] if code.startswith(("[", "{")) else code)
    if token.startswith(("\\url{", "\\href{")):
        return token[5:-1].replace("\\", "") if token.startswith("\\url") else ""
    return f"`{token[token.index(token[-1]) + 1 : -1]}`"
