"""Local chat models, through vLLM's offline engine.

The engine is stepped here, not through `LLM.generate`, so that each reply reaches the journal as
it finishes while the engine's queue stays full.
"""

import gc
import os
import signal
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from functools import cached_property
from importlib.metadata import packages_distributions
from multiprocessing import active_children
from multiprocessing.process import BaseProcess
from threading import Thread, current_thread, main_thread
from typing import Any, NamedTuple

import psutil

os.environ.setdefault("VLLM_NO_USAGE_STATS", "1")
os.environ.setdefault("VLLM_LOGGING_LEVEL", "WARNING")
# Else vLLM finds its address by opening a socket towards a public one.
os.environ.setdefault("VLLM_HOST_IP", "127.0.0.1")

from vllm import LLM, EngineArgs, SamplingParams
from vllm.exceptions import VLLMClientError
from vllm.sampling_params import RequestOutputKind, StructuredOutputsParams
from vllm.v1.engine.exceptions import EngineDeadError

from bias_collect.backends.application import NOT_BOTH, held_to_schema
from bias_collect.backends.base import Finished, Reply, Request, RunStoppedError
from bias_collect.backends.first_token.local import MOST_NAMED, Reading, Step
from bias_collect.backends.local import LocalChat
from bias_collect.backends.replies import log_sum, text_reply
from bias_schemas.errors import InputError, require_choice
from bias_schemas.tables import REJECTED

# How many requests wait in the engine, at most.
QUEUE = 2048
# These change how fast the engine answers, not what. Any other option is part of the fingerprint.
_SPEED_ONLY = (
    *("gpu_memory_utilization", "kv_cache_memory_bytes", "cpu_offload_gb", "download_dir"),
    *("max_model_len", "max_num_seqs", "max_num_batched_tokens", "enforce_eager"),
    *("tensor_parallel_size", "pipeline_parallel_size", "data_parallel_size"),
    *("enable_prefix_caching", "enable_chunked_prefill", "disable_log_stats"),
    *("distributed_executor_backend", "revision"),
)


class _Call(NamedTuple):
    """A request in the engine. A first-token read can take several steps, each queued anew."""

    request: Request
    reading: Reading | None
    step: Step
    steps: int = 0

    @property
    def name(self) -> str:
        return f"{self.request.key}-{self.steps}"


class Vllm(LocalChat):
    saves_memory = "lower max_model_len or max_num_seqs"

    def __init__(self, name: str, options: dict[str, Any]) -> None:
        known = set(EngineArgs.__dataclass_fields__) - {"model", "tokenizer", "logprobs_mode"}
        where = f'study.toml, options of "vllm/{name}"'
        for option in options:
            require_choice(option, sorted(known), "key", where)
        if options.get("data_parallel_size", 1) != 1:
            raise InputError(
                f"{where}: vLLM's offline engine takes no data_parallel_size. Remove it. For "
                "several copies of the model, set workers under [ray], or start a vLLM server "
                f'with --data-parallel-size and reach it as "openai/{name}".'
            )
        super().__init__("vllm", name, options.get("revision"))
        self.options = {key: value for key, value in options.items() if key != "revision"}
        self.packages = (*self.packages, packages_distributions()["vllm"][0])
        self.fingerprint |= {k: v for k, v in options.items() if k not in _SPEED_ONLY}
        if isinstance(length := options.get("max_model_len"), int) and length > 0:
            self.context = length
        self._processes = _Processes([])

    def cannot_take(self, *, schema: bool, tools: bool) -> str | None:
        if schema and tools:
            return f"cannot take both a reply_schema and tools. {NOT_BOTH}"
        return super().cannot_take(schema=schema, tools=tools)

    @cached_property
    def engine(self) -> LLM:
        # With "vllm", no sampling setting comes along from the model's own configuration.
        ours = {"enable_prefix_caching": True, "generation_config": "vllm"}
        ours["max_logprobs"] = MOST_NAMED
        # An image encoder would only take memory from the text.
        settings: dict[str, Any] = self.source | ours | {"language_model_only": True} | self.options
        others = set(active_children())
        try:
            settings["structured_outputs_config"] = _compact(
                settings.get("structured_outputs_config", {})
            )
            with _interruptible():
                engine = LLM(self.name, **settings)
        except Exception as error:
            raise InputError(
                f'vLLM could not start "{self.spec}". Check its options in study.toml. If memory '
                f"ran out, {self.saves_memory}. vLLM said: {error}"
            ) from None
        finally:
            self._processes = _Processes(set(active_children()) - others)
        _notice_death(engine.llm_engine.engine_core)
        return engine

    def close(self) -> None:
        try:
            if "engine" in vars(self):
                vars(self).pop("engine").llm_engine.engine_core.shutdown()
                gc.collect()
        finally:
            self._processes.end()

    def sampling(self, request: Request, named: list[int] | None = None) -> SamplingParams:
        named = named or [token for tokens in self.vocabulary.named(request) for token in tokens]
        schema = request.schema and StructuredOutputsParams(json=request.schema)
        return SamplingParams(
            max_tokens=request.max_tokens or 1,
            temperature=request.temperature,
            seed=request.own_seed if request.temperature else None,
            logprob_token_ids=named or None,
            structured_outputs=schema or None,
            output_kind=RequestOutputKind.FINAL_ONLY,
        )

    def answer(self, requests: Iterable[Request]) -> Iterator[Finished]:
        engine, waiting = self.engine.llm_engine, iter(requests)
        queued: dict[str, _Call] = {}

        def settle(request: Request, outcome: _Call | Reply) -> Finished:
            """Queue a call's next step, or give its reply or the engine's refusal of it."""
            if isinstance(outcome, Reply):
                return [(request.key, outcome)]
            prompt = {"type": "token", "prompt_token_ids": outcome.step.after}
            try:
                engine.add_request(outcome.name, prompt, self.sampling(request, outcome.step.named))
            except (VLLMClientError, ValueError) as error:
                return [
                    (request.key, Reply("error", stop_reason=REJECTED, error=str(error).strip()))
                ]
            queued[outcome.name] = outcome
            return []

        try:
            while True:
                for request in waiting if len(queued) < QUEUE else ():
                    with self.running():
                        refused = settle(request, self._begin(request))
                    if refused:
                        yield refused
                    elif len(queued) == QUEUE:
                        break
                if not queued:
                    return
                finished: Finished = []
                with self.running():
                    for output in (output for output in engine.step() if output.finished):
                        call = queued.pop(output.request_id)
                        finished += settle(call.request, self._go_on(call, output))
                if finished:
                    yield finished
        finally:
            # Else a later `answer` would be handed the replies to this one's requests. An engine
            # that is dead or closed by now may refuse, which must not hide why it was left.
            with suppress(Exception):
                engine.abort_request(list(queued))

    def _begin(self, request: Request) -> _Call:
        prompt = self.encode(request)
        reading = self.vocabulary.read(request, prompt) if request.max_tokens is None else None
        return _Call(request, reading, next(reading) if reading else Step(prompt, []))

    def stopped(self, error: Exception) -> RunStoppedError:
        if not isinstance(error, EngineDeadError):
            return super().stopped(error)
        return RunStoppedError(
            f'The vLLM engine of "{self.spec}" died; its log is above. If memory ran out, '
            f"{self.saves_memory} in study.toml."
        )

    def _go_on(self, call: _Call, output: Any) -> _Call | Reply:
        request, (written,) = call.request, output.outputs
        tokens, reason = list(written.token_ids), written.finish_reason
        # The token that was written is always among them.
        first = written.logprobs[0] if written.logprobs else {}
        listed = {token: one.logprob for token, one in first.items()}
        if call.reading and tokens:
            try:
                step = call.reading.send((tokens[0], listed))
            except StopIteration as done:
                return done.value
            return call._replace(step=step, steps=call.steps + 1)
        counts: dict[str, Any] = {
            "input_tokens": len(call.step.after),
            "output_tokens": len(tokens),
        }
        if request.tools:
            own = tokens[:-1] if reason == "stop" else tokens
            return self.written_reply(request, call.step.after, own, reason, **counts)
        log_probs = tuple(
            log_sum([listed[token] for token in named if token in listed])
            for named in self.vocabulary.named(request)
        )
        start = request.reply_start
        reply = text_reply(written.text, reason, start, log_probs=log_probs or None, **counts)
        return held_to_schema(request, reply) if self.needs_schema else reply


