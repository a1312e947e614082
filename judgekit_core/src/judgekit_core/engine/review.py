"""Lets a grader revise its grades once a run's last item is in, through `Traits.review`."""

from collections.abc import Iterable, Mapping

import attrs

from judgekit_core.api.records import Example, Grade, Graded
from judgekit_core.engine.evaluator import Job, item_and_line, with_response
from judgekit_core.engine.session import Session
from judgekit_core.results import Try, response_of
from judgekit_core.storage.run import Run, RunBuilder


async def reviewed(run: Run, data: Iterable[Example], job: Job, session: Session) -> Run:
    """The run with the grades that its graders' reviews replace, and with their cost."""
    reviews = {name: review for name, g in job.graders.items() if (review := g.traits.review)}
    if not reviews:
        return run
    examples, tries = list(data), [item.all_tries() for item in run]
    places = [
        (at, n) for at, each in enumerate(tries) for n, one in enumerate(each) if one.error is None
    ]
    for name, review in reviews.items():
        graded = [_graded(tries[at][n], name, examples[at], job.repeats[n]) for at, n in places]
        grades: Mapping[int, Grade] = await review(graded, session)
        for position, grade in grades.items():
            at, n = places[position]
            tries[at][n] = _with_grade(tries[at][n], name, grade)
    builder = RunBuilder(job.graders)
    for item, example, each in zip(run, examples, tries, strict=True):
        builder.add(*item_and_line(example, each, item.references, session.redact))
    return builder.build(attrs.evolve(run.header, cost=session.cost))


def _graded(one: Try, name: str, example: Example, repeat: int) -> Graded:
    response = response_of(one)
    grade = Grade(None, one.scores[name], one.reasons.get(name, ""), (one.details or {}).get(name))
    return Graded(response.text, with_response(example, response), grade, repeat)


def _with_grade(one: Try, name: str, grade: Grade) -> Try:
    reasons = {**one.reasons, name: grade.reason}
    details = {**(one.details or {}), name: grade.details}
    return attrs.evolve(
        one,
        scores={**one.scores, name: grade.value},
        reasons={metric: reason for metric, reason in reasons.items() if reason},
        details={metric: found for metric, found in details.items() if found} or None,
    )
