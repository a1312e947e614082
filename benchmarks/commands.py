"""Times each command and its Python function, at a usual size and at ten times that.

The inputs are drawn from the seed, so a new seed gives inputs that nothing was tuned to. Each
figure is a whole process, and a function's includes making its report's text. Judges are scripted,
and start with an empty cache. Growth is the command's processor time at ten times the size, as a
multiple: over 10, something grows faster than its input. The first use in a checkout also pays for
compiling bytecode.
"""

import argparse
import functools
import os
import shlex
import shutil
import sys
import tempfile
from fnmatch import fnmatchcase
from pathlib import Path

import command_inputs as inputs
from timing import JUDGEKIT, mock_judge, print_heading, print_row, timed

IN_PYTHON = """
import judgekit_core as core, judgekit_stats as stats, judgekit_judges as judges

def run(config, how="run"):
    project = core.load_config(config)
    return getattr(project.harness(), how)(project.load_dataset(), project.build_system())

def grade(file, grader):
    return core.Harness({grader: core.Registry.discover().grader(grader)}).run(file)

"""


def run(config):
    return f"run {config}.toml", f"run('{config}.toml')"


def grade(file, grader):
    return f"grade {file}.jsonl --grader {grader}", f"grade('{file}.jsonl', '{grader}')"


# By their folder and its usual size, then by name: the command, and the same in Python.
JOBS = {
    (inputs.judged, 2000): {
        "check": ("check", "stats.check()"),
        "run": run("judgekit"),
        "run --dry-run": ("run --dry-run", "run('judgekit.toml', 'dry_run')"),
        "compare": ("compare a.jsonl b.jsonl", "stats.compare('a.jsonl', 'b.jsonl')"),
        "gate": ("gate a.jsonl b.jsonl", "stats.gate(stats.compare('a.jsonl', 'b.jsonl'))"),
        "report": (
            "report a.jsonl b.jsonl --report-html r.html",
            "stats.gate(stats.compare('a.jsonl', 'b.jsonl')).report().html()",
        ),
        "bakeoff": ("bakeoff a.jsonl b.jsonl", "judges.bakeoff_project('a.jsonl', 'b.jsonl')"),
        "estimate": (
            "estimate b.jsonl sample.csv --metric right",
            "stats.estimate('b.jsonl', 'sample.csv', metric='right')",
        ),
        "label": (
            "label --rater me --metric right --from b.jsonl --labels mine.jsonl --export s.csv",
            "judges.label(rater='me', metric='right', sources=['b.jsonl'], labels='mine.jsonl', "
            "to_sheet='s.csv')",
        ),
    },
    (inputs.judges, 100): {
        "calibrate": (
            "calibrate --metric right --fresh",
            "judges.calibrate_project(only=['right'], fresh=True)",
        ),
        "probe": ("probe", "judges.probe_project()"),
        "drift rejudge": ("drift rejudge --metric right", "judges.rejudge(metric='right')"),
    },
    (inputs.systems, 1000): {
        "run, a function": run("judgekit"),
        "run, latency": run("latency"),
        "check --stop-early": ("check --stop-early", "stats.check(stop_early=True)"),
        "rank, variants": ("rank variants.toml", "stats.rank('variants.toml')"),
    },
    (inputs.systems, 200): {"run, http": run("http")},
    (inputs.answers, 1000): {
        "grade, numeric": grade("numeric", "numeric"),
        "grade, choice": grade("choice", "choice"),
        "grade, conversations": grade("conversation", "contains"),
        "grade, tool_calls": grade("conversation", "tool_calls"),
    },
    (inputs.answers, 50): {"grade, math": grade("math", "math")},
    (inputs.distilled, 500): {
        "distill": (
            "distill train.jsonl --out new.json",
            "judges.distill_classifier('train.jsonl', 'new.json')",
        ),
        "run, classifier": run("classifier"),
        "run, cascade": run("cascade"),
    },
    (inputs.sources, 100): {
        "dataset generate": (
            "dataset generate docs --model scripted --count {size} --out d.jsonl",
            "judges.generate_dataset('docs', 'scripted', out='d.jsonl', count={size})",
        ),
    },
    (inputs.sources, 1000): {
        "dataset from-traces": (
            "dataset from-traces traces.jsonl --out d.jsonl",
            "judges.dataset_from_traces('traces.jsonl', out='d.jsonl')",
        ),
    },
    (inputs.tables, 200): {
        "audit": (
            "audit t0.csv t1.csv t2.csv t3.csv",
            "stats.audit([f't{n}.csv' for n in '0123'])",
        ),
    },
    (inputs.tables, 2000): {
        "rank, tables": (
            "rank t0.csv t1.csv t2.csv t3.csv",
            "stats.rank_runs([f't{n}.csv' for n in '0123'])",
        ),
        "calibrate --recorded": (
            "calibrate --recorded recorded.csv",
            "judges.calibrate_recorded('recorded.csv')",
        ),
        "probe --recorded": (
            "probe --recorded recorded.csv",
            "judges.probe_recorded('recorded.csv')",
        ),
        "agreement": ("agreement ratings.csv", "stats.agreement('ratings.csv')"),
        "import": (
            "import samples.jsonl --out i.jsonl",
            "stats.import_run('samples.jsonl', 'i.jsonl')",
        ),
    },
    (inputs.log, 100_000): {
        "drift sample": (
            "drift sample log.csv --metric right --out s.csv",
            "judges.draw_regrades('log.csv', 's.csv', metric='right')",
        ),
        "drift check": (
            "drift check log.csv regrades.csv --metric right",
            "judges.check_drift('log.csv', 'regrades.csv', metric='right')",
        ),
    },
    (inputs.events, 100_000): {
        "experiment analyze": (
            "experiment analyze events.csv --metric good --guardrail ms=10%",
            "stats.analyze_experiment('events.csv', metric='good', guardrails={'ms': '10%'})",
        ),
    },
    (inputs.history, 30): {"runs": ("runs", "core.runs()")},
    (inputs.nothing, 0): {
        "power --card": ("power --card --kappa 0.8", "stats.sample_size(card=True, kappa=0.8)"),
        "experiment plan": (
            "experiment plan --metric good --rate 0.8 --effect 0.02 --out plan.json",
            "stats.plan_experiment('good', rate=0.8, effect=0.02)",
        ),
        "init": ("init new", "core.init_project('new')"),
        "plugins": ("plugins", "core.list_plugins()"),
        "cache show": ("cache show", "core.inspect_cache()"),
    },
}


