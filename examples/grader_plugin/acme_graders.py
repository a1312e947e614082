import attrs

from judgekit_core import Example, Grade, hookimpl


@attrs.frozen
class MaxWords:
    limit: int = 50

    def grade(self, output: str, example: Example) -> Grade:
        return Grade(passed=len(output.split()) <= self.limit)


@hookimpl
def register_graders():
    return {"max_words": MaxWords}
