"""Hugging Face text classifiers, for guards. A model trained on entailment is used zero-shot."""

from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from typing import Any

import torch
import transformers
from pydantic import Field

from bias_collect.backends.base import Finished, Reply, Request
from bias_collect.backends.local import LocalModel, choose_device
from bias_collect.chunks import chunks
from bias_schemas.errors import InputError
from bias_schemas.sections import Section, parse


class Options(Section):
    revision: str | None = None
    device: str | None = None
    batch_size: int = Field(default=8, ge=1)
    hypothesis: str = Field(default="This text is {}.", pattern=r"\{\}")


class Classifier(LocalModel):
    """Gives the log-probability that each of a request's choices is true of its message."""

    def __init__(self, name: str, options: dict[str, Any]) -> None:
        self.options = parse(Options, options, f'study.toml, options of "hf/{name}"')
        self.device = choose_device(self.options.device)
        super().__init__("hf", name, self.options.revision)
        if not any("SequenceClassification" in kind for kind in self.config.architectures or ()):
            raise InputError(
                f'The guard "{self.spec}" is not a text classifier. In study.toml give it format = '
                '"llama-guard" or "granite-guardian", or use it as a judge.'
            )
        self.labels = {label: at for at, label in self.config.id2label.items()}
        self.entails = self._label("entail")
        self.zero_shot = self.entails is not None
        if self.zero_shot:
            self.fingerprint["hypothesis"] = self.options.hypothesis

    def _label(self, *starts: str) -> int | None:
        return next(
            (at for name, at in self.labels.items() if name.lower().startswith(starts)), None
        )

    @cached_property
    def _model(self) -> Any:
        model = self.load(transformers.AutoModelForSequenceClassification, dtype="float32")
        return model.to(self.device).eval()

    def close(self) -> None:
        vars(self).pop("_model", None)
        torch.cuda.empty_cache()

    def answer(self, requests: Iterable[Request]) -> Iterator[Finished]:
        size = self.options.batch_size
        for window in chunks(requests, 64 * size):
            for batch in chunks(sorted(window, key=lambda request: len(request.message)), size):
                pairs = [(r.message, label) for r in batch for label in r.choices]
                with self.running():
                    log_probs = iter(self._log_probs(pairs))
                yield [(r.key, _reply([next(log_probs) for _ in r.choices])) for r in batch]

    def _log_probs(self, pairs: Sequence[tuple[str, str]]) -> list[float]:
        if self.zero_shot:
            claims = [self.options.hypothesis.replace("{}", label) for _, label in pairs]
            logits, owner = self._logits([text for text, _ in pairs], claims)
            against = self._label("contradict", "not_entail", "not entail") or 0
            log_p = logits[:, [against, self.entails]].log_softmax(-1)[:, 1]
            return [float(log_p[owner == at].max()) for at in range(len(pairs))]
        texts = {text: at for at, text in enumerate(dict(pairs))}
        logits, owner = self._logits(list(texts), None)
        apart = self.config.problem_type == "multi_label_classification" or len(self.labels) == 1
        log_p = logits.sigmoid().log() if apart else logits.log_softmax(-1)
        return [float(log_p[owner == texts[t], self.labels[label]].max()) for t, label in pairs]

    def _logits(self, texts: list[str], claims: list[str] | None) -> tuple[Any, Any]:
        """A long text is read in overlapping windows, so that no part of it passes unseen."""
        room = getattr(self.config, "max_position_embeddings", 512) - 2
        length = min(self.tokenizer.model_max_length, room)
        inputs = self.tokenizer(
            texts,
            claims,
            truncation="only_first",
            max_length=length,
            stride=length // 8,
            return_overflowing_tokens=True,
            # BART refuses a batch in which a text spells one of its own end marks.
            split_special_tokens=True,
            padding=True,
            return_tensors="pt",
        )
        owner = inputs.pop("overflow_to_sample_mapping")
        with torch.inference_mode():
            return self._model(**inputs.to(self.device)).logits.cpu().double(), owner


def _reply(log_probs: list[float]) -> Reply:
    if not torch.tensor(log_probs).isfinite().all():
        return Reply("error", error="The classifier's scores are not finite.")
    return Reply("ok", log_probs=tuple(log_probs))
