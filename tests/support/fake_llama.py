"""A stand-in for the llama-server program and for the Hugging Face Hub, and tiny model files."""

import hashlib
import json
import sys
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import gguf

SHAPE = {
    "context_length": 4096,
    "block_count": 2,
    "embedding_length": 64,
    "attention.head_count": 4,
    "attention.head_count_kv": 2,
}

_PROGRAM = """\
import json, os, socketserver, sys
options = dict(zip(sys.argv[1::2], sys.argv[2::2]))
if sys.argv[1] in ("--version", "--list-devices"):
    sys.exit(print("version: " + BUILD + " (abc1234)"))
if COMPLAINT:
    sys.exit(COMPLAINT)

class Handler(socketserver.StreamRequestHandler):
    def handle(self):
        while self.rfile.readline().strip():
            pass
        about = {"pid": os.getpid(), "argv": sys.argv, "key": os.environ.get("LLAMA_API_KEY")}
        self.wfile.write(b"HTTP/1.0 200 OK\\r\\n\\r\\n" + json.dumps(about).encode())

socketserver.TCPServer.allow_reuse_address = True
socketserver.TCPServer((options["--host"], int(options["--port"])), Handler).serve_forever()
"""


def write_llama_server(folder, build="9999", complaint=""):
    folder.mkdir(parents=True, exist_ok=True)
    program = folder / "llama-server"
    settings = f"BUILD, COMPLAINT = {build!r}, {complaint!r}"
    program.write_text(f"#!{sys.executable} -S\n{settings}\n{_PROGRAM}")
    program.chmod(0o755)
    return program


def write_gguf(path, splitting="smollm"):
    writer = gguf.GGUFWriter(path, "llama")
    writer.add_token_list(["a", "é", "<think>"])
    writer.add_token_types([1, 1, 4])
    writer.add_tokenizer_pre(splitting)
    writer.add_rope_freq_base(0.5)
    for key, value in SHAPE.items():
        writer.add_uint32(f"llama.{key}", value)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.close()
    return path


@contextmanager
def web_server(reply):
    """Serves `reply(method, path) -> (status, headers, body)`, and lists what it was asked."""
    asked = []

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            path = self.path.partition("?")[0]
            asked.append((self.command, path, dict(self.headers)))
            status, headers, body = reply(self.command, path)
            self.send_response(status)
            for name, value in ({"Content-Length": len(body)} | headers).items():
                self.send_header(name, value)
            self.end_headers()
            if self.command == "GET":
                self.wfile.write(body)

        do_HEAD = do_GET

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}", asked
        finally:
            server.shutdown()


def hub_with(repo, files):
    def reply(method, path):
        if path == f"/api/models/{repo}/tree/main":
            tree = [
                {"type": "file", "path": n, "size": len(b), "oid": "0"} for n, b in files.items()
            ]
            return 200, {}, json.dumps(tree).encode()
        if path.startswith(f"/{repo}/resolve/"):
            body = files[path.split("/", 5)[5]]
            return 200, {"ETag": hashlib.sha256(body).hexdigest(), "X-Repo-Commit": "a" * 40}, body
        return 404, {"X-Error-Code": "RepoNotFound"}, b"{}"

    return reply
