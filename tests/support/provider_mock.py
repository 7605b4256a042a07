"""A loopback mock of the OpenAI, Azure, Ollama, Anthropic and Google APIs, with and without streaming.

with ProviderMock() as mock:
    environment = mock.build_environment()  # ROUTELINGS_MODEL, the base URL and a key
    mock.script.append(FaultResponse(429))  # queued replies: text, a MockToolCall, a dict or a FaultResponse
    mock.requests                           # the requests received
"""

import json
import re
import threading
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from itertools import takewhile

from tests.support.provider_replies import MockToolCall, encode_reply, parse_request

MOCK_API_KEY = "mock-key-4f7a1c9e2b6d8035"
MOCK_REPLY = "A reply from the mock server."
_TERMINAL_EVENT = re.compile(r"finish_reason|finishReason|stop_reason|response\.completed")


@dataclass(frozen=True)
class FaultResponse:
    status: int = 200
    message: str = "Mock provider error."
    headers: dict = field(default_factory=dict)
    raw_body: str | None = None  # the whole body, in place of a JSON error
    hang: bool = False


@dataclass(frozen=True)
class TruncatedStream:
    """A stream of `text` that closes cleanly, but before the events that carry the finish reason."""

    text: str = MOCK_REPLY


class ProviderMock:
    """Once `script` is empty, `responder(request)` returns each reply, or None for a generated valid reply."""

    def __init__(self, responder=lambda request: None):
        self.responder = responder
        self.script = []
        self.requests = []
        self.keep_alive = False  # a connection left open would fail some later test with a ResourceWarning
        self.input_tokens = 20  # as reported by Chat Completions
        self.loaded_models = None  # Ollama's /api/ps; None answers 404
        self.closing = threading.Event()
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), _ProviderHandler)
        self._server.mock = self
        self.url = f"http://127.0.0.1:{self._server.server_port}"

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.closing.set()
        self._server.shutdown()
        self._server.server_close()

    def build_environment(self, spec="openai-chat:mock"):
        variables = {
            "openai": {"OPENAI_BASE_URL": f"{self.url}/v1", "OPENAI_API_KEY": MOCK_API_KEY},
            "azure": {"AZURE_OPENAI_ENDPOINT": self.url, "AZURE_OPENAI_API_KEY": MOCK_API_KEY},
            "anthropic": {"ANTHROPIC_BASE_URL": self.url, "ANTHROPIC_API_KEY": MOCK_API_KEY},
            "google": {"GOOGLE_GEMINI_BASE_URL": self.url, "GOOGLE_API_KEY": MOCK_API_KEY},
            "ollama": {"OLLAMA_BASE_URL": self.url},
            "vllm": {"VLLM_BASE_URL": f"{self.url}/v1"},
        }
        return {"ROUTELINGS_MODEL": spec, **variables[spec.partition(":")[0].partition("-")[0]]}

    def select_reply(self, request):
        self.requests.append(request)
        reply = self.script.pop(0) if self.script else self.responder(request)
        output_tool = next((name for name in request.tools if name.startswith("final_result")), None)
        if reply is None and request.tools and not output_tool and not _has_tool_result(request):
            name, schema = next(iter(request.tools.items()))
            return MockToolCall(name, build_example_value(schema))
        if reply is None:
            schema = request.schema or request.tools.get(output_tool)
            reply = build_example_value(schema) if schema else MOCK_REPLY
        if isinstance(reply, dict):
            return MockToolCall(output_tool, reply) if output_tool else json.dumps(reply)
        return reply


def build_example_value(schema, root=None):
    """Return a minimal value that matches `schema`, using the first option of each union or enum."""
    root = root or schema
    if "$ref" in schema:
        return build_example_value(root["$defs"][schema["$ref"].rpartition("/")[2]], root)
    if options := schema.get("anyOf") or schema.get("oneOf"):
        return build_example_value(options[0], root)
    if "const" in schema or "enum" in schema:
        return schema.get("enum", [schema.get("const")])[0]
    match schema.get("type"):
        case "object":
            return {name: build_example_value(inner, root) for name, inner in schema.get("properties", {}).items()}
        case "array":
            return [build_example_value(schema.get("items", {}), root)] * max(schema.get("minItems", 1), 1)
        case "integer" | "number":
            return min(max(schema.get("minimum", 1), 1), schema.get("maximum", 1e9))
        case type_name:
            return {"boolean": True, "null": None}.get(type_name, "mock text")


def _has_tool_result(request):
    body = json.dumps(request.body)
    return any(
        marker in body for marker in ('"tool_call_id"', "function_call_output", "tool_result", "functionResponse")
    )


class _ProviderHandler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_GET(self):
        models = self.server.mock.loaded_models
        status = 200 if self.path == "/api/ps" and models is not None else 404
        self._send_response(status, {"Content-Type": "application/json"}, json.dumps({"models": models}))

    def do_POST(self):
        mock = self.server.mock
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        request = parse_request(self.path, {name.lower(): value for name, value in self.headers.items()}, body)
        reply = mock.select_reply(request)
        if isinstance(reply, TruncatedStream):
            content_type, content = encode_reply(request, reply.text)
            events = takewhile(lambda event: not _TERMINAL_EVENT.search(event), content.split("\n\n"))
            self._send_response(200, {"Content-Type": content_type}, "\n\n".join([*events, ""]))
        elif not isinstance(reply, FaultResponse):
            content_type, content = encode_reply(request, reply, mock.input_tokens)
            self._send_response(200, {"Content-Type": content_type}, content)
        elif reply.hang:
            mock.closing.wait(60)
            self.close_connection = True
        else:
            error = json.dumps({"error": {"code": reply.status, "message": reply.message}})
            content = error if reply.raw_body is None else reply.raw_body
            self._send_response(reply.status, {"Content-Type": "application/json", **reply.headers}, content)

    def _send_response(self, status, headers, content):
        self.send_response(status)
        connection = "keep-alive" if self.server.mock.keep_alive else "close"
        for name, value in {**headers, "Content-Length": len(content.encode()), "Connection": connection}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(content.encode())

    def log_message(self, *_):
        pass
