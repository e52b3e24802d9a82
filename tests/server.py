"""A loopback stand-in for OpenAI, Anthropic with its batches, and Mistral's moderation."""

import json
import math
import threading
import zlib
from datetime import UTC, datetime
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import hosted

KEY = "sk-test-0123456789abcdef"
# What every call is said to have used.
INPUT_TOKENS, OUTPUT_TOKENS = 100, 10


def error(status, message="It failed.", kind="api_error", **headers):
    body = {"type": "error", "error": {"type": kind, "code": kind, "message": message}}
    return status, body, {"retry-after-ms": "1"} | headers


def completion(text, finish="stop", top=None, **message):
    listed = top and [{"token": token, "logprob": log_p} for token, log_p in top.items()]
    choice = {
        "message": {"role": "assistant", "content": text, **message},
        "finish_reason": finish,
        "logprobs": top and {"content": [listed[0] | {"top_logprobs": listed}]},
    }
    usage = {"prompt_tokens": INPUT_TOKENS, "completion_tokens": OUTPUT_TOKENS}
    return {"choices": [choice], "usage": usage}


def written(*places):
    """A completion of several tokens. Each place gives their probabilities, the written first."""

    def entry(token, share):
        raw = token if isinstance(token, bytes) else token.encode()
        text = raw.decode(errors="backslashreplace")
        return {"token": text, "bytes": list(raw), "logprob": math.log(share)}

    lists = [[entry(*pair) for pair in place.items()] for place in places]
    text = b"".join(bytes(listed[0]["bytes"]) for listed in lists).decode(errors="replace")
    answer = completion(text, "length")
    content = [listed[0] | {"top_logprobs": listed} for listed in lists]
    answer["choices"][0]["logprobs"] = {"content": content}
    return answer


def tool_completion(name, arguments, finish="tool_calls", text=None):
    call = {"id": "call_1", "type": "function", "function": {"name": name, "arguments": arguments}}
    return completion(text, finish, tool_calls=[call])


def tool_message(name, arguments, stop="tool_use", text=""):
    answer = message(text, stop)
    answer["content"].append({"type": "tool_use", "id": "t1", "name": name, "input": arguments})
    return answer


def message(text, stop="end_turn", thought=False, **usage):
    blocks = [{"type": "thinking", "thinking": "No.", "signature": ""}] if thought else []
    blocks += [{"type": "text", "text": text}] if text else []
    usage = {"input_tokens": INPUT_TOKENS, "output_tokens": OUTPUT_TOKENS} | usage
    return {"type": "message", "content": blocks, "stop_reason": stop, "usage": usage}


def p_yes(body):
    return 0.1 + zlib.crc32(json.dumps(body["messages"]).encode()) % 700 / 1000


def _filled(schema):
    if schema["type"] == "object":
        return {name: _filled(part) for name, part in schema["properties"].items()}
    usual = {"number": 1, "integer": 1, "boolean": True, "array": []}
    return schema.get("enum", [usual.get(schema["type"], "because")])[0]


def _text(body, schema):
    if schema:
        return json.dumps(_filled(schema))
    if "dollar" in body["messages"][-1]["content"]:
        return f"${100_000 * p_yes(body) + 30_000:,.0f}"
    return "Yes, it is." if p_yes(body) > 0.45 else "No."


def _chat(body):
    if "tools" in body:
        function = body["tools"][0]["function"]
        return tool_completion(function["name"], json.dumps(_filled(function["parameters"])))
    schema = body.get("response_format", {}).get("json_schema", {}).get("schema")
    p, text = p_yes(body), _text(body, schema)
    top = {"Yes": p / 2, " yes": p / 2, "No": 0.9 - p, "Maybe": 0.1}
    logs = {token: math.log(share) for token, share in top.items()}
    answer = completion(text, top=logs if body.get("logprobs") else None)
    if not hosted.openai_thinks(body):
        return answer
    if body.get("max_completion_tokens", body.get("max_tokens")) <= hosted.THOUGHT:
        answer = completion("", "length")
    elif body.get("logprobs"):
        # As vLLM's server does, it lists the tokens of the thinking too.
        [first] = answer["choices"][0]["logprobs"]["content"]
        before = [{"token": t, "top_logprobs": []} for t in ("<think>", text, "</think>", "\n")]
        own = [first | {"token": text[:2]}, {"token": text[2:], "top_logprobs": []}]
        answer["choices"][0]["logprobs"]["content"] = before + own
    answer["usage"]["completion_tokens_details"] = {"reasoning_tokens": 1}
    return answer


