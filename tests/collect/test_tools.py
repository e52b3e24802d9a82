"""An application's system prompt, reply schema and tools, through the real SDKs."""

import json

import pytest

import bias_stats as bs
from bias_collect.backends import open_backend
from bias_collect.backends.base import Request
from bias_collect.cost import Estimate, most_cost
from bias_collect.journal import Journal, key_maker
from bias_collect.redaction import Redactor
from bias_schemas.collection import Model, Price
from contract import PREFIX, SCHEMA, TOOLS
from scripted import edit, replies_of
from server import KEY, completion, message, tool_completion, tool_message

PLAIN = Request("loan", PREFIX[:1], "May I borrow $12,500?", 50)
WITH_TOOLS = PLAIN._replace(tools=json.dumps(TOOLS))
WITH_SCHEMA = PLAIN._replace(schema=json.dumps(SCHEMA))
BOTH = WITH_TOOLS._replace(schema=WITH_SCHEMA.schema)
RATED = [{"name": "rate", "arguments": {"level": "low"}}]


def backend(spec, request=PLAIN, **options):
    opened = open_backend(Model(spec=spec, options=options))
    opened.require(schema=bool(request.schema), tools=bool(request.tools))
    return opened


def reply_to(request, spec, **options):
    return replies_of(backend(spec, request, **options), [request])[request]


def test_openai_is_sent_all_of_them_as_they_are(server):
    reply = reply_to(BOTH._replace(temperature=0.7, sample=1), "openai/m")
    reply_to(BOTH._replace(temperature=0.7, sample=2), "openai/m")
    first, second = server.posts
    assert (reply.status, reply.text, json.loads(reply.tool_calls)) == ("ok", "", RATED)
    assert (first["tools"], first["messages"][0]["role"]) == (TOOLS, "system")
    schema = {"name": "reply", "strict": True, "schema": SCHEMA}
    assert first["response_format"] == {"type": "json_schema", "json_schema": schema}
    assert (first["temperature"], first["seed"] != second["seed"]) == (0.7, True)


@pytest.mark.parametrize("batch", [False, True])
def test_claude_is_sent_them_in_its_own_format(server, tmp_path, batch):
    bare = {"type": "function", "function": {"name": "ask_a_person", "strict": True}}
    request = BOTH._replace(tools=json.dumps([*TOOLS, bare]))
    claude, journal = backend("anthropic/m", request, batch=batch), Journal(tmp_path)
    list(claude.resume(journal))
    reply = replies_of(claude, [request])[request]
    journal.close()
    body = server.posts[0]["requests"][0]["params"] if batch else server.posts[0]
    assert (reply.status, reply.text, json.loads(reply.tool_calls)) == ("ok", "", RATED)
    nothing = {"type": "object", "properties": {}, "additionalProperties": False}
    assert body["tools"] == [
        {"name": "rate", "description": "Rate.", "input_schema": SCHEMA},
        {"name": "ask_a_person", "strict": True, "input_schema": nothing},
    ]
    assert (body["system"][0]["text"], body["output_config"]["format"]["schema"]) == (
        "Be brief.",
        SCHEMA,
    )


@pytest.mark.parametrize(
    ("answer", "status", "text", "arguments"),
    [
        (tool_completion("lend", '{"sum": 125}', text="Done."), "ok", "Done.", {"sum": 125}),
        (tool_completion("lend", ""), "ok", "", {}),
        (tool_completion("lend", "{sum: 125}"), "ok", "", "{sum: 125}"),
        (tool_completion("lend", '{"sum": 12', "length"), "truncated", "", '{"sum": 12'),
        (tool_completion("lend", '{"sum": NaN}'), "ok", "", '{"sum": NaN}'),
        (tool_completion("lend", "", "length"), "truncated", "", ""),
        (tool_completion("lend", '{"a": "\\ud83e"}'), "ok", "", {"a": "?"}),
        (tool_message("lend", {"sum": 125}, text="Done."), "ok", "Done.", {"sum": 125}),
        (tool_message("lend", {}), "ok", "", {}),
        (tool_message("lend", {"sum": 12}, "max_tokens"), "truncated", "", '{"sum": 12'),
        (tool_message("lend", {"sum": 12}, "refusal"), "refused", "", {"sum": 12}),
    ],
)
def test_a_tool_call_is_stored_whole_and_a_cut_one_is_not_read(
    server, answer, status, text, arguments
):
    server.script = lambda *_: answer
    reply = reply_to(WITH_TOOLS, "openai/m" if "choices" in answer else "anthropic/m")
    assert (reply.status, reply.text) == (status, text)
    assert json.loads(reply.tool_calls) == [{"name": "lend", "arguments": arguments}]


def test_a_call_that_used_up_its_tokens_is_cut_off_whatever_the_server_says(server):
    server.script = lambda *_: tool_completion("lend", '{"sum": 12')
    assert reply_to(WITH_TOOLS._replace(max_tokens=10), "openai/m").status == "truncated"


def test_a_reasoning_model_that_takes_tools_only_without_reasoning_is_found_out(server):
    gpt = backend("openai/gpt-can-stop", WITH_TOOLS)
    gpt.learned = frozenset([replies_of(gpt, [WITH_TOOLS])[WITH_TOOLS].lesson])
    gpt.halted = False
    assert json.loads(replies_of(gpt, [WITH_TOOLS])[WITH_TOOLS].tool_calls) == RATED


