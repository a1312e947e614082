"""Reads Markdown, text, HTML and PDF files into passages."""

import io
import re
import unicodedata
from collections.abc import Callable, Iterator
from pathlib import Path

import attrs
from bs4 import BeautifulSoup
from markdown_it import MarkdownIt

from judgekit_core import InputError
from judgekit_core.toolkit import MAX_DOCUMENT_BYTES, PathLike, Redactor, read_text, reading
from judgekit_judges.datasets.masking import without_keys
from judgekit_judges.sentences import sentences

MIN_PASSAGE_CHARS, MAX_PASSAGE_CHARS = 60, 1200
"""The length of a passage, in characters."""
PASSAGES_PER_SOURCE = 8
_SECTION = "\f"
_HEADINGS = ["h1", "h2", "h3", "h4", "h5", "h6"]
_BLOCKS = ["p", "div", "pre", "ul", "ol", "dl", "table", "blockquote", "section", "article"]
_NOT_CONTENT = "title, script, style, template, noscript, nav, footer, svg, [hidden]"
_FRONT_MATTER = re.compile(r"\A--- *\r?\n\w+:.*?\n--- *\r?\n", re.DOTALL)


@attrs.frozen
class Source:
    """A document, or one part of a long one. Its cases share a cluster."""

    document: str
    name: str
    passages: tuple[str, ...]


def read_documents(docs: PathLike) -> tuple[list[Source], dict[str, str]]:
    """The sources in a file or a folder, and the reason for each file that was skipped."""
    root = Path(docs)
    if not root.exists():
        raise InputError(f"{docs}: no such file or folder. Check the path.")
    sources: list[Source] = []
    skipped: dict[str, str] = {}
    seen: set[str] = set()
    for path, name in _files(root):
        try:
            found = _passages(path)
        except InputError as error:
            skipped[name] = str(error).removeprefix(str(path)).lstrip(":, ")
            continue
        if not (new := [passage for passage in dict.fromkeys(found) if passage not in seen]):
            skipped[name] = "it only repeats other documents."
        seen.update(new)
        for start in range(0, len(new), PASSAGES_PER_SOURCE):
            part = f"#{start // PASSAGES_PER_SOURCE + 1}" * (len(new) > PASSAGES_PER_SOURCE)
            sources.append(Source(name, name + part, (*new[start : start + PASSAGES_PER_SOURCE],)))
    if not sources:
        causes = "".join(f" {name}: {why}" for name, why in list(skipped.items())[:3])
        raise InputError(f"{docs}: no usable Markdown, text, HTML or PDF file.{causes}")
    return sources, skipped


def _files(root: Path) -> Iterator[tuple[Path, str]]:
    if not root.is_dir():
        yield root, root.name
    for path in sorted(root.rglob("*")):
        name = path.relative_to(root)
        if path.is_file() and not any(p[0] == "." or p == "node_modules" for p in name.parts):
            yield path, name.as_posix()


def _passages(path: Path) -> list[str]:
    if (read := _READERS.get(path.suffix.lower())) is None:
        raise InputError(f"its name does not end in one of {', '.join(_READERS)}.")
    if path.stat().st_size > MAX_DOCUMENT_BYTES:
        raise InputError("it is over the limit of 256 MiB. Split it.")
    # A model copies its quotes with composed accents, whichever form the file has.
    text = without_keys(unicodedata.normalize("NFC", read(path)), Redactor())
    if not (found := split_passages(text)):
        scanned = " If it is a scan, run OCR on it." * (read is _pdf)
        raise InputError(f"it has fewer than {MIN_PASSAGE_CHARS} characters of text.{scanned}")
    return found


def split_passages(text: str) -> list[str]:
    """Join whole paragraphs into passages. A form feed starts a new passage."""
    passages = [""]
    for section in text.split(_SECTION):
        for number, (gap, piece) in enumerate(_pieces(section)):
            last = passages[-1]
            if len(last) >= MIN_PASSAGE_CHARS and (
                number == 0 or len(last) + len(piece) > MAX_PASSAGE_CHARS
            ):
                passages.append(piece)
            else:
                passages[-1] = f"{last}{gap}{piece}".lstrip()
    if len(passages[-1]) < MIN_PASSAGE_CHARS and (tail := passages.pop()) and passages:
        passages[-1] += f"\n\n{tail}"
    return passages


def _pieces(section: str) -> Iterator[tuple[str, str]]:
    """Each paragraph, or the sentences of a long one, with the space that goes before it."""
    for paragraph in map(str.strip, re.split(r"\n\s*\n", section)):
        parts = (
            [paragraph]
            if len(paragraph) <= MAX_PASSAGE_CHARS
            else sentences(" ".join(paragraph.split()))
        )
        cut = (
            part[at : at + MAX_PASSAGE_CHARS]
            for part in parts
            for at in range(0, len(part), MAX_PASSAGE_CHARS)
        )
        yield from ((" " if number else "\n\n", piece) for number, piece in enumerate(cut))


def _markdown(path: Path) -> str:
    text = _FRONT_MATTER.sub("", read_text(path))
    return _visible_text(MarkdownIt().enable("table").render(text))


def _html(path: Path) -> str:
    with reading(path) as file:
        return _visible_text(file.read())


def _visible_text(html: str | bytes) -> str:
    page = BeautifulSoup(html, "html.parser")
    for tag in page.select(_NOT_CONTENT):
        tag.extract()
    content = page.main or page
    for text in list(content.strings):
        if not text.find_parent("pre"):
            text.replace_with(re.sub(r"\s+", " ", text))
    for names, before, after in (
        (_HEADINGS, _SECTION, "\n\n"),
        (_BLOCKS, "\n\n", "\n\n"),
        (["li", "tr", "br", "dt", "dd"], "\n", ""),
        (["td", "th"], "", " |"),
    ):
        for tag in content.find_all(names):
            tag.insert(0, before)
            tag.append(after)
    return "\n".join(line.rstrip(" ") for line in content.get_text().split("\n"))


def _pdf(path: Path) -> str:
    try:
        from pypdf import PdfReader
    except ImportError:
        raise InputError("PDF needs the `pdf` extra: pip install '.[pdf]'.") from None
    with reading(path) as file:
        data = io.BytesIO(file.read())
    try:
        return _SECTION.join(page.extract_text() for page in PdfReader(data).pages)
    except Exception as error:  # pypdf raises many kinds for a damaged or encrypted file
        raise InputError(f"it cannot be read as a PDF ({error}).") from None


_READERS: dict[str, Callable[[Path], str]] = {
    **dict.fromkeys([".md", ".markdown", ".mdx"], _markdown),
    **dict.fromkeys([".txt", ".rst"], read_text),
    **dict.fromkeys([".html", ".htm"], _html),
    ".pdf": _pdf,
}
