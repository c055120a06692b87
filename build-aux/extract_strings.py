"""Prints the translatable strings of Rust files as a gettext template.

xgettext reads Rust only from version 0.24, and misreads it as C before that.
"""

import json
import re
import sys
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

# What the leading arguments of each function are.
KEYWORDS = {
    "N_": ["msgid"],
    "gettext": ["msgid"],
    "gettext_f": ["msgid"],
    "ngettext": ["msgid", "msgid_plural"],
    "ngettext_f": ["msgid", "msgid_plural"],
    "pgettext": ["msgctxt", "msgid"],
    "pgettext_f": ["msgctxt", "msgid"],
}

TOKEN = re.compile(
    r"""(?P<comment>(?://[^\n]*\s*)+|/\*.*?\*/)
      | [bc]?r(?P<hashes>\#*)"(?P<raw>.*?)"(?P=hashes)
      | [bc]?"(?P<string>(?:[^"\\]|\\.)*)"
      | b?'(?:[^'\\]|\\.[^']*)'
      | \w+
      | \S""",
    re.VERBOSE | re.DOTALL,
)
ESCAPE = re.compile(r"\\(?:\n\s*|u\{(\w+)\}|x(\w\w)|(.))")


@dataclass
class Message:
    texts: dict[str, str]
    notes: list[str] = field(default_factory=list)
    files: list[str] = field(default_factory=list)


def unescape(escape: re.Match[str]) -> str:
    if number := escape[1] or escape[2]:
        return chr(int(number, 16))
    letter = escape[3] or ""
    return {"n": "\n", "r": "\r", "t": "\t", "0": "\0"}.get(letter, letter)


def literal(token: re.Match[str]) -> str | None:
    return token["raw"] if token["string"] is None else ESCAPE.sub(unescape, token["string"])


def warning_template(tokens: list[re.Match[str]]) -> str | None:
    """The template, if these tokens start `Warning::new(kind, "template"`."""
    words = [token[0] for token in tokens]
    if words[:5] != ["Warning", ":", ":", "new", "("] or "," not in words[:-1]:
        return None
    return literal(tokens[words.index(",") + 1])


def calls(source: str) -> Iterator[Message]:
    """Finds the calls whose texts are literals, each with the "Translators:" comment before it."""
    tokens = list(TOKEN.finditer(source))
    notes: list[str] = []
    for index, token in enumerate(tokens):
        if "Translators:" in (token["comment"] or ""):
            notes = [line.strip(" /*") for line in token[0].strip().splitlines()]
        if token[0] == "Warning" and (text := warning_template(tokens[index : index + 20])):
            yield Message({"msgid": text}, notes)
            notes = []
        roles = KEYWORDS.get(token[0], [])
        following = tokens[index + 1 : index + 1 + 2 * len(roles)]
        if roles and following and following[0][0] == "(":
            texts = [text for argument in following[1::2] if (text := literal(argument))]
            if len(texts) == len(roles):
                yield Message(dict(zip(roles, texts)), notes)
                notes = []


def entry(message: Message) -> str:
    lines = [f"#. {note}" for note in message.notes] + [f"#: {name}" for name in message.files]
    if any(re.search(r"\{\w+\}", text) for text in message.texts.values()):
        # This makes msgfmt check that a translation keeps the placeholders.
        lines.append("#, python-brace-format")
    lines += [
        f"{role} {json.dumps(text, ensure_ascii=False)}" for role, text in message.texts.items()
    ]
    lines += ['msgstr[0] ""', 'msgstr[1] ""'] if "msgid_plural" in message.texts else ['msgstr ""']
    return "\n".join(lines)


def main() -> None:
    messages: dict[tuple[str | None, str], Message] = {}
    for name in sys.argv[1:]:
        for call in calls(Path(name).read_text(encoding="utf-8")):
            message = messages.setdefault((call.texts.get("msgctxt"), call.texts["msgid"]), call)
            message.texts |= call.texts
            message.notes = message.notes or call.notes
            if name not in message.files:
                message.files.append(name)
    header = 'msgid ""\nmsgstr "Content-Type: text/plain; charset=UTF-8\\n"'
    template = "\n\n".join([header, *map(entry, messages.values())]) + "\n"
    sys.stdout.buffer.write(template.encode())


if __name__ == "__main__":
    main()
