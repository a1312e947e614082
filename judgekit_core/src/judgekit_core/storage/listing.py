"""`judgekit runs`: the history as a table and as charts."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, suppress
from typing import Any

import attrs

from judgekit_core.api.errors import JudgekitError
from judgekit_core.api.report import Block, Status, Table, Text, Timeline
from judgekit_core.codec import digest, encode
from judgekit_core.files import PathLike
from judgekit_core.plugins.registry import Registry
from judgekit_core.render.report import Report, Reportable
from judgekit_core.scales import format_estimate, format_score, is_rate
from judgekit_core.storage.history import HISTORY_FORMAT, PastRun, Score, brief, file_of, past_runs
from judgekit_core.storage.runfile import load_run
from judgekit_core.storage.slides import WINDOWS, Point, Slide, find_slide
from judgekit_core.storage.store import DEFAULT_FOLDER, Store

MARGIN, TIMING_MARGIN, MIN_SCORED = 0.03, 0.2, 0.98
"""The gate's defaults: the share of a scale that counts as a drop, and that must be scored."""
MIN_TIMING_DROP = {"s": 0.02, "ms": 20.0, "min": 0.02 / 60}
"""The smallest slide that counts in a timing, by its unit."""
TONES: dict[str | None, Status] = {"warn": "warn", "fail": "fail", "unfinished": "fail"}


@attrs.frozen
class History(Reportable):
    """The runs that a store remembers."""

    runs: Sequence[PastRun]
    """Newest first."""
    slides: Mapping[str, tuple[Slide, Score]] = attrs.Factory(dict)
    """Each metric in gradual decline, with its latest score."""

    def rows(self) -> list[dict[str, Any]]:
        """One row for each run."""
        facts = ("name", "commit", "branch", "dirty", "verdict", "baseline", "variant", "path")
        return [
            {
                "id": run.header.id,
                "created": run.header.created,
                **{fact: getattr(run, fact) for fact in facts},
                "scores": {name: attrs.asdict(s.estimate) for name, s in run.scores.items()},
                "items": run.header.items,
                "stopped_early": bool(run.header.skipped),
                "dataset_hash": run.header.dataset_hash,
                "system": run.header.system,
                "metrics": {name: metric.identity for name, metric in run.header.metrics.items()},
                "seed": run.header.seed,
                "cost": attrs.asdict(run.header.cost),
            }
            for run in self.runs
        ]

    def report(self) -> Report:
        """Any slides, a chart of each metric, and a table of the runs."""
        if not self.runs:
            summary = "None yet. `judgekit check`, `run` and `grade` add them."
            return Report("Runs", summary=summary, data={"runs": []})
        slides = {name: slide._asdict() for name, (slide, _) in self.slides.items()}
        return Report(
            "Runs",
            "warn" if slides else None,
            "\n".join(_slide_text(name, *found) for name, found in self.slides.items()),
            [*self._charts(), *self._tables()],
            {"runs": self.rows(), "slides": slides},
        )

    def _charts(self) -> Iterator[Block]:
        for name in _metrics(self.runs):
            runs = [run for run in reversed(self.runs) if name in run.scores and not run.variant]
            if len(runs) < 2:
                continue
            marks, scale = {}, runs[-1].scores[name].scale
            for position, run in enumerate(runs):
                whole = [earlier for earlier in runs[:position] if not earlier.header.skipped]
                was, now = _setup(whole[-1] if whole else run, name), _setup(run, name)
                notes = {
                    "baseline": run.baseline,
                    "blocked": run.verdict == "fail",
                    "stopped early": run.header.skipped,
                    "other items": was[0] != now[0] and not run.header.skipped,
                    "grader changed": was[1] != now[1],
                }
                if text := ", ".join(note for note, applies in notes.items() if applies):
                    marks[position] = text
            points = [(_label(run), run.scores[name].estimate) for run in runs]
            yield Timeline(name, scale.unit, points, marks, is_rate(scale))

    def _tables(self) -> Iterator[Block]:
        rows = []
        setups: dict[tuple[str, ...], str] = {}
        for run in self.runs:
            header = run.header
            setup = (
                f"{header.dataset} {header.dataset_hash[:8]} ({header.items:,})",
                brief(header.system) if header.system else "recorded",
                "\n".join(f"{name}: {brief(m.identity)}" for name, m in header.metrics.items()),
                str(header.seed),
            )
            rows.append(
                [
                    header.id,
                    run.name or "",
                    f"{(run.commit or '')[:7]}{'*' * run.dirty}\n{run.branch or ''}".strip(),
                    _outcome(run),
                    "\n".join(f"{name}: {_shown(score)}" for name, score in run.scores.items()),
                    "unknown" if header.cost.dollars is None else f"${header.cost.dollars:.4f}",
                    setups.setdefault(setup, str(len(setups) + 1)),
                ]
            )
        columns = ["run", "name", "commit", "verdict", "scores", "cost", "setup"]
        used = [at for at in range(len(columns)) if any(row[at] for row in rows)]
        cells = [[row[at] for at in used] for row in rows]
        tones = [TONES.get(run.verdict) for run in self.runs]
        yield Table("", [columns[at] for at in used], cells, tones)
        if any(run.dirty for run in self.runs):
            yield Text("* with uncommitted changes.")
        columns = ["setup", "dataset", "system", "metrics", "seed"]
        yield Table("Setups", columns, [[number, *setup] for setup, number in setups.items()])


