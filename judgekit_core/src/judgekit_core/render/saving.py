"""Saves a report without overwriting any other kind of file."""

from judgekit_core.api.errors import InputError
from judgekit_core.files import PathLike, has_content, reading, write_text
from judgekit_core.secrets import Redactor

MARKDOWN_FOOTER = "\n\nWritten by judgekit.\n"
_OPENINGS = (b'<meta name="generator" content="judgekit">', b'<testsuites name="judgekit')


def check_replaceable(path: PathLike) -> None:
    """Raise InputError if `path` holds anything but a report, so that a typo destroys no file."""
    if not has_content(path):
        return
    with reading(path) as file:
        start = file.read(2**16)  # all of a Markdown report
    is_markdown = start.split()[-3:] == MARKDOWN_FOOTER.encode().split()
    if not (is_markdown or any(opening in start[:1000] for opening in _OPENINGS)):
        raise InputError(f"{path}: not a judgekit report, so it is not replaced. Choose another.")


def save_report(path: PathLike, text: str) -> None:
    """Write a rendered report with secrets masked. Only an earlier report may be replaced."""
    check_replaceable(path)
    write_text(path, Redactor()(text))
