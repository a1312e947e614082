"""A report that can render itself, and the base class of results that have one."""

from judgekit_core.api.report import Section


class Report(Section):
    """A result to show: a title, a status, a summary, and blocks as evidence. Reports nest."""

    __slots__ = ()

    def text(self) -> str:
        """The report as plain text."""
        from judgekit_core.render.terminal import to_text

        return to_text(self)

    def markdown(self) -> str:
        """The report as Markdown, for a pull-request comment."""
        from judgekit_core.render.markdown import to_markdown

        return to_markdown(self)

    def html(self) -> str:
        """The report as one self-contained HTML page."""
        from judgekit_core.render.html import to_html

        return to_html(self)

    def junit(self) -> str:
        """The report as JUnit XML."""
        from judgekit_core.render.junit import to_junit

        return to_junit(self)

    def json(self) -> str:
        """The report's `status` and `data` as JSON."""
        import msgspec

        from judgekit_core.codec import encode

        status = {"status": self.status} if self.status else {}
        return msgspec.json.format(encode({**status, **self.data})).decode()


class Reportable:
    """A base class for results. They print as their report, in a terminal and in a notebook."""

    __slots__ = ()

    def report(self) -> Report:
        """The result as a Report."""
        raise NotImplementedError

    def __str__(self) -> str:
        return self.report().text()

    def _repr_html_(self) -> str:
        from judgekit_core.render.html import to_notebook

        return to_notebook(self.report())
