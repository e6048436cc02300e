"""A chat-completions service on loopback, which follows a script.

mock_service.py STEP...   The Nth request gets the Nth step, and the last step serves all that follow.

A step is a key of STEPS, say:TEXT, status:CODE[:RETRY_AFTER], or play:GEN_MOVE for a legal move.
It writes its address to `address`, and a line a request to requests.jsonl.
"""

import json
import re
import subprocess
import sys
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

LOCK = threading.Lock()
TWELVE = threading.Barrier(12)
USAGE = {"prompt_tokens": 100, "completion_tokens": 10, "completion_tokens_details": {"reasoning_tokens": 4}}
THOUGHT = "Let me think about this position for rather longer than fifty characters."


def delta(**fields):
    return {"choices": [{"delta": fields}]}


def answer(text, finish="stop", **usage):
    stop = {"choices": [{"delta": {}, "finish_reason": finish}]}
    return [
        delta(content=text[:2]),
        delta(content=text[2:]),
        stop,
        {"choices": [], "usage": USAGE | usage},
        "[DONE]",
    ]


def choice_error(code, message):
    return [delta(content="e2e5"), {"choices": [{"error": {"code": code, "message": message}}]}]


STEPS = {
    "costly": lambda h: h.stream(answer("e2e4", cost=0.25)),
    "split": lambda h: h.stream(answer("\u265f e2e4"), piece=1, end="\r\n\r\n"),
    "long-line": lambda h: h.stream(answer("so " * 100_000 + "e2e4")),
    "endless-line": lambda h: h.stream(["x" * (9 << 20)]),
    "top-error": lambda h: h.whole(200, {"error": {"code": 400, "message": "upstream"}}),
    "choice-502": lambda h: h.stream(choice_error(502, "down")),
    "choice-network": lambda h: h.stream(choice_error(0, "Network connection lost")),
    "choice-400": lambda h: h.stream(choice_error(400, "filtered")),
    "finish-error": lambda h: h.stream(
        [{"choices": [{"delta": {"content": "e2e5"}, "finish_reason": "error"}]}]
    ),
    "error-line": lambda h: h.stream([json.dumps(delta(content="e2e5")) + "\n\nerror: {}", "[DONE]"]),
    "error-object": lambda h: h.stream(
        [delta(content="e2e5"), {"object": "error", "message": "down"}, "[DONE]"]
    ),
    "no-usage": lambda h: h.stream([*answer("so " * 3000 + "e2e4")[:3], "[DONE]"]),
    "broken-off": lambda h: h.stream([delta(content="e2e5")]),
    "not-json": lambda h: h.stream(["<html>"]),
    "hang-up": lambda h: None,
    "silence": lambda h: (h.stream([]), time.sleep(30)),
    "only-reasoning": lambda h: h.stream([delta(reasoning=THOUGHT), *answer("")]),
    "null": lambda h: h.whole(200, {"choices": [{"message": {"content": None}, "finish_reason": "stop"}]}),
    "echo-key": lambda h: h.say(f"e2e4 {h.headers['Authorization']}"),
    "free": lambda h: h.stream(answer("e2e4", cost=0)),
    "hidden": lambda h: h.stream(answer("e2e4", completion_tokens=20_000)),
    "byok": lambda h: h.stream(
        answer("e2e4", cost=0, is_byok=True, cost_details={"upstream_inference_cost": 0.5})
    ),
    "not-byok": lambda h: h.stream(
        answer("e2e4", cost=0.5, is_byok=False, cost_details={"upstream_inference_cost": 0.5})
    ),
    "reasons-beside": lambda h: h.stream(
        answer("e2e4", completion_tokens_details={"reasoning_tokens": 20_000})
    ),
    "reasons-in-total": lambda h: h.stream(answer("e2e4", total_tokens=20_110)),
    "verbose": lambda h: h.write_up_to(50_000),
    "uncounted": lambda h: h.write_up_to(20_000, counted=False),
    "cut-after-mark": lambda h: h.stream(
        answer("Well, d2d4?\nFinal answer: e2e4\n\nIt takes the cen", "length")
    ),
    "cut-promotion": lambda h: h.stream(answer("a7a8", "length")),
    "capped": lambda h: (
        h.whole(400, {"error": {"message": "max_tokens must be at most 4096"}})
        if h.body.get("max_tokens", 0) > 4096
        else h.say("e2e4")
    ),
    "cut-thought": lambda h: h.stream([delta(reasoning=THOUGHT), *answer("", "length")]),
    "cut-prose": lambda h: h.stream(answer("One idea is e2e4, but", "length")),
    "cut-after-move": lambda h: h.stream(answer("e2e4 takes the", "length")),
    "filtered": lambda h: h.stream(answer("", "content_filter")),
    "no-quota": lambda h: h.whole(429, {"error": {"type": "insufficient_quota", "message": "empty"}}),
    "strict": lambda h: h.be_strict(),
    "by-twelves": lambda h: (TWELVE.wait(20), h.say("e2e4")),
}


