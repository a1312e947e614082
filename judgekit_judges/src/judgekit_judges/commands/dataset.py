"""`dataset`: draft a golden set from documents or traces, and review it."""

from typing import TYPE_CHECKING, Any

import click

from judgekit_core.toolkit import options
from judgekit_judges.commands.review import review

if TYPE_CHECKING:
    from judgekit_core import Registry, Reportable

_draft_options = options.options(
    click.option("--out", default="draft.jsonl", show_default=True, metavar="FILE"),
    click.option("--force", is_flag=True, help="Replace the file if it exists with other content."),
)


@click.group()
def dataset() -> None:
    """Draft a golden set from documents or traces, and review it."""


dataset.add_command(review)


@dataset.command()
@click.argument("docs")
@click.option("--model", required=True, metavar="PROVIDER:NAME", help="The model that writes.")
@options.settings_option
@click.option("--count", default=50, show_default=True, help="How many cases to ask for.")
@click.option(
    "--kind", "kinds", multiple=True, metavar="NAME",
    help="Only direct, reworded, two_passages or unanswerable cases; repeat it for more.",
)  # fmt: skip
@click.option("--vary", is_flag=True, help="DOCS is a dataset: reword its questions.")
@click.option("--seed", type=int, help="Chooses the passages.")
@click.option("--config", metavar="FILE", help="The config whose store and budget to use.")
@_draft_options
@options.dry_run_option
@options.session_options
@options.reporting
@click.pass_obj
def generate(
    registry: "Registry", /, docs: str, model: str, settings: dict[str, Any], **others: Any
) -> "Reportable":
    """Draft test cases from documents with a model.

    DOCS is a Markdown, text, HTML or PDF file, or a folder of them. --set gives the model a
    setting, such as base_url. No gate accepts the cases until a person has reviewed them.
    """
    from judgekit_judges.datasets.generate import generate_dataset

    return generate_dataset(docs, {"use": model, **settings}, registry=registry, **others)


@dataset.command("from-traces")
@click.argument("file")
@click.option("--by", metavar="FIELD", help="The attribute to slice and sample by.")
@click.option("--sample", type=int, metavar="N", help="Keep N, spread evenly over the slices.")
@click.option("--seed", default=0, help="Chooses the sample.")
@click.option("--expect-calls", is_flag=True, help="Expect the tool calls that were recorded.")
@_draft_options
@options.reporting
def from_traces(file: str, **settings: Any) -> "Reportable":
    """Turn production traces into items, one for each conversation.

    FILE is OpenTelemetry JSON, with GenAI or OpenInference attributes, or a Langfuse export.
    """
    from judgekit_judges.datasets.from_traces import dataset_from_traces

    return dataset_from_traces(file, **settings)