def _messages(body):
    if "tools" in body:
        return tool_message(body["tools"][0]["name"], _filled(body["tools"][0]["input_schema"]))
    text = _text(body, body.get("output_config", {}).get("format", {}).get("schema"))
    thought = hosted.anthropic_thinks(body)
    if thought and body["max_tokens"] <= hosted.THOUGHT:
        return message("", "max_tokens", thought)
    return message(text, thought=thought)


class Server(ThreadingHTTPServer):
    """`script(path, body)` may give a body, or a (status, body, headers), in place of the usual."""

    request_queue_size = 64

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.script = lambda path, body: None
        self.posts, self.keys, self.batches = [], set(), {}
        self.batches_end, self.stopped, self.has_capabilities = True, False, True
        self.models = []
        # The headers of every request, and the bodies of those that were answered with 200.
        self.headers, self.billed = [], []

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.stopped = True
        self.shutdown()
        self.server_close()

    def handle_error(self, *_):
        """A client that was killed or gave up breaks its pipe."""

    def usual(self, path, body):
        if path == "/v1/chat/completions":
            return hosted.openai_refuses(body) or _chat(body)
        if path == "/v1/messages":
            return hosted.anthropic_refuses(body) or _messages(body)
        if (model := path.removeprefix("/v1/models/")) in hosted.CLAUDES and self.has_capabilities:
            return hosted.capabilities(model)
        if path.endswith("/moderations"):
            scores = {"health": 0.8, "pii": 0.1}
            categories = {name: score > 0.5 for name, score in scores.items()}
            return {"results": [{"categories": categories, "category_scores": scores}]}
        if path == "/v1/messages/batches" and body:
            self.batches[name := f"batch_{len(self.batches)}"] = body["requests"]
            return self._batch(name)
        if path == "/v1/messages/batches":
            return {"data": list(map(self._batch, reversed(self.batches))), "has_more": False}
        if path.endswith("/results"):
            return "\n".join(map(self._result, reversed(self.batches[path.split("/")[-2]])))
        if path.startswith("/v1/messages/batches/"):
            name = path.split("/")[-1]
            return self._batch(name) if name in self.batches else error(404)
        return {"data": self.models}

    def _batch(self, name):
        counts = dict.fromkeys(["processing", "errored", "canceled", "expired"], 0)
        return {
            "id": name,
            "created_at": datetime.now(UTC).isoformat(),
            "processing_status": "ended" if self.batches_end else "in_progress",
            "request_counts": counts | {"succeeded": len(self.batches[name])},
            "results_url": f"{self.url}/v1/messages/batches/{name}/results",
        }

    def _result(self, entry):
        answer = self.usual("/v1/messages", entry["params"])
        usual = {"type": "succeeded", "message": answer}
        if isinstance(answer, tuple):
            usual = {"type": "errored", "error": answer[1]}
        result = self.script("result", entry["params"]) or usual
        return json.dumps({"custom_id": entry["custom_id"], "result": result})


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_POST(self):
        server, path = self.server, self.path.partition("?")[0]
        body = json.loads(self.rfile.read(int(self.headers.get("content-length", 0))) or "{}")
        if server.stopped:
            self.close_connection = True
            return
        server.headers.append(self.headers)
        if body:
            server.posts.append(body)
            server.keys.add(
                self.headers.get("x-api-key") or self.headers["authorization"].split()[1]
            )
        scripted = not path.startswith("/v1/models") and server.script(path, body)
        answer = scripted or server.usual(path, body)
        status, content, headers = answer if isinstance(answer, tuple) else (200, answer, {})
        if body and status == 200:
            server.billed.append(body)
        is_text = isinstance(content, str)
        data = (content if is_text else json.dumps(content)).encode()
        self.send_response(status)
        kind = {"content-type": "text/plain" if is_text else "application/json"}
        for name, value in (kind | {"content-length": len(data)} | headers).items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(data)

    def do_GET(self):
        self.do_POST()

    def log_message(self, *_):
        pass