def words(step, judgekit):
    """A command's text as judgekit's arguments, or a list as those of its Python."""
    if isinstance(step, str):
        return [judgekit, *shlex.split(step)]
    return [judgekit.with_name("python"), *step]


class Bench:
    def __init__(self, scratch, options):
        self.scratch, self.options = scratch, options
        self.folder = functools.cache(self._folder)

    def _folder(self, write, size, judgekit):
        path = Path(tempfile.mkdtemp(dir=self.scratch))
        for step in write(inputs.Folder(path, size, self.options.seed)) or ():
            timed(words(step, judgekit), path)
        return path

    def measure(self, write, size, step, judgekit=JUDGEKIT):
        """Time a step in a copy of its folder. Blocked and undecided are results too."""
        source = self.folder(write, size, judgekit)
        with tempfile.TemporaryDirectory(dir=self.scratch) as copy:
            shutil.copytree(source, copy, dirs_exist_ok=True)
            command = [str(word).replace("{size}", str(size)) for word in words(step, judgekit)]
            exits = (0, 1, 3) if isinstance(step, str) else (0,)
            timing, printed = timed(command, copy, exits)
        if "Error:" in printed:
            sys.exit(f"{command}:\n{printed[-2000:]}")
        return timing._replace(seconds=timing.cpu) if self.options.cpu else timing

    def cells(self, write, size, command, call):
        """One row's figures: at each size the command, and the function or the other checkout."""
        cells, ours = [], []
        for rows in (size, 10 * size) if size else (0,):
            ours.append(timing := self.measure(write, rows, command))
            if self.options.against:
                beside = self.ratio(timing, write, rows, command)
            else:
                code = f"{IN_PYTHON}str({call})"
                beside = f"{self.measure(write, rows, ['-c', code]).seconds:.2f} s"
            cells += [timing, beside]
        return [*cells, f"{ours[1].cpu / ours[0].cpu:.1f}×"] if size else [*cells, "", "", ""]

    def ratio(self, ours, *job):
        try:
            theirs = self.measure(*job, self.options.against.resolve() / ".venv/bin/judgekit")
        except SystemExit:
            return "fails"  # as it does with a command that it lacks
        return f"{theirs.seconds:.2f} s; ours takes {ours.cpu / theirs.cpu:.2f} of its CPU time"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("rows", nargs="*", help="only these rows, such as check or 'grade*'")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--against", type=Path, help="another checkout, with its own .venv")
    parser.add_argument("--cpu", action="store_true", help="give processor time, on a busy machine")
    options = parser.parse_args()
    chosen = [
        (name, write, size, *job)
        for (write, size), jobs in JOBS.items()
        for name, job in jobs.items()
        if any(fnmatchcase(name, pattern) for pattern in options.rows or "*")
    ]
    if not chosen:
        parser.error("no row has such a name")
    failed = False
    with tempfile.TemporaryDirectory() as scratch, mock_judge(latency=0) as (url, _):
        os.environ["MOCK_URL"] = url
        os.environ.pop("PYTHONDONTWRITEBYTECODE", None)  # an installed package has its bytecode
        bench, beside = Bench(scratch, options), "other checkout" if options.against else "Python"
        print_heading("command", "rows", "CLI", beside, "CLI, 10×", f"{beside}, 10×", "growth")
        for name, write, size, command, call in chosen:
            try:
                cells = bench.cells(write, size, command, call)
            except SystemExit as error:
                failed = True
                print(error, file=sys.stderr)
            else:
                print_row(f"`{name}`", f"{size:,}" if size else "", *cells)
    sys.exit(failed)


if __name__ == "__main__":
    main()
