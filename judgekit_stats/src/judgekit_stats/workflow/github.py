"""`check` in a GitHub Actions job. The composite action and the reusable workflow both run this."""

import json
import os
import subprocess
import tomllib
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, Self

import attrs

from judgekit_core import (
    CannotFinish,
    Config,
    InputError,
    JudgekitError,
    JudgeNotCalibrated,
    Registry,
    Report,
    load_config,
)
from judgekit_core.toolkit import digest, read_text, save_report
from judgekit_stats.gates.policy import DEFAULT_BASELINE
from judgekit_stats.gates.result import GateResult
from judgekit_stats.workflow.changes import warned
from judgekit_stats.workflow.check import check

NO_SECRETS = "GitHub gives no secrets to a run from a fork or from Dependabot"
RERUN = "To run everything, a maintainer can push these commits to a branch of this repository."


@attrs.frozen
class Job:
    """One config's check in one GitHub Actions job."""

    config: str
    env: Mapping[str, str]
    event: Mapping[str, Any]
    """The payload of the event that started the job."""

    @classmethod
    def current(cls, config: str) -> Self:
        """Return the job that this process runs in. Raises InputError outside GitHub Actions."""
        if "GITHUB_EVENT_PATH" not in os.environ:
            raise InputError(
                "this command runs in GitHub Actions. Elsewhere, use `judgekit check`."
            )
        if os.environ["GITHUB_EVENT_NAME"] not in (
            "push", "pull_request", "merge_group", "schedule", "workflow_dispatch"
        ):  # fmt: skip
            # Such as pull_request_target, which checks out main: any change would pass.
            raise InputError(
                f"a {os.environ['GITHUB_EVENT_NAME']} event does not check out the change. Run "
                "judgekit on pull_request, merge_group, push, schedule or workflow_dispatch."
            )
        return cls(config, os.environ, json.loads(read_text(os.environ["GITHUB_EVENT_PATH"])))

    @property
    def name(self) -> str:
        """Names the job's cache, artifact and comment, so that several configs do not collide."""
        return f"judgekit-{digest(Path(self.config).as_posix())[:8]}"

    @property
    def folder(self) -> Path:
        """Where the reports are written."""
        return Path(self.env["RUNNER_TEMP"]) / self.name

    @property
    def base(self) -> str:
        """The ref of the branch that the change would be merged into."""
        if pull := self.event.get("pull_request"):
            return f"refs/heads/{pull['base']['ref']}"
        if group := self.event.get("merge_group"):
            return str(group["base_ref"])
        default = self.event.get("repository", {}).get("default_branch")
        return f"refs/heads/{default}" if default else self.env["GITHUB_REF"]

    @property
    def on_main(self) -> bool:
        """Whether the job checks the default branch itself."""
        return self.env["GITHUB_REF"] == self.base

    @property
    def has_secrets(self) -> bool:
        """False for forks and Dependabot, whose token also cannot write comments."""
        pull = self.event.get("pull_request")
        source = (pull["head"]["repo"] or {}).get("full_name") if pull else None
        is_fork = pull and source != self.env["GITHUB_REPOSITORY"]
        return not is_fork and self.env["GITHUB_ACTOR"] != "dependabot[bot]"

    @property
    def is_judged(self) -> bool:
        """Whether every metric runs. Main's run fills the only cache that all branches can read."""
        return self.has_secrets and (self.on_main or self.env["GITHUB_EVENT_NAME"] != "push")


def plan_job(job: Job, store: str = "", registry: Registry | None = None) -> dict[str, str]:
    """Return the values that the job's other steps need, and write them as step outputs."""
    project = _project(job, store, registry)
    # GitHub prefers a branch's own caches, however old. Keying them on main's commit makes a pull
    # request start again from main's cache whenever main has moved.
    commit = job.event.get("pull_request", {}).get("base", {}).get("sha", "branch")
    main = f"{job.name}-main-"
    own = main if job.on_main else f"{job.name}-{commit}-"
    uses = {project.metric(name).use.rpartition("/")[2] for name in project.metrics}
    outputs = {
        "name": job.name,
        "reports": str(job.folder),
        "store": project.store.as_posix(),
        "key": f"{own}{job.env['GITHUB_RUN_ID']}-{job.env['GITHUB_RUN_ATTEMPT']}",
        "own-cache": own,
        "main-cache": main,
        "sandbox": json.dumps("python" in uses),
    }
    _append(job.env["GITHUB_OUTPUT"], "".join(f"{k}={v}\n" for k, v in outputs.items()))
    return outputs


def check_job(
    job: Job,
    store: str = "",
    baseline: str = "",
    deterministic: Sequence[str] = (),
    registry: Registry | None = None,
) -> Report:
    """Run `check` against the base branch's baseline. Return the report, and save it in the job's
    folder as Markdown, HTML and JUnit XML."""
    try:
        report = _checked(job, _project(job, store, registry), baseline, deterministic)
    except JudgeNotCalibrated as refusal:
        card = [refusal.report] if refusal.report else []
        report = Report("Judge refused", "fail", str(refusal), card)
    except JudgekitError as error:
        hint = "" if job.has_secrets else f"\n{NO_SECRETS}. {RERUN}"
        save_report(
            job.folder / "report.md", Report("No verdict", None, f"{error}{hint}").markdown()
        )
        raise
    forms = {"report.md": report.markdown, "report.html": report.html, "junit.xml": report.junit}
    for name, render in forms.items():
        save_report(job.folder / name, render())
    return report


