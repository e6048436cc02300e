"""A Hugging Face hub on loopback, with a second port that stands for the host of its large files.

mock_hub.py FOLDER   serves FOLDER/OWNER/NAME/COMMIT/FILE; FOLDER/OWNER/NAME/refs/REVISION holds a commit

It writes its address to FOLDER/address and a line a request to FOLDER/requests.jsonl. A file FOLDER/fault
names a way to go wrong, and how many times. The owners `gated` and `private` want the token `secret`.
The token `stale` is refused for every model.
"""

import hashlib
import json
import socket
import sys
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import quote, unquote

ROOT = Path(sys.argv[1])
LOCK = threading.Lock()


def fault(name):
    """True if the fault file names this fault. Each True uses up one of the fault's occurrences."""
    with LOCK:
        path = ROOT / "fault"
        wanted, times = path.read_text().split() if path.exists() else (None, 0)
        if wanted != name or not int(times):
            return False
        path.write_text(f"{name} {int(times) - 1}")
        return True


class Handler(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def answer(self, status, headers, body=b""):
        self.send_response(status)
        for name, value in {"Content-Length": len(body), **headers}.items():
            self.send_header(name, str(value))
        self.end_headers()
        if self.command == "GET":
            self.wfile.write(body)

    def do_GET(self):
        entry = {"host": type(self).__name__.lower(), "method": self.command, "path": self.path}
        entry |= {"authorization": self.headers["Authorization"], "range": self.headers["Range"]}
        with LOCK, open(ROOT / "requests.jsonl", "a") as log:
            print(json.dumps(entry), file=log)
        self.serve()

    do_HEAD = do_GET


class Hub(Handler):
    def serve(self):
        _, owner, name, _, revision, file = map(unquote, self.path.split("/"))
        repo = ROOT / owner / name
        allowed = owner not in ("gated", "private") or self.headers["Authorization"] == "Bearer secret"
        ref = repo / "refs" / revision
        commit = ref.read_text().strip() if ref.is_file() else revision
        if fault("busy"):
            self.answer(429, {"Retry-After": 1})
        elif fault("down"):
            self.answer(503, {"Retry-After": 86400})
        elif fault("portal"):
            self.answer(200, {}, b"<html>Log in to use this network</html>")
        elif fault("loop"):
            self.answer(302, {"Location": self.path})
        elif self.headers["Authorization"] == "Bearer stale":
            self.answer(401, {"X-Error-Message": "Invalid credentials in Authorization header"})
        elif name == "renamed":
            self.answer(307, {"Location": self.path.replace("renamed", "tiny")})
        elif owner == "gated" and not allowed:
            self.answer(401, {"X-Error-Code": "GatedRepo"})
        elif not allowed or not repo.exists():
            self.answer(401, {"X-Error-Code": "RepoNotFound"})
        elif not (repo / commit).exists():
            self.answer(404, {"X-Error-Code": "RevisionNotFound"})
        elif not (repo / commit / file).exists():
            self.answer(404, {"X-Error-Code": "EntryNotFound", "X-Repo-Commit": commit})
        else:
            self.serve_file(repo / commit / file, {"X-Repo-Commit": commit})

    def serve_file(self, path, headers):
        body = path.read_bytes()
        if path.suffix == ".safetensors":
            place = f"http://127.0.0.1:{store.server_port}/{quote(str(path.relative_to(ROOT)))}"
            linked = {"X-Linked-Etag": f'"{hashlib.sha256(body).hexdigest()}"', "X-Linked-Size": len(body)}
            self.answer(302, {**headers, **linked, "Location": place})
            return
        etag = "../outside" if fault("etag") else hashlib.sha1(b"blob %d\0" % len(body) + body).hexdigest()
        if self.command == "GET" and fault("corrupt-small"):
            body = body[::-1]
        self.answer(200, {**headers, "ETag": f'W/"{etag}"'}, body)


class Store(Handler):
    def serve(self):
        whole = (ROOT / unquote(self.path[1:])).read_bytes()
        status, headers, body = 200, {}, whole
        if self.headers["Range"] and not fault("no-range"):
            first = int(self.headers["Range"].removeprefix("bytes=").removesuffix("-"))
            status, body = 206, whole[first:]
            headers = {"Content-Range": f"bytes {first}-{len(whole) - 1}/{len(whole)}"}
        if fault("cut"):
            headers, body = {**headers, "Content-Length": len(body)}, body[:1000]
        elif fault("corrupt"):
            body = body[::-1]
        elif fault("long"):
            body += b"more"
        elif fault("hold"):
            while not (ROOT / "release").exists():
                time.sleep(0.02)
        self.answer(status, headers, body)


hub, store = (ThreadingHTTPServer(("127.0.0.1", 0), handler) for handler in (Hub, Store))
threading.Thread(target=store.serve_forever, daemon=True).start()
deaf = socket.socket()  # bound but not listening: how the hub looks with no network
deaf.bind(("127.0.0.1", 0))
(ROOT / "deaf-address").write_text(f"http://127.0.0.1:{deaf.getsockname()[1]}")
(ROOT / "requests.jsonl").touch()
(ROOT / "address").write_text(f"http://127.0.0.1:{hub.server_port}")
hub.serve_forever()
