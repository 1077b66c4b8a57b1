"""A scripted model on loopback, which speaks OpenAI's Responses API and Gemini's API.

It answers a host's first request with all of its calls, and the request that brings their results
with one word. It keeps what it was offered and what came back.
"""

import json
import threading
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any

from calls import Call

Json = dict[str, Any]


@dataclass
class Offer:
    """A tool, as a host described it to the model."""

    name: str
    schema: Json
    strict: bool = False
    namespace: str | None = None


@dataclass
class Model:
    calls: list[Call]
    # What the host puts before the name of each of the server's tools.
    prefix: str
    url: str = ""
    # Both are keyed by the server's name for the tool.
    offers: dict[str, Offer] = field(default_factory=dict)
    results: dict[str, Any] = field(default_factory=dict)
    # The other addresses that the host tried to reach.
    refused: list[str] = field(default_factory=list)

    def note(self, offer: Offer) -> None:
        name = f"{offer.namespace}.{offer.name}" if offer.namespace else offer.name
        if name.startswith(self.prefix):
            self.offers[name.removeprefix(self.prefix)] = offer

    def next_calls(self) -> list[tuple[Call, Offer]]:
        if self.results:
            return []
        return [(call, self.offers[call.tool]) for call in self.calls if call.tool in self.offers]


def openai_response(model: Model, request: Json) -> Json:
    for group in request.get("tools", []):
        namespace = group["name"] if group["type"] == "namespace" else None
        for tool in group["tools"] if namespace else [group]:
            if tool["type"] == "function":
                strict = bool(tool.get("strict"))
                model.note(Offer(tool["name"], tool["parameters"], strict, namespace))
    for item in request["input"]:
        if item.get("type") == "function_call_output":
            model.results[item["call_id"]] = item["output"]

    output: list[Json] = [
        {
            "type": "function_call",
            "id": f"fc_{call.tool}",
            "call_id": call.tool,
            "name": offer.name,
            "arguments": json.dumps(call.arguments),
            "status": "completed",
        }
        | ({"namespace": offer.namespace} if offer.namespace else {})
        for call, offer in model.next_calls()
    ]
    last_word = {
        "type": "message",
        "id": "msg_1",
        "role": "assistant",
        "status": "completed",
        "content": [{"type": "output_text", "text": "Finished.", "annotations": []}],
    }
    return {
        "id": f"resp_{len(model.results)}",
        "object": "response",
        "created_at": 1,
        "model": request["model"],
        "status": "completed",
        "output": output or [last_word],
    }


def openai_events(response: Json) -> list[Json]:
    items = [{"type": "response.output_item.done", "item": item} for item in response["output"]]
    return [*items, {"type": "response.completed", "response": response}]


def gemini_response(model: Model, request: Json) -> Json:
    for group in request.get("tools", []):
        for tool in group.get("functionDeclarations", []):
            model.note(Offer(tool["name"], tool["parametersJsonSchema"]))
    for turn in request["contents"]:
        for part in turn["parts"]:
            if result := part.get("functionResponse"):
                model.results[result["name"].removeprefix(model.prefix)] = result["response"]

    parts: list[Json] = [
        {"functionCall": {"name": offer.name, "args": call.arguments}}
        for call, offer in model.next_calls()
    ]
    content = {"role": "model", "parts": parts or [{"text": "Finished."}]}
    return {"candidates": [{"content": content, "finishReason": "STOP"}]}


def scripted_model(calls: list[Call], prefix: str = "") -> AbstractContextManager[Model]:
    return serving(Model(calls, prefix))


@contextmanager
def serving(model: Model) -> Iterator[Model]:
    class Handler(BaseHTTPRequestHandler):
        def do_POST(self) -> None:
            request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            if ":streamGenerateContent" in self.path:
                self.stream([gemini_response(model, request)])
            elif self.path != "/responses":
                self.send_error(404)
            elif request.get("stream"):
                self.stream(openai_events(openai_response(model, request)))
            else:
                self.reply("application/json", json.dumps(openai_response(model, request)))

        def do_CONNECT(self) -> None:
            # Hosts are given this server as their proxy, so that nothing leaves the machine.
            model.refused.append(self.path)
            self.send_error(403)

        def stream(self, events: list[Json]) -> None:
            self.reply("text/event-stream", "".join(f"data: {json.dumps(e)}\n\n" for e in events))

        def reply(self, content_type: str, body: str) -> None:
            self.send_response(200)
            self.send_header("Content-Type", content_type)
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body.encode())

        def log_message(self, format: str, *args: Any) -> None:
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        model.url = f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever).start()
        try:
            yield model
        finally:
            server.shutdown()