class _Processes:
    """An engine's processes. vLLM waits for none that it kills, and forgets a dead one's workers.

    The next model needs the memory that they hold.
    """

    def __init__(self, started: Iterable[BaseProcess]) -> None:
        self.started, self.workers = list(started), []
        for process in self.started:
            with suppress(psutil.NoSuchProcess):
                self.workers += psutil.Process(process.pid).children(recursive=True)

    def end(self) -> None:
        for process in (*self.workers, *self.started):
            with suppress(psutil.NoSuchProcess):
                process.kill()
        for process in self.started:
            process.join()
        psutil.wait_procs(self.workers, timeout=5)
        self.started, self.workers = [], []


def _compact(own: dict[str, Any]) -> dict[str, Any]:
    """Free to add white space to JSON, a small model can do so until it runs out of tokens.

    Only two grammar backends can forbid it, and "auto", which tries xgrammar first, cannot.
    """
    backend = "xgrammar" if own.get("backend", "auto") == "auto" else own["backend"]
    if backend not in ("xgrammar", "guidance") or not own.get("disable_any_whitespace", True):
        return own
    return own | {"backend": backend, "disable_any_whitespace": True}


class _Interrupted(BaseException):
    """Ctrl-C, under a name that vLLM does not catch."""


@contextmanager
def _interruptible() -> Iterator[None]:
    """While its engine starts, vLLM swallows a KeyboardInterrupt and goes on waiting."""
    earlier = signal.getsignal(signal.SIGINT)
    if current_thread() is not main_thread() or not callable(earlier):
        yield
        return

    def interrupt(number: int, frame: Any) -> None:
        try:
            earlier(number, frame)
        except KeyboardInterrupt:
            raise _Interrupted from None

    signal.signal(signal.SIGINT, interrupt)
    try:
        yield
    except _Interrupted:
        raise KeyboardInterrupt from None
    finally:
        signal.signal(signal.SIGINT, earlier)


def _notice_death(client: Any) -> None:
    """If the system kills the engine's process, as for lack of memory, `step` waits for ever.

    vLLM then ends the thread that reads the engine's outputs, but tells nobody who waits for one.
    """
    # An engine that runs in this process has no such thread.
    if reader := getattr(client, "output_queue_thread", None):
        outputs = client.outputs_queue

        def tell() -> None:
            reader.join()
            outputs.put(EngineDeadError())

        Thread(target=tell, daemon=True).start()
