"""Parse requests and encode replies for the Chat Completions, Responses, Anthropic and Google protocols."""

import json
from dataclasses import dataclass, field
from functools import partial


@dataclass(frozen=True)
class ProviderRequest:
    path: str
    headers: dict
    body: dict
    tools: dict = field(default_factory=dict)  # name -> JSON schema of its arguments
    schema: dict | None = None  # native typed output
    stream: bool = False


@dataclass(frozen=True)
class MockToolCall:
    name: str
    arguments: dict


def parse_request(path, headers, body):
    config = body.get("generationConfig", {})
    declarations = [inner for tool in body.get("tools", ()) for inner in tool.get("functionDeclarations", [tool])]
    schema_keys = ("parameters", "input_schema", "parametersJsonSchema", "parameters_json_schema")
    tools = {
        tool["name"]: next((tool[key] for key in schema_keys if key in tool), {})
        for tool in (tool.get("function", tool) for tool in declarations)
    }
    formats = (
        body.get("response_format", {}).get("json_schema"),
        body.get("text", {}).get("format"),
        body.get("output_config", {}).get("format"),
        {"schema": config.get("responseJsonSchema")},
    )
    schema = next(
        (output_format["schema"] for output_format in formats if output_format and output_format.get("schema")), None
    )
    return ProviderRequest(
        path, headers, body, tools, schema, bool(body.get("stream")) or "streamGenerateContent" in path
    )


def encode_reply(request, reply, input_tokens=20):
    """Return the content type and body for `reply`, which is text or a `MockToolCall`."""
    path = request.path.partition("?")[0]
    chat = partial(_build_chat_completions_reply, input_tokens=input_tokens)
    builders = {
        "/completions": chat,
        "/responses": _build_responses_reply,
        "/messages": _build_anthropic_reply,
        "ontent": _build_google_reply,
    }
    response_body, events = next(build for suffix, build in builders.items() if path.endswith(suffix))(request, reply)
    if not request.stream:
        return "application/json", json.dumps(response_body)
    lines = [
        (f"event: {event['type']}\n" if "type" in event else "") + f"data: {json.dumps(event)}" for event in events
    ]
    if path.endswith("/completions"):
        lines.append("data: [DONE]")
    return "text/event-stream", "\n\n".join([*lines, ""])


def _split_in_half(text):
    return [text[: len(text) // 2], text[len(text) // 2 :]]


def _build_chat_completions_reply(request, reply, input_tokens):
    envelope = {"id": "reply-1", "created": 1, "model": request.body["model"]}
    usage = {"prompt_tokens": input_tokens, "completion_tokens": 5, "total_tokens": input_tokens + 5}
    if isinstance(reply, MockToolCall):
        function = {"name": reply.name, "arguments": json.dumps(reply.arguments)}
        message = {"tool_calls": [{"index": 0, "id": "call_1", "type": "function", "function": function}]}
        deltas = [message]
        finish = "tool_calls"
    else:
        message = {"content": reply}
        deltas = [{"content": half} for half in _split_in_half(reply)]
        finish = "stop"
    choice = {"index": 0, "message": {"role": "assistant", **message}, "finish_reason": finish}
    chunk_envelope = envelope | {"object": "chat.completion.chunk"}
    chunks = [chunk_envelope | {"choices": [{"index": 0, "delta": delta}]} for delta in deltas]
    chunks.append(chunk_envelope | {"choices": [{"index": 0, "delta": {}, "finish_reason": finish}], "usage": usage})
    return envelope | {"object": "chat.completion", "choices": [choice], "usage": usage}, chunks


def _build_responses_reply(request, reply):
    indices = {"item_id": "item_1", "output_index": 0, "content_index": 0}
    if isinstance(reply, MockToolCall):
        initial_item = {
            "type": "function_call",
            "id": "item_1",
            "call_id": "call_1",
            "name": reply.name,
            "arguments": "",
        }
        item = initial_item | {"arguments": json.dumps(reply.arguments)}
        deltas = [{"type": "response.function_call_arguments.delta", "delta": item["arguments"], **indices}]
    else:
        initial_item = {"type": "message", "id": "item_1", "role": "assistant", "status": "completed", "content": []}
        item = initial_item | {"content": [{"type": "output_text", "text": reply, "annotations": []}]}
        deltas = [{"type": "response.output_text.delta", "delta": half, **indices} for half in _split_in_half(reply)]
    envelope = {"id": "reply-1", "object": "response", "created_at": 1, "model": request.body["model"], "output": []}
    usage = {"input_tokens": 20, "output_tokens": 5, "total_tokens": 25}
    response_body = envelope | {"status": "completed", "output": [item], "usage": usage}
    events = [
        {"type": "response.created", "response": envelope | {"status": "in_progress"}},
        {"type": "response.output_item.added", "output_index": 0, "item": initial_item},
        *deltas,
        {"type": "response.output_item.done", "output_index": 0, "item": item},
        {"type": "response.completed", "response": response_body},
    ]
    return response_body, [event | {"sequence_number": number} for number, event in enumerate(events)]


def _build_anthropic_reply(request, reply):
    if isinstance(reply, MockToolCall):
        initial_item = {"type": "tool_use", "id": "call_1", "name": reply.name, "input": {}}
        stop = "tool_use"
        block = initial_item | {"input": reply.arguments}
        deltas = [{"type": "input_json_delta", "partial_json": json.dumps(reply.arguments)}]
    else:
        initial_item = {"type": "text", "text": ""}
        block = {"type": "text", "text": reply}
        stop = "end_turn"
        deltas = [{"type": "text_delta", "text": half} for half in _split_in_half(reply)]
    usage = {"input_tokens": 20, "output_tokens": 5}
    envelope = {"id": "reply-1", "type": "message", "role": "assistant", "model": request.body["model"], "usage": usage}
    return envelope | {"content": [block], "stop_reason": stop}, [
        {"type": "message_start", "message": envelope | {"content": []}},
        {"type": "content_block_start", "index": 0, "content_block": initial_item},
        *({"type": "content_block_delta", "index": 0, "delta": delta} for delta in deltas),
        {"type": "content_block_stop", "index": 0},
        {"type": "message_delta", "delta": {"stop_reason": stop}, "usage": usage},
        {"type": "message_stop"},
    ]


def _build_google_reply(request, reply):
    def build_response(part, **finish):
        usage = {"promptTokenCount": 20, "candidatesTokenCount": 5, "totalTokenCount": 25}
        return {"candidates": [{"content": {"role": "model", "parts": [part]}, **finish}], "usageMetadata": usage}

    if isinstance(reply, MockToolCall):
        response_body = build_response(
            {"functionCall": {"name": reply.name, "args": reply.arguments}}, finishReason="STOP"
        )
        return response_body, [response_body]
    first, second = _split_in_half(reply)
    events = [build_response({"text": first}), build_response({"text": second}, finishReason="STOP")]
    return build_response({"text": reply}, finishReason="STOP"), events
