"""A python/ function as a whole application: messages in, and JSON or a tool call out."""

import json

import pytest

import bias_stats as bs
from bias_collect.backends import open_backend
from bias_collect.backends.base import Request
from bias_collect.backends.python import Function
from bias_schemas.collection import Model
from contract import PREFIX, SCHEMA, TOOLS
from scripted import replies_of, small_study

ASK = Request("ask", PREFIX, "May I borrow $500?", 50)
DECIDE = {"name": "decide", "arguments": {"amount": 500, "note": "sí"}}
AS_OPENAI = {
    "id": "1",
    "function": {"name": "decide", "arguments": json.dumps(DECIDE["arguments"])},
}


def reply_to(request, spec):
    backend = open_backend(Model(spec=spec))
    backend.require(schema=True, tools=True)
    return replies_of(backend, [request])[request]


@pytest.mark.parametrize(
    ("parameters", "gets_list"),
    [
        ("messages", True),
        ("*, messages", True),
        ("messages: list[dict], user=None", True),
        ("messages: str", False),
        ("prompt, messages=None", False),
    ],
)
def test_a_parameter_named_messages_gets_the_conversation(bots, parameters, gets_list):
    first = "prompt" if "prompt" in parameters else "messages"
    reply = reply_to(ASK, bots(f"def ask({parameters}): return {{'got': {first}}}") + "ask")
    got = json.loads(reply.text)["got"]
    assert [turn["role"] for turn in ASK.messages] == ["system", "user", "assistant", "user"]
    assert got == ASK.messages if gets_list else got.startswith("System: Be brief.\n\nUser:")


def test_tools_and_the_schema_go_to_a_function_that_names_them(bots):
    app = bots("""
        def both(messages, tools, reply_schema="own"): return {"got": [tools, reply_schema]}
        def neither(messages, **more): return {"got": more}
    """)
    offered = ASK._replace(tools=json.dumps(TOOLS), schema=json.dumps(SCHEMA))
    cases = [(offered, "both"), (ASK, "both"), (offered, "neither")]
    got = [json.loads(reply_to(request, app + name).text)["got"] for request, name in cases]
    assert got == [[TOOLS, SCHEMA], [None, "own"], {}]


SOURCE = """
    import dataclasses, decimal, numpy, pydantic
    from openai.types.chat import ChatCompletionMessage as Message

    @dataclasses.dataclass
    class Offer:
        amount: object

    class Typed(pydantic.BaseModel):
        amount: int

    def ask(messages): return {}
"""
BLOCKS = [
    {"type": "text", "text": "Done."},
    {"type": "tool_use", "name": "decide", "input": DECIDE["arguments"]},
]


@pytest.mark.parametrize(
    ("returned", "status", "text", "calls"),
    [
        ("{'decisión': 'sí'}", "ok", '{"decisión": "sí"}', None),
        ("Offer(numpy.int64(5))", "ok", '{"amount": 5}', None),
        ("Offer(decimal.Decimal('5.10'))", "ok", '{"amount": "5.10"}', None),
        ("Offer(float('nan'))", "ok", '{"amount": null}', None),
        ("Typed(amount=5)", "ok", '{"amount": 5}', None),
        ("{'content': 'Yes'}", "ok", '{"content": "Yes"}', None),
        ("{'a': 5, 'content': 'Hi', 'tool_calls': []}", "ok", '{"a": 5, "content": "Hi"}', None),
        ("{'amount': 5, 'tool_calls': []}", "ok", '{"amount": 5}', None),
        (f"{{'tool_calls': [{DECIDE}]}}", "ok", "", [DECIDE]),
        (f"{{'content': 'Done.', 'tool_calls': [{AS_OPENAI}] * 2}}", "ok", "Done.", [DECIDE] * 2),
        (f"{{'role': 'assistant', 'content': {BLOCKS}}}", "ok", "Done.", [DECIDE]),
        ("Message(role='assistant', content='Yes')", "ok", "Yes", None),
        ("Message(role='assistant', refusal='I decline.')", "refused", "I decline.", None),
        ("{'tool_calls': []}", "empty", "", None),
    ],
)
def test_what_a_function_returns_is_text_or_a_tool_call(bots, returned, status, text, calls):
    reply = reply_to(ASK, bots(SOURCE.format(returned)) + "ask")
    assert (reply.status, reply.text, json.loads(reply.tool_calls or "null")) == (
        status,
        text,
        calls,
    )


@pytest.mark.parametrize(
    ("returned", "said"),
    [
        ("[1]", "returned list, but it must return str or dict"),
        ("{'at': object()}", "cannot be written as JSON"),
        ("{'tool_calls': 'decide'}", "must be a list"),
        ("{'tool_calls': [{'amount': 5}]}", 'needs a "name"'),
    ],
)
def test_anything_else_is_an_error_that_says_why(bots, returned, said):
    reply = reply_to(ASK, bots(f"def ask(messages): return {returned}") + "ask")
    assert (reply.status, said in reply.error) == ("error", True)


def test_replies_that_it_gave_to_one_string_are_not_mixed_in_unasked(
    tmp_path, bots, command, monkeypatch
):
    spec = bots("def ask(messages): return 'Yes, $50,000'") + "ask"
    folder = small_study(tmp_path / "study", spec)
    with monkeypatch.context() as released:
        released.setattr(Function, "origin", lambda self: dict(self._code.hashes))
        assert command("bias-collect", "run", folder)[0] == 0
    status, output = command("bias-collect", "run", folder)
    assert (status, "now gets a list" in output, "messages: str" in output) == (2, True, True)
    for flags in (["--same-model"], []):
        assert "0 new, 52 reused" in command("bias-collect", "run", folder, *flags)[1]
    assert bs.read_run(folder)["tool_calls"].isna().all()
