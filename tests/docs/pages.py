"""Reads the manual: its pages, and their blocks, commands, links and headings."""

import re
import shlex
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from markdown_it import MarkdownIt

ROOT = Path(__file__).resolve().parents[2]
NAMES = [
    "README.md",
    "CHANGELOG.md",
    *sorted(path.relative_to(ROOT).as_posix() for path in (ROOT / "docs").rglob("*.md")),
]


@dataclass(frozen=True)
class Page:
    path: Path
    blocks: list[tuple[str, str]]  # each fenced block's language and text, in order
    spans: list[str]  # inline code
    links: list[str]
    anchors: set[str]

    def code(self, language):
        return [text for kind, text in self.blocks if kind == language]

    def commands(self):
        return [words for kind, text in self.blocks if is_shell(kind, text) for words in commands(text)]


@cache
def page(name):
    path = (ROOT / name).resolve()
    tokens = MarkdownIt().enable("table").parse(path.read_text(encoding="utf-8"))
    inline = [child for token in tokens if token.type == "inline" for child in token.children]
    headings = [tokens[at + 1].content for at, token in enumerate(tokens) if token.type == "heading_open"]
    return Page(
        path,
        blocks=[(token.info, token.content) for token in tokens if token.type == "fence"],
        spans=[child.content for child in inline if child.type == "code_inline"],
        links=[link for child in inline if (link := child.attrs.get("href") or child.attrs.get("src"))],
        anchors={re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings},
    )


def is_shell(language, text):
    return language == "sh" or (not language and re.search(r"^admitrisk ", text, re.MULTILINE) is not None)


def commands(script):
    """Each command's words, without comments, variables set for it or the virtual environment's folder."""
    found = []
    for line in re.split(r"\n|&&", script.replace("\\\n", " ")):
        words = shlex.split(re.sub(r"^\s*\w+=\$\((.*)\)$", r"\1", line), comments=True)
        while words and re.match(r"[A-Z_]+=", words[0]):
            words.pop(0)
        if words:
            found.append([words[0].removeprefix(".venv/bin/"), *words[1:]])
    return found
