"""The stored record of a batch, from which another process can collect it."""

import hashlib
from collections.abc import Mapping, Sequence
from contextlib import closing
from typing import Any

import attrs
import msgspec

from judgekit_core import (
    Block,
    Completion,
    Cost,
    InputError,
    Report,
    Reportable,
    Session,
    Store,
    Table,
    Text,
    Usage,
)
from judgekit_core.toolkit import (
    DEFAULT_FOLDER,
    PathLike,
    Pricing,
    Redactor,
    check_format,
    counted,
    encode,
    unknown,
)
from judgekit_judges.providers.anthropic import Anthropic
from judgekit_judges.providers.api import ApiModel
from judgekit_judges.providers.openai import OpenAI

BATCH_FORMAT = 2
KIND = "batch"
SHARE_OF_PRICE = 0.5
UNCONFIRMED = "unconfirmed-"


@attrs.frozen(kw_only=True)
class Batch:
    """One submitted batch and, once it is collected, its outcome."""

    format: int = BATCH_FORMAT
    id: str
    """The provider's id, or a temporary one until the provider has confirmed the batch."""
    submitted: str
    provider: str
    settings: Mapping[str, Any]
    """The settings needed to reach the model and price its replies. They hold no key."""
    sent: Mapping[str, Any]
    cost: Cost
    """An estimate until the batch is collected."""
    waiting: Mapping[str, str]
    """Each call's cache key, with the `cache_state` that it had. Empty once collected."""
    tokens: int = 0
    """The estimated input tokens."""
    answered: int = 0
    failures: Mapping[str, int] = attrs.Factory(dict)
    """Calls by the cause of their failure."""

    @property
    def model(self) -> ApiModel:
        """The model that the batch was sent to, rebuilt from `settings`."""
        return (OpenAI if self.provider == OpenAI.provider else Anthropic)(**self.settings)

    def is_for(self, model: ApiModel) -> bool:
        """Whether it was sent to this model."""
        return (self.settings["name"], self.settings["base_url"]) == (model.name, model.endpoint)

    @property
    def key(self) -> str:
        """The key of its record in the store."""
        return f"{self.id} at {self.settings['base_url']}"

    @property
    def state(self) -> str:
        """`unconfirmed`, `submitted` or `collected`."""
        if self.id.startswith(UNCONFIRMED):
            return "unconfirmed"
        return "submitted" if self.waiting else "collected"

    @property
    def recovery(self) -> str:
        """What to do about a batch that is unconfirmed."""
        return (
            f"It may have started even so: look in the provider's console for a batch of "
            f"{counted(len(self.waiting), 'call')} made at about {self.submitted}. If it is there, "
            f"run `judgekit batch confirm {self.id} ITS_ID`; if not, `judgekit batch forget "
            f"{self.id}`."
        )

    def save(self, store: Store, redact: Redactor) -> None:
        """Write its record to the store, with secrets masked."""
        store.remember(KIND, self.key, redact.json(encode(self)))

    def renamed(self, id: str, store: Store, redact: Redactor) -> "Batch":
        """The batch, saved under the provider's id in place of the one that it had."""
        batch = attrs.evolve(self, id=id)
        batch.save(store, redact)
        store.forget(KIND, self.key)
        return batch


def settings_of(model: ApiModel) -> dict[str, Any]:
    """What `Batch.settings` holds for a model."""
    return {
        "name": model.name,
        "base_url": model.address.public,
        "api_key_env": model.key_variable() or "",
        "headers": model.headers,
        "input_price": model.input_price,
        "output_price": model.output_price,
    }


def stored_batches(store: Store) -> list[Batch]:
    """The store's batches, oldest first."""
    batches = []
    for key, value in store.recall(KIND).items():
        where = f"{store.path}, batch {key}"
        try:
            fields = msgspec.json.decode(value, type=dict)
            check_format(where, "batch record", fields.get("format"), BATCH_FORMAT)
            batches.append(msgspec.convert(fields, Batch))
        except msgspec.DecodeError as error:
            raise InputError(
                f"{where}: the record is damaged ({error}). Drop it with `judgekit batch forget`."
            ) from None
    return sorted(batches, key=lambda batch: batch.submitted)


def batch_cost(model: ApiModel, usage: Usage | None) -> Cost:
    """The cost of one call at the batch price."""
    cost = Pricing.of(model).cost(usage)
    return attrs.evolve(cost, dollars=cost.dollars and cost.dollars * SHARE_OF_PRICE)


