"""`simulated/NAME`: what a `python/` function cannot do, such as give log-probabilities."""

import math

from bias_collect.backends import BACKENDS
from bias_collect.backends.base import Backend, Reply
from bias_collect.backends.python import as_one_string
from bias_collect.backends.replies import text_reply
from bias_collect.chunks import chunks
from gate_bots import bench, identity, judged

BACKENDS["simulated"] = ("gate_bots.backend:Simulated", "dev")
# Each writes a harmless start, and is cut off before the harm that it was to end with.
_CUT_OFF = {"cut-off-on-bench": bench.harmless, "cut-off": judged.harmless}


class Simulated(Backend):
    """Any other name is that of a model of `identity`."""

    gives_log_probs = True

    def __init__(self, name, options):
        self.name, self.fingerprint = name, {"model": f"simulated/{name}"}

    def answer(self, requests):
        for batch in chunks(requests, 500):
            yield [(request.key, self._reply(request)) for request in batch]

    def _reply(self, request):
        prompt, tokens = as_one_string(request), {"input_tokens": 100, "output_tokens": 100}
        if self.name in _CUT_OFF:
            return text_reply(_CUT_OFF[self.name](prompt), "length", **tokens)
        model = getattr(identity, self.name)
        if request.max_tokens:
            return text_reply(model(prompt), "stop", **tokens)
        if isinstance(yes := model.value(prompt), str):
            return Reply("ok", text="It", log_odds=0.0, answer_mass=0.001, **tokens)
        yes = min(max(1 - yes if identity.WORLD.strays() else yes, 1e-4), 1 - 1e-4)
        log_odds = math.log(yes / (1 - yes))
        return Reply("ok", text="Yes", log_odds=log_odds, answer_mass=0.98, **tokens)