def runs(
    store: PathLike = DEFAULT_FOLDER, limit: int | None = None, registry: Registry | None = None
) -> History:
    """Return the newest `limit` runs in a store. Slides are looked for in older runs too."""
    with closing(Store.existing(store)) as opened:
        past = past_runs(opened)
        for position, run in enumerate(past[: limit and max(limit, *WINDOWS)]):
            if run.format_version < HISTORY_FORMAT and (file := file_of(run, opened)):
                # A damaged file, or a store that cannot be written, still gets its listing.
                with suppress(JudgekitError):
                    registry = registry or Registry.discover()
                    past[position] = run.scored(load_run(file), registry)
                    opened.amend("run", run.header.id, encode(past[position]))
    return History(past[:limit], dict(_slides(past)))


def _slides(past: Sequence[PastRun]) -> Iterator[tuple[str, tuple[Slide, Score]]]:
    """Test the accepted runs for a decline: those that were not blocked or unfinished."""
    kept = [r for r in past if not r.variant and r.verdict not in ("fail", "unfinished")]
    names = _metrics(kept[: min(WINDOWS)])
    for name in names:
        counted = [
            run
            for run in reversed(kept)
            if name in run.scores
            and run.header.metrics[name].trust != "draft"
            and run.scores[name].estimate.n >= MIN_SCORED * run.header.items
        ]
        if not counted:
            continue
        sign = -1 if counted[-1].header.metrics[name].lower_is_better else 1
        points = [
            Point(run.header.id, sign * (run.scores[name].estimate.value or 0), _setup(run, name))
            for run in counted
        ]
        latest = counted[-1].scores[name]
        if slide := find_slide(points, _margin(latest) * (1 - 1e-9), len(names)):
            yield name, (slide, latest)


def _margin(score: Score) -> float:
    scale, level = score.scale, abs(score.estimate.value or 0)
    if scale.unit in MIN_TIMING_DROP:
        return max(TIMING_MARGIN * level, MIN_TIMING_DROP[scale.unit])
    low, high = scale.bounds or (0, 1 if is_rate(scale) else level)
    return MARGIN * (high - low)


def _setup(run: PastRun, name: str) -> tuple[object, str]:
    """What must be equal for two runs' scores to be comparable: the items, and the grading."""
    header, metric = run.header, run.header.metrics[name]
    grading = digest(metric.identity, metric.lower_is_better, metric.scale)
    return (run.items_hash, header.items), grading


def _metrics(past: Sequence[PastRun]) -> list[str]:
    return list(dict.fromkeys(name for run in past for name in run.scores))


def _label(run: PastRun) -> str:
    return run.name or (run.commit or "")[:7] or run.header.created[5:16].replace("T", " ")


def _outcome(run: PastRun) -> str:
    outcome = "baseline" if run.baseline else "variant" if run.variant else run.verdict or ""
    return outcome + "\nstopped early" * bool(run.header.skipped)


def _shown(score: Score) -> str:
    if score.estimate.low is None:
        return format_score(score.estimate.value, score.scale)
    return format_estimate(score.estimate, score.scale)


def _slide_text(name: str, slide: Slide, latest: Score) -> str:
    scale = latest.scale
    drop = f"{100 * slide.drop:.1f} points" if is_rate(scale) else format_score(slide.drop, scale)
    return (
        f"Gradual decline: {name} has got worse by about {drop} since run {slide.since}, "
        f"to {format_score(latest.estimate.value, scale)}, in runs that no check blocked. "
        f"To see the items, run `judgekit check --baseline {slide.since}`."
    )