class Handler(BaseHTTPRequestHandler):
    count = 0

    def log_message(self, *_):
        pass

    def begin(self, status, kind, headers=None):
        self.send_response(status)
        for name, value in ({"Content-Type": kind} | (headers or {})).items():
            self.send_header(name, value)
        self.end_headers()

    def whole(self, status, body, headers=None):
        self.begin(status, "application/json", headers)
        self.wfile.write(json.dumps(body).encode())

    def stream(self, events, piece=1 << 16, end="\n\n"):
        self.begin(200, "text/event-stream")
        texts = [e if isinstance(e, str) else json.dumps(e, ensure_ascii=False) for e in events]
        data = (f": alive{end}" + "".join(f"data: {text}{end}" for text in texts)).encode()
        for at in range(0, len(data), piece):
            self.wfile.write(data[at : at + piece])
            time.sleep(0.0003)

    def say(self, text):
        if "prompt" in self.body:
            self.whole(200, {"choices": [{"text": text}], "usage": USAGE})
        elif self.body["stream"]:
            self.stream(answer(text))
        else:
            self.whole(200, {"choices": [{"message": {"content": text}}], "usage": USAGE})

    def write_up_to(self, wanted, counted=True):
        """Writes as many tokens as its limit lets it, at $15 a million, and logs the cost in `billed`."""
        tokens = min(wanted, self.body.get("max_tokens", wanted))
        with LOCK, open("billed", "a") as log:
            print(tokens * 15e-6, file=log)
        time.sleep(0.05)
        text, finish = ("e2e4", "stop") if tokens == wanted else ("", "length")
        events = answer(text, finish, completion_tokens=tokens, cost=tokens * 15e-6)
        self.stream(events if counted else [*events[:3], "[DONE]"])

    def be_strict(self):
        """Refuses what OpenAI's reasoning models do, and a limit over 2,000 tokens."""
        refusals = {
            "max_tokens": "Unsupported parameter: 'max_tokens'. Use 'max_completion_tokens' instead.",
            "temperature": "Unsupported value: 'temperature' does not support 0 with this model.",
        }
        for param, message in refusals.items():
            if param in self.body:
                return self.whole(400, {"error": {"param": param, "message": message}})
        if self.body.get("max_completion_tokens", 0) > 2000:
            return self.whole(400, {"error": {"message": "max_tokens is too large"}})
        return self.say("e2e4")

    def play(self, program):
        fen = re.search(r"FEN: (.*)", self.body["messages"][0]["content"])[1]
        done = subprocess.run(
            [program, "--player", "material"], input=json.dumps({"fen": fen}), capture_output=True, text=True
        )
        self.say(f"After some <b>thought</b>, I play {json.loads(done.stdout)['move']}.")

    def refuse(self, code, wait=None):
        headers = {"Location": "/elsewhere"} | ({"Retry-After": wait} if wait else {})
        self.whole(
            int(code),
            {"error": {"code": int(code), "message": f"no, {self.headers['Authorization']}"}},
            headers,
        )

    def do_POST(self):
        self.body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        with LOCK, open("requests.jsonl", "a") as log:
            Handler.count += 1
            step = sys.argv[min(Handler.count, len(sys.argv) - 1)]
            seen = {"path": self.path, "key": self.headers["Authorization"], "at": time.monotonic()}
            print(json.dumps(seen | {"body": self.body}), file=log)
        kind, _, rest = step.partition(":")
        kinds = {"say": self.say, "play": self.play, "status": lambda rest: self.refuse(*rest.split(":"))}
        try:
            kinds[kind](rest) if kind in kinds else STEPS[step](self)
        except ConnectionError:
            pass


ThreadingHTTPServer.request_queue_size = 64
server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
Path("address").write_text(f"http://127.0.0.1:{server.server_port}/v1")
server.serve_forever()
