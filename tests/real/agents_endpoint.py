"""A model endpoint on loopback that streams what a script decides, in either provider's form."""

import json
import threading
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from uuid import uuid4

INPUT_TOKENS, OUTPUT_TOKENS = 1000, 20


@contextmanager
def scripted_endpoint(script, port=0):
    """Yields its URL and the requests so far. `script(request)` gives a turn, or an HTTP status."""
    requests = []

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            request = json.loads(self.rfile.read(int(self.headers["content-length"])))
            stream = _STREAMS.get(self.path.partition("?")[0])
            if stream is None:
                return self.send_error(404)
            requests.append(request)
            turn = script(request)
            if isinstance(turn, int):
                return self.send_error(turn)
            with suppress(ConnectionError):
                self.send_response(200)
                self.send_header("content-type", "text/event-stream")
                self.end_headers()
                for kind, event in stream(request, turn):
                    data = json.dumps({"type": kind, **event})
                    self.wfile.write(f"event: {kind}\ndata: {data}\n\n".encode())
            return None

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", port), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.05], daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}", requests
        finally:
            server.shutdown()


def _messages(request, blocks):
    usage = {"input_tokens": INPUT_TOKENS, "output_tokens": 1}
    message = {"id": f"msg_{uuid4().hex}", "type": "message", "role": "assistant", "content": []}
    yield "message_start", {"message": message | {"model": request["model"], "usage": usage}}
    reason = "end_turn"
    for index, block in enumerate(blocks):
        if block["type"] == "text":
            start, delta = block | {"text": ""}, {"type": "text_delta", "text": block["text"]}
        else:
            start, reason = block | {"id": f"toolu_{uuid4().hex}", "input": {}}, "tool_use"
            delta = {"type": "input_json_delta", "partial_json": json.dumps(block["input"])}
        yield "content_block_start", {"index": index, "content_block": start}
        yield "content_block_delta", {"index": index, "delta": delta}
        yield "content_block_stop", {"index": index}
    usage = {"output_tokens": OUTPUT_TOKENS}
    yield "message_delta", {"delta": {"stop_reason": reason}, "usage": usage}
    yield "message_stop", {}


def _responses(request, items):
    response = {"id": f"resp_{uuid4().hex}"}
    yield "response.created", {"response": response}
    for item in items:
        call = {} if item["type"] == "message" else {"call_id": f"call_{uuid4().hex}"}
        yield "response.output_item.done", {"item": item | call}
    usage = {
        "input_tokens": INPUT_TOKENS,
        "output_tokens": OUTPUT_TOKENS,
        "total_tokens": INPUT_TOKENS + OUTPUT_TOKENS,
    }
    yield "response.completed", {"response": response | {"usage": usage}}


_STREAMS = {"/v1/messages": _messages, "/v1/responses": _responses}
