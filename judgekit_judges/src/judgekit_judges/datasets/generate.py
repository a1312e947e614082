"""`dataset generate`: drafts test cases from documents, or variations of existing items."""

from collections.abc import Awaitable, Callable, Collection, Iterator, Mapping, Sequence
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any

import attrs

from judgekit_core import (
    Bill,
    Budget,
    Config,
    Example,
    Harness,
    InputError,
    Model,
    Registry,
    Session,
    Text,
    load_config,
    load_dataset,
)
from judgekit_core.toolkit import (
    DEFAULT_CONFIG,
    PathLike,
    digest,
    progress_bar,
    run_blocking,
    unknown,
)
from judgekit_judges.datasets.checks import near_duplicates
from judgekit_judges.datasets.documents import Source, read_documents
from judgekit_judges.datasets.draft import DEFAULT_DRAFT, Case, Draft, Dropped, check_out
from judgekit_judges.datasets.prompts import KINDS, VARIATIONS
from judgekit_judges.datasets.sampling import interleaved, shuffled
from judgekit_judges.datasets.writing import CALL_FAILED, Writer, plan

MAX_CASES = 10_000
FEW_CLUSTERS = 10
Job = Callable[[Writer], Awaitable[Case]]


def generate_dataset(
    docs: PathLike,
    model: Model | str | Mapping[str, Any],
    out: PathLike | None = DEFAULT_DRAFT,
    *,
    count: int = 50,
    kinds: Collection[str] = (),
    vary: bool = False,
    force: bool = False,
    dry_run: bool = False,
    config: PathLike | Config | None = None,
    registry: Registry | None = None,
    **limits: Any,
) -> Draft | Bill:
    """Ask a model for `count` cases from a file or folder, and write those that pass the checks.

    `kinds` chooses among direct, reworded, two_passages and unanswerable. With `vary`, `docs` is a
    dataset whose questions are reworded. The store and the budget are those of `config`, or of
    `judgekit.toml` if there is one. `limits` override them: `max_calls`, `max_dollars`,
    `concurrency`, `timeout` and `seed`. Returns the Draft, or in a dry run the Bill.
    """
    kinds = list(dict.fromkeys([kinds] if isinstance(kinds, str) else kinds))
    for kind in kinds:
        if kind not in KINDS:
            raise unknown("kind of case", kind, KINDS)
    if vary and kinds:
        raise InputError("--kind applies to documents. Leave it out with --vary.")
    if not 1 <= count <= MAX_CASES:
        raise InputError(f"count is {count}. Choose from 1 to {MAX_CASES:,}.")
    check_out(out, docs)
    registry = registry or Registry.discover()
    author = registry.model(model) if isinstance(model, str | Mapping) else model
    session = _session(config, registry, dry_run, limits)
    sources, skipped = ([], {}) if vary else read_documents(docs)
    items = [item for item in load_dataset(docs) if isinstance(item.input, str)] if vary else []
    if vary:
        possible = _variations(items, session.seed)
    else:
        specs = plan(sources, kinds or list(KINDS), session.seed)
        possible = (partial(Writer.write, spec=spec) for spec in specs)
    if not (jobs := list(islice(possible, count))):
        need = "an item whose `input` is text" if vary else "a document with two passages"
        raise InputError(f"{docs}: there is nothing to draft from. It needs {need}.")

    results = run_blocking(_results(jobs, Writer(author, session, sources)))
    if isinstance(results, Bill):
        return results
    cases, dropped = _distinct(results, [item.input for item in items])
    draft = Draft(
        [session.redact.value({"id": _id(case), **case}) for case in cases],
        dropped,
        "cases",
        skipped=skipped,
        cost=session.cost,
        finished=all(drop.reason != CALL_FAILED for drop in dropped),
    )
    return attrs.evolve(draft, notes=list(_notes(draft, count, sources))).save(out, force)


def _session(
    config: PathLike | Config | None, registry: Registry, dry_run: bool, limits: Mapping[str, Any]
) -> Session:
    if config or Path(DEFAULT_CONFIG).exists():
        return load_config(config or DEFAULT_CONFIG, registry).session(dry_run, **limits)
    given = {name: value for name, value in limits.items() if value is not None}
    budget = Budget(calls=given.pop("max_calls", None), dollars=given.pop("max_dollars", None))
    given.setdefault("budget", budget)
    return Harness({}, registry=registry, **given).session(dry_run)


def _variations(items: Sequence[Example], seed: int) -> Iterator[Job]:
    spread = interleaved(shuffled(items, lambda item: item.id, seed), lambda item: item.slice)
    for turn in range(VARIATIONS):
        for position, item in enumerate(spread):
            yield partial(Writer.vary, item=item, style=(position + turn) % VARIATIONS)


async def _results(jobs: Sequence[Job], writer: Writer) -> list[Case | Dropped] | Bill:
    async with writer.session as session:
        with progress_bar(len(jobs), None) as advance:

            async def attempt(job: Job) -> Case | Dropped:
                try:
                    return await job(writer)
                except Dropped as drop:
                    return drop
                finally:
                    advance()

            results = await session.each(attempt, jobs)
        return Bill.of(session) if session.dry_run else results


def _distinct(
    results: Sequence[Case | Dropped], existing: Sequence[str]
) -> tuple[list[Case], list[Dropped]]:
    """The cases that repeat neither each other nor an existing question, and all the rest."""
    cases = [result for result in results if not isinstance(result, Dropped)]
    dropped = [result for result in results if isinstance(result, Dropped)]
    repeats = near_duplicates([case["input"] for case in cases], existing)
    dropped += [Dropped("it is a near-duplicate", cases[at]["input"]) for at in sorted(repeats)]
    return [case for at, case in enumerate(cases) if at not in repeats], dropped


def _id(case: Case) -> str:
    """Hash the content, so that a case drafted twice enters the golden set once."""
    return f"{case['slice']}-{digest(case['input'], case['cluster'])[:10]}"


def _notes(draft: Draft, count: int, sources: Sequence[Source]) -> Iterator[Text]:
    if (asked := len(draft.cases) + len(draft.dropped)) < count:
        yield Text(f"There is material for only {asked:,} cases, not {count:,}.")
    if not draft.finished:
        yield Text("Some calls failed. Run this again with --force to retry only those.", "warn")
    if not draft.cases:
        return
    clusters = {case["cluster"] for case in draft.cases}
    if sources:
        documents = {source.document for source in sources}
        covered = {source.document for source in sources if source.name in clusters}
        yield Text(f"The cases come from {len(covered):,} of {len(documents):,} documents.")
    if len(clusters) < FEW_CLUSTERS:
        yield Text(
            f"The gate counts cases from one source as one independent unit, and these have "
            f"{len(clusters)}. It needs about {FEW_CLUSTERS} or more to detect a drop.",
            "warn",
        )
    if any(case["generated_by"].startswith("scripted:") for case in draft.cases):
        yield Text("The writer is scripted. These cases say nothing about a real model.", "warn")
