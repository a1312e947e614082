"""Sphinx settings. Build the site from the repository's root, as CONTRIBUTING.md shows."""

import importlib
import inspect
from itertools import groupby

from sphinx.util.docutils import SphinxDirective

from judgekit_core.lazy import exports

project = "judgekit"
extensions = ["myst_parser", "sphinx.ext.autodoc"]
html_theme = "furo"
html_title = project
html_show_copyright = False

# The pages stay where a reader of the repository finds them.
root_doc = "docs/index"
include_patterns = ["*.md", "docs/*.md", "examples/*/README.md"]
myst_heading_anchors = 4
suppress_warnings = [
    "myst.xref_missing",  # tests/test_docs.py checks the links, some of which lead to folders
    "misc.highlighting_failure",  # CSV has no lexer
    "docutils",  # docstrings are plain text, and not always valid reStructuredText
]

default_role = "code"
add_module_names = False
autodoc_member_order = "bysource"
autodoc_inherit_docstrings = False
python_use_unqualified_type_names = True
toc_object_entries_show_parents = "hide"


class Exports(SphinxDirective):
    """Documents the names that a module's stub exports, under the part that each comes from."""

    required_arguments = 1

    def run(self):
        public = importlib.import_module(self.arguments[0])
        names = sorted(exports(public.__file__).items(), key=lambda pair: pair[1])
        lines = []
        for part, group in groupby(names, lambda pair: pair[1].split(".")[1]):
            lines += [f".. rubric:: {part.replace('_', ' ')}", ""]
            for name, origin in group:
                lines += _entry(getattr(public, name), f"{public.__package__}{origin}.{name}")
        return self.parse_text_to_nodes("\n".join(lines))


def _entry(value, path):
    if inspect.ismodule(value):
        return [f".. automodule:: {path}", "   :members:", ""]
    if inspect.isclass(value):
        return [f".. autoclass:: {path}", "   :members:", ""]
    if inspect.isfunction(value):
        return [f".. autofunction:: {path}", ""]
    return [f".. autodata:: {path}", "   :no-value:", ""]


def setup(app):
    app.add_directive("exports", Exports)