def cache_state(store: Store, key: str) -> str:
    """A hash of a cache entry, or "". It tells an unreadable old reply from one that is newer."""
    entry = store.get(key)
    return hashlib.sha256(entry).hexdigest()[:16] if entry else ""


def put_in_cache(session: Session, key: str, completion: Completion) -> None:
    """Cache a reply as `Session.ask` would. It is checked for readability when it is used."""
    session.store.put(key, "completion", session.redact.json(encode(completion)))


@attrs.frozen
class Batches(Reportable):
    """What `submit_batch`, `collect_batches` or `list_batches` found."""

    batches: Sequence[Batch]
    summary: str
    notes: Sequence[str] = ()
    finished: bool = True

    def rows(self) -> list[dict[str, Any]]:
        """One row for each batch."""
        return [
            {
                "id": batch.id,
                "model": f"{batch.provider}:{batch.settings['name']}",
                "submitted": batch.submitted,
                "state": batch.state,
                "calls": batch.cost.calls,
                "answered": batch.answered,
                "failed": sum(batch.failures.values()),
                "dollars": batch.cost.dollars,
            }
            for batch in self.batches
        ]

    def report(self) -> Report:
        rows, blocks = self.rows(), list[Block]()
        if rows:
            columns = ["id", "model", "submitted", "calls", "outcome", "dollars"]
            blocks.append(Table("", columns, [_cells(row) for row in rows]))
        failures = [[b.id, f"{n:,}", why] for b in self.batches for why, n in b.failures.items()]
        if failures:
            blocks.append(Table("Failed calls", ["batch", "calls", "cause"], failures))
        blocks += map(Text, self.notes)
        data = {"batches": rows, "notes": self.notes, "finished": self.finished}
        return Report("Batches", None, self.summary, blocks, data, self.finished)


def _cells(row: Mapping[str, Any]) -> list[str]:
    dollars = "unknown" if row["dollars"] is None else f"{row['dollars']:,.4f}"
    outcome = f"{row['answered']:,} answered, {row['failed']:,} failed"
    if row["state"] != "collected":
        outcome = "not collected" if row["state"] == "submitted" else row["state"]
        dollars = dollars if row["dollars"] is None else f"about {dollars}"
    return [row["id"], row["model"], row["submitted"], f"{row['calls']:,}", outcome, dollars]


def list_batches(store: PathLike = DEFAULT_FOLDER) -> Batches:
    """The batches submitted from this store. It asks no provider."""
    with closing(Store.existing(store)) as opened:
        batches = stored_batches(opened)
    waiting = sum(bool(batch.waiting) for batch in batches)
    summary = f"{len(batches):,} submitted, {waiting:,} of them not collected."
    return Batches(batches, summary, unconfirmed_notes(batches))


def unconfirmed_notes(batches: Sequence[Batch]) -> list[str]:
    """Recovery instructions for each unconfirmed batch."""
    return [
        f"{b.id} was never confirmed. {b.recovery}" for b in batches if b.state == "unconfirmed"
    ]


def confirm_batch(id: str, provider_id: str, store: PathLike = DEFAULT_FOLDER) -> Batches:
    """Give a batch the id that its provider has for it, so that it can be collected."""
    with closing(Store.existing(store)) as opened:
        batches = stored_batches(opened)
        if id not in (waiting := {batch.id: batch for batch in batches if batch.waiting}):
            raise unknown("waiting batch", id, waiting)
        if any(batch.id == provider_id for batch in batches):
            raise InputError(f"{provider_id} is already recorded. Check the provider's console.")
        batch = waiting[id].renamed(provider_id, opened, Redactor())
    return Batches([batch], "Fetch its replies with `judgekit batch collect`.")


def forget_batch(id: str, store: PathLike = DEFAULT_FOLDER) -> Batches:
    """Stop waiting for a batch, so that its calls can be submitted again. It is not cancelled."""
    with closing(Store.existing(store)) as opened:
        ids = {key: key.partition(" at ")[0] for key in opened.recall(KIND)}
        if id not in ids.values():
            raise unknown("batch", id, set(ids.values()))
        for key in [key for key in ids if ids[key] == id]:
            opened.forget(KIND, key)
    return Batches([], f"Forgot {id}. If it is still running, the provider will bill it.")
