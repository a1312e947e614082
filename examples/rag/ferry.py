"""A help desk for a ferry line: two retrievers, and one reader that quotes what they find."""

import json
import re
import sqlite3
from contextlib import closing
from pathlib import Path

from judgekit_core import Answer

CORPUS = Path(__file__).with_name("corpus.jsonl")
PASSAGES = [json.loads(line) for line in CORPUS.read_text(encoding="utf-8").splitlines()]
TOP = 3
COMMON = re.compile(
    r"a|an|and|are|at|can|do|does|for|get|has|have|how|i|in|is|it|long|many|much|my|of|on|or|s"
    r"|the|there|to|what|when|where|which|who|will|you"
)


def with_overlap(question):
    return read(question, by_overlap(question))


def with_bm25(question):
    return read(question, by_bm25(question))


def by_overlap(question):
    """The passages that share the most words with the question."""
    asked = keywords(question)
    found = [passage for passage in PASSAGES if asked & keywords(passage["text"])]
    return sorted(found, key=lambda passage: -len(asked & keywords(passage["text"])))[:TOP]


def by_bm25(question):
    """SQLite's full-text search, which stems words and weights the rare ones."""
    query = " OR ".join(f'"{word}"' for word in sorted(keywords(question))) or '""'
    # An index this small is quicker to rebuild than to share between threads.
    with closing(sqlite3.connect(":memory:")) as index:
        index.execute("CREATE VIRTUAL TABLE docs USING fts5(id UNINDEXED, text, tokenize=porter)")
        index.executemany("INSERT INTO docs VALUES (:id, :text)", PASSAGES)
        rows = index.execute("SELECT id, text FROM docs(?) ORDER BY rank LIMIT ?", (query, TOP))
        return [{"id": id, "text": text} for id, text in rows]


def read(question, passages):
    """Stands in for a model: quotes the closest sentence, if it covers over half the question."""
    asked = stems(question)
    quotes = [
        (len(asked & stems(sentence)), f"{sentence} [{passage['id']}]")
        for passage in passages
        for sentence in re.split(r"(?<=\.) ", passage["text"])
    ]
    shared, quote = max(quotes, key=lambda pair: pair[0], default=(0, ""))
    return Answer(quote if shared > len(asked) / 2 else "I don't know.", context=passages)


def keywords(text):
    return {word for word in re.findall(r"\w+", text.lower()) if not COMMON.fullmatch(word)}


def stems(text):
    return {word.removesuffix("s")[:4] for word in keywords(text)}
