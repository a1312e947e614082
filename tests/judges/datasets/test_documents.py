"""Documents become passages that hold their visible text and nothing else."""

import sys
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from judgekit_core import InputError
from judgekit_judges.datasets.documents import (
    MAX_PASSAGE_CHARS,
    MIN_PASSAGE_CHARS,
    read_documents,
    split_passages,
)

FACT = "Refunds reach your card within 10 days of the parcel's arrival at our depot."
OTHER = "Gift cards never expire, and they can be used in any of our seven shops."


def passages(name, content):
    Path(name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return [passage for source in read_documents(name)[0] for passage in source.passages]


def test_markdown_loses_its_markup_and_splits_at_headings():
    marked = FACT.replace("10 days", "**10**\n[days](http://example.com)")
    text = f"---\ntitle: x\n---\n# Refunds\n\n{marked}\n\n<!-- draft -->\n## Gifts\n\n{OTHER}\n"
    assert passages("a.md", text) == [f"Refunds\n\n{FACT}", f"Gifts\n\n{OTHER}"]


def test_code_keeps_its_lines_and_a_table_its_rows():
    text = f"{FACT}\n\n```\nif a:\n    # b\n```\n\n| size | price |\n|-|-|\n| S | 3 |\n"
    [passage] = passages("a.md", text)
    assert "if a:\n    # b" in passage
    assert "S | 3 |" in " ".join(passage.split())


def test_html_keeps_only_its_content_in_its_declared_encoding():
    page = (
        '<meta charset="windows-1252"><title>Shop</title><style>p {}</style><nav>Home</nav>'
        f"<p>{FACT} Café &amp; bar.<script>track()</script><p hidden>Old.</p><footer>©</footer>"
    )
    assert passages("a.html", page.encode("cp1252")) == [f"{FACT} Café & bar."]


def test_a_pdf_has_a_passage_for_each_page(monkeypatch):
    from matplotlib.backends.backend_pdf import PdfPages
    from matplotlib.figure import Figure

    with PdfPages("a.pdf") as pdf:
        for text in (FACT, OTHER):
            (figure := Figure()).text(0, 0.5, text)
            pdf.savefig(figure)
    [source], _ = read_documents("a.pdf")
    assert [text.replace("’", "'") for text in source.passages] == [FACT, OTHER]
    monkeypatch.setitem(sys.modules, "pypdf", None)
    with pytest.raises(InputError, match=r"pip install '\.\[pdf\]'"):
        read_documents("a.pdf")


def test_every_file_that_is_not_read_has_a_reason():
    files = {"a.txt": FACT, "copy.txt": FACT, "e.md": "", "x.docx": "PK", "bad.pdf": "%PDF"}
    for name, text in (files | {".hidden.txt": OTHER}).items():
        Path(name).write_text(text)
    Path("latin.txt").write_bytes(b"caf\xe9" * 30)
    sources, skipped = read_documents(".")
    assert [source.name for source in sources] == ["a.txt"]
    causes = {"copy.txt": "repeats", "e.md": "fewer than", "x.docx": ".md", "bad.pdf": "as a PDF"}
    causes["latin.txt"] = "not UTF-8"
    assert {name: causes[name] in why for name, why in skipped.items()} == dict.fromkeys(causes, 1)


def test_a_long_document_is_several_sources():
    Path("long.md").write_text("".join(f"# Part {n}\n\n{FACT}\n\n" for n in range(20)))
    assert [s.name for s in read_documents("long.md")[0]] == [f"long.md#{n}" for n in (1, 2, 3)]


@given(st.lists(st.sampled_from([FACT, "\n\n", "\f", " ", "x" * 1500, "短い文。", "a"])))
def test_splitting_loses_no_text(parts):
    found, text = split_passages("".join(parts)), "".join("".join(parts).split())
    assert "".join("".join(found).split()) == text or (not found and len(text) < MIN_PASSAGE_CHARS)
    assert all(len(passage) <= MAX_PASSAGE_CHARS + 2 * MIN_PASSAGE_CHARS + 4 for passage in found)


def test_a_key_in_a_document_reaches_neither_the_model_nor_the_draft():
    text = "The default password is admin123. Call the service with the key {} in a header."
    Path("setup.md").write_text(text.format("sk-proj-" + "Ab3" * 12))
    [source], _ = read_documents("setup.md")
    assert source.passages == (text.format("[redacted]"),)


def test_decomposed_accents_and_spaces_after_front_matter():
    text = "Returns at the café are free for thirty days, and then cost five euros."
    Path("a.md").write_text("--- \ntitle: x\n--- \n" + text.replace("é", "e\u0301"), "utf-8")
    assert read_documents("a.md")[0][0].passages == (text,)
