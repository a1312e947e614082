"""Features from a pretrained NLI or embedding model. Needs the `pretrained` extra."""

import hashlib
import threading
from typing import Any

from judgekit_core import Example, InputError
from judgekit_core.toolkit import as_text, describe
from judgekit_judges.distill.features import Features

MAX_TOKENS = 512
MAX_REFERENCES = 8
"""How many of an item's expected answers, and of its passages, the model reads."""


class Pretrained:
    """A Hugging Face model, by name or from a folder. One with an `entailment` label is used for
    natural language inference (NLI), and any other for embeddings."""

    def __init__(self, name: str) -> None:
        try:
            import torch
            import transformers
        except ImportError:
            raise InputError(
                "a pretrained model needs torch and transformers. From a clone of judgekit, run "
                "`pip install '.[pretrained]'`."
            ) from None
        transformers.logging.disable_progress_bar()
        try:
            config = transformers.AutoConfig.from_pretrained(name)
            self._labels = [str(config.id2label[n]).lower() for n in range(config.num_labels)]
            kind: Any = transformers.AutoModel
            if "entailment" in self._labels:
                kind = transformers.AutoModelForSequenceClassification
            self._tokenizer: Any = transformers.AutoTokenizer.from_pretrained(name)
            self._model = kind.from_pretrained(name, dtype=torch.float32).eval()
        except (OSError, ValueError) as error:
            raise InputError(
                f"{name}: cannot load the model ({describe(error).splitlines()[0]}). Give its "
                "name on Hugging Face, or the folder that it was saved in."
            ) from None
        self._torch = torch
        self._lock = threading.Lock()  # a fast tokenizer serves one thread at a time

    def features(self, output: str, example: Example) -> Features:
        """How well the item's context and expected answers support the output."""
        question = as_text(example.get("input", ""))
        pairs = {
            "context": [(passage.text, output) for passage in example.passages],
            "expected": [
                (f"{question} {output}", f"{question} {as_text(answer)}")
                for answer in example.accepted
            ],
        }
        if not any(pairs.values()):
            pairs = {"input": [(question, output)]}
        found: Features = {}
        for source, texts in pairs.items():
            measures = [self._compare(*pair) for pair in texts[:MAX_REFERENCES]]
            best = max(measures, key=lambda each: each["support"], default={})
            found |= {f"pretrained.{source}.{name}": value for name, value in best.items()}
        return found

    def checksum(self) -> str:
        """A hash of the weights, since a name or a folder may come to hold others."""
        found = hashlib.sha256()
        for name, weights in sorted(self._model.state_dict().items()):
            # An embedding model's unused pooler may be initialised at random.
            if not name.startswith("pooler.") or "entailment" in self._labels:
                found.update(weights.numpy().tobytes())
        return found.hexdigest()[:16]

    def _compare(self, premise: str, claim: str) -> Features:
        limits = {"truncation": True, "max_length": MAX_TOKENS, "return_tensors": "pt"}
        with self._lock, self._torch.inference_mode():
            if "entailment" not in self._labels:
                a, b = (
                    self._model(**self._tokenizer(text, **limits)).last_hidden_state.mean(1)
                    for text in (premise, claim)
                )
                return {"support": float(self._torch.cosine_similarity(a, b))}
            logits = self._model(**self._tokenizer(premise, claim, **limits)).logits[0].double()
            chances = dict(zip(self._labels, logits.softmax(0), strict=True))
            return {
                "support": float(chances["entailment"].logit(1e-6)),
                **{label: float(chance) for label, chance in chances.items()},
            }