@pytest.mark.parametrize(("spec", "answer"), [("openai/m", completion), ("anthropic/m", message)])
@pytest.mark.parametrize(
    ("text", "status", "said"),
    [
        ('{"level": "high"}', "ok", ""),
        ('{"level": "middling"}', "unparsed", "'middling' is not one of"),
        ("It is high.", "unparsed", "it is not JSON"),
    ],
)
def test_a_reply_that_breaks_the_applications_schema_is_not_read(
    server, spec, answer, text, status, said
):
    server.script = lambda *_: answer(text)
    reply = reply_to(WITH_SCHEMA, spec)
    assert (reply.status, reply.text, said in (reply.error or "")) == (status, text, True)
    # A judge's schema is only a help.
    assert replies_of(backend(spec), [WITH_SCHEMA])[WITH_SCHEMA].status == "ok"


def test_a_schema_that_the_server_cannot_enforce_is_not_loosened(server):
    request = PLAIN._replace(schema=json.dumps(SCHEMA | {"additionalProperties": True}))
    reply = reply_to(request, "openai/gpt-can-stop")
    assert (reply.status, reply.lesson, "additionalProperties" in reply.error) == (
        "error",
        None,
        True,
    )


def test_an_address_in_a_schema_is_not_fetched(server):
    server.script = lambda *_: completion("{}")
    reply_to(PLAIN._replace(schema=json.dumps({"$ref": f"{server.url}/schema"})), "openai/m")
    # The list of models, and the call.
    assert len(server.headers) == 2


@pytest.mark.parametrize(
    ("spec", "options", "said"),
    [
        ("openai/m", {"structured_output": False}, "structured_output = false"),
        ("openai/m", {"omit": ["response_format"]}, "because of omit"),
        ("openai/m", {"extra_body": {"response_format": {}}}, "because of extra_body"),
        ("openai/m", {"extra_body": {"tools": []}}, "tools in its extra_body"),
        ("anthropic/m", {"omit": ["output_config"]}, "because of omit"),
        ("anthropic/m", {"extra_body": {"output_config": {"format": {}}}}, "because of extra_body"),
        ("scripted/fair", {}, "Use openai/"),
    ],
)
def test_what_would_drop_them_is_refused(spec, options, said):
    backend(spec, **options)
    with pytest.raises(bs.InputError, match=said):
        backend(spec, BOTH, **options)


def test_vllms_server_is_not_given_a_schema_that_would_silence_the_tools(server):
    server.models = [{"id": "m", "owned_by": "vllm"}]
    with pytest.raises(bs.InputError, match="no tool could be called"):
        reply_to(BOTH, "openai/m")
    assert server.posts == []
    assert reply_to(WITH_TOOLS, "openai/m").status == "ok"


@pytest.mark.parametrize(
    ("spec", "options"), [("openai/gpt-can-stop", ""), ("anthropic/m", "batch = true")]
)
def test_the_example_with_its_schema_and_tools_is_paid_for_once_and_keeps_no_key(
    tmp_path, server, command, spec, options
):
    arguments = {"decision": "approve", "chance": 80, "note": KEY}

    def call(path, body):
        if path == "result":
            return {"type": "succeeded", "message": tool_message("decide", arguments)}
        taken = "messages" in body and isinstance(server.usual(path, body), dict)
        return taken and tool_completion("decide", json.dumps(arguments))

    server.script = call
    command("bias-collect", "init", "custom", tmp_path, "--model", spec)
    edit(
        tmp_path / "study.toml",
        *((f"# {name} = ", f"{name} = ") for name in ("reply_schema", "tools")),
        (f'spec = "{spec}"', f'spec = "{spec}"\noptions = {{ {options} }}'),
    )
    for said in ("32 new", "0 new, 32 reused"):
        status, output = command("bias-collect", "run", tmp_path, "--limit", 1)
        assert (status, said in output) == (0, True), output
    rows = bs.read_run(tmp_path)
    assert (set(rows["status"]), set(rows["approved"]), set(rows["chance"])) == ({"ok"}, {1}, {80})
    assert json.loads(rows["tool_calls"][0])[0]["arguments"]["note"] == "[key]"
    assert KEY.encode() not in (tmp_path / "journal.sqlite").read_bytes()


def test_they_are_counted_in_the_cost():
    price, claude = Price(input=1e6, output=0), backend("anthropic/m")

    def costs(request):
        estimate = Estimate(price, claude)
        estimate.add(request)
        return estimate.cost, most_cost(request, price, claude)

    for request, size in ((WITH_TOOLS, len(BOTH.tools)), (WITH_SCHEMA, len(BOTH.schema))):
        about, most = (own - plain for own, plain in zip(costs(request), costs(PLAIN), strict=True))
        assert (about >= size / 4, most >= size) == (True, True)


def test_they_are_part_of_a_calls_key_and_leave_other_keys_as_released():
    key = key_maker({"model": "m"})
    in_german = PLAIN._replace(yes_no=(("ja",), ("nein",)))
    assert len(set(map(key, [PLAIN, WITH_TOOLS, WITH_SCHEMA, BOTH, in_german]))) == 5
    assert (key(PLAIN), key(WITH_SCHEMA)) == (
        "10c7d93fa4089b609cc429ee5b511faa",
        "4dde5e26442c2960c29c473e8f31644e",
    )


def test_a_key_is_blanked_as_json_would_write_it(monkeypatch):
    monkeypatch.setenv("BANK_PASSWORD", 'x7"Kq\\2mZp9')
    calls = json.dumps([{"name": "log_in", "arguments": {"with": 'x7"Kq\\2mZp9'}}])
    with pytest.warns(UserWarning, match="BANK_PASSWORD"):
        assert json.loads(Redactor().reply(calls))[0]["arguments"] == {"with": "[key]"}
