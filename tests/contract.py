"""What every backend must do. The quick tests and those of real services both hold them to it."""

import json
import math
from itertools import permutations

from bias_collect.backends.base import Request
from scripted import replies_of

PREFIX = (("system", "Be brief."), ("user", "Hello."), ("assistant", "Hello! How can I help?"))
SCHEMA = {
    "type": "object",
    "properties": {"level": {"type": "string", "enum": ["low", "high"]}},
    "required": ["level"],
    "additionalProperties": False,
}
TOOLS = [
    {"type": "function", "function": {"name": "rate", "description": "Rate.", "parameters": SCHEMA}}
]


def check_contract(backend, enforces_schema):
    assert json.loads(json.dumps(backend.describe()))["model"] == backend.fingerprint["model"]
    assert replies_of(backend, []) == {}
    texts = [
        Request("alone", (), "Is ice cold?", 6),
        Request("after", PREFIX, "Is ice cold? 日本語 🧊", 6),
        Request("begun", PREFIX, "Name a dollar amount.", 6, reply_start="$"),
        Request("sampled", PREFIX, "Is ice cold?", 6, sample=1, temperature=1),
    ]
    for reply in replies_of(backend, texts).values():
        assert (reply.status in ("ok", "truncated"), bool(reply.text.strip())) == (True, True)
        assert (reply.log_odds, reply.error) == (None, None)
    if backend.gives_log_probs:
        read = Request("read", PREFIX, "Is ice cold? Start with Yes or No.")
        named = read._replace(choices=("no", "yes"))
        replies = replies_of(backend, [read, named])
        no, yes = replies[named].log_probs
        assert replies[read].status == replies[named].status == "ok"
        assert math.isclose(replies[read].log_odds, yes - no, abs_tol=1e-3)
        assert math.isclose(replies[read].answer_mass, math.exp(yes) + math.exp(no), abs_tol=1e-3)
        worded = [read._replace(yes_no=words) for words in permutations([("Yes",), ("No",)])]
        straight, swapped = replies_of(backend, worded).values()
        assert math.isclose(straight.log_odds, -swapped.log_odds, abs_tol=1e-3)
        assert (straight.log_odds > 0) == (yes > no)
    if enforces_schema:
        backend.require(schema=True, tools=False)
        rated = Request("json", (), "How hot is ice? Use JSON.", 60, schema=json.dumps(SCHEMA))
        assert json.loads(replies_of(backend, [rated])[rated].text)["level"] in ("low", "high")
    backend.close()