def publish_report(job: Job) -> None:
    """Add the report to the job summary, and post or update it as a pull-request comment."""
    file = job.folder / "report.md"
    # Even with no report, an earlier commit's PASS must not stay in the comment.
    missing = Report("No verdict", None, "judgekit did not finish. The job's log says why.")
    text = read_text(file) if file.exists() else missing.markdown()
    _append(job.env["GITHUB_STEP_SUMMARY"], text)
    if not (pull := job.event.get("pull_request")) or not job.has_secrets:
        return
    marker = f"<!-- judgekit: {job.config} -->"
    issues = f"repos/{job.env['GITHUB_REPOSITORY']}/issues"
    comments = f"{issues}/{pull['number']}/comments"
    pages = json.loads(_run("gh", "api", "--paginate", "--slurp", comments))
    ours = [
        f"{issues}/comments/{comment['id']}"
        for page in pages
        for comment in page
        if comment["user"]["type"] == "Bot" and comment["body"].startswith(marker)
    ]
    method, url = ("PATCH", ours[0]) if ours else ("POST", comments)
    body = json.dumps({"body": f"{marker}\n{text}"}).encode()
    _run("gh", "api", "--method", method, url, "--input", "-", stdin=body)


def _project(job: Job, store: str, registry: Registry | None) -> Config:
    project = load_config(job.config, registry)
    return attrs.evolve(project, store=Path(store)) if store else project


def _checked(job: Job, project: Config, baseline: str, deterministic: Sequence[str]) -> Report:
    metrics = everything = project.scored_metrics()
    if not job.is_judged:
        metrics = [*deterministic] or [name for name in metrics if not project.is_judged(name)]
    skipped = ", ".join(name for name in everything if name not in metrics)
    why = "a pull request runs every metric." if job.has_secrets else f"{NO_SECRETS}. {RERUN}"
    note = f"Not run: {skipped}. " + why[0].upper() + why[1:]
    if not metrics:
        return Report("Not checked", "warn", note)
    path, warnings = _base_baseline(job, project, baseline)
    result: GateResult = check(
        project, metrics=metrics, baseline=path, out=job.folder / "run.jsonl"
    )
    if skipped and job.has_secrets:
        result = attrs.evolve(result, notes=[note, *result.notes])
    elif skipped:
        warnings.append(note)
    return warned(result, warnings).report()


def _base_baseline(job: Job, project: Config, given: str) -> tuple[Path | None, list[str]]:
    """The base branch's baseline, so that a change cannot bring its own, and any warnings."""
    folder = project.path.parent
    own = Path(given) if given else project.baseline or folder / DEFAULT_BASELINE
    warnings = []
    if not job.on_main:
        is_shallow = _run("git", "rev-parse", "--is-shallow-repository").strip() == b"true"
        _run("git", "fetch", "--quiet", *["--depth=1"] * is_shallow, "origin", job.base)
        theirs: dict[str, Any] = {}
        with suppress(tomllib.TOMLDecodeError):
            theirs = tomllib.loads((_on_base(project.path) or b"").decode("utf-8-sig"))
        if theirs and theirs.get("gate", {}) != project.gate:
            warnings.append(
                f"This change edits [gate] in {project.path}, and the edit was applied."
            )
        for path in [own] if given else [folder / theirs.get("baseline", DEFAULT_BASELINE), own]:
            if content := _on_base(path):
                job.folder.mkdir(parents=True, exist_ok=True)
                (copy := job.folder / DEFAULT_BASELINE).write_bytes(content)
                return copy, warnings
        if own.exists():
            warnings.append("The base branch has no baseline yet, so this change's own is used.")
    if own.exists():
        return own, warnings
    if project.baseline_system and not (given or project.baseline):
        return None, warnings
    raise InputError(
        f"{own}: no such baseline. Save one with `judgekit check --save-baseline` and commit it."
    )


def _on_base(path: Path) -> bytes | None:
    """A file's content on the fetched base branch, with filters such as Git LFS applied."""
    name = f"FETCH_HEAD:./{Path(os.path.relpath(path)).as_posix()}"
    exists = subprocess.run(["git", "cat-file", "-e", name], capture_output=True, check=False)
    return None if exists.returncode else _run("git", "cat-file", "--filters", name)


def _run(*command: str, stdin: bytes = b"") -> bytes:
    try:
        return subprocess.run(command, input=stdin, capture_output=True, check=True).stdout
    except FileNotFoundError:
        raise CannotFinish(f"`{command[0]}` is not installed on this runner. Install it.") from None
    except subprocess.CalledProcessError as error:
        cause = error.stderr.decode(errors="replace").strip()
        raise CannotFinish(
            f"`{' '.join(command)}` failed: {cause}. Check the job's permissions."
        ) from None


def _append(path: str, text: str) -> None:
    with Path(path).open("a", encoding="utf-8") as file:
        file.write(text)
