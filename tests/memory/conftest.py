import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest

PLUGIN = "eco-memory-tree"
TOPICS = [
    {"cat", "kitten", "feline"},
    {"car", "engine", "vehicle"},
    {"rain", "storm", "weather"},
    {"memory", "test"},
]


@pytest.fixture
def data():
    return Path(__file__).parent / "data"


@pytest.fixture
def open_memory(make_host):
    """Opens the test's store in a new host, with some settings."""
    return lambda **settings: make_host([PLUGIN], {PLUGIN: settings}).ctx.get("ecoMemory")


@pytest.fixture
def vault(tmp_path):
    folder = tmp_path / "vault"
    folder.mkdir()
    return folder


@pytest.fixture
def host(make_host, vault):
    return make_host([PLUGIN], {PLUGIN: {"obsidianVault": vault}})


@pytest.fixture
def memory(host):
    return host.ctx.get("ecoMemory")


@pytest.fixture
def store_file(eco_home):
    return eco_home / "memory" / "memory.db"


@pytest.fixture
def denial(memory):
    text = "[SECURITY] denied shell (L3): not whitelisted"
    return memory.add(text, 3, ["security", "denied", "shell"], source="gate", key="shell")


@pytest.fixture
def everything():
    """Gives all the nodes of a memory, by id."""

    def nodes(memory):
        found, branches = {}, memory.tree()
        for branch in branches:
            found[branch.node.id] = branch.node
            branches += branch.children
        return found

    return nodes


@pytest.fixture
def embed():
    """An embedding function with one axis a topic. `texts` holds what it was given."""

    def function(texts):
        function.texts += texts
        return [[len(topic & set(text.lower().split())) for topic in TOPICS] for text in texts]

    function.texts = []
    return function


@pytest.fixture
def service(embed):
    """An embeddings service on loopback, which lists its vectors last first.

    It first sends each (status, headers, body) of `replies`, and answers `refusal` to what `refuses` picks.
    """

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            server.requests.append({**request, "path": self.path, "auth": self.headers["Authorization"]})
            if server.replies:
                status, headers, body = server.replies.pop(0)
            elif server.refuses(request["input"]):
                status, headers, body = server.refusal, {}, "no"
            else:
                items = [{"index": i, "embedding": v} for i, v in enumerate(embed(request["input"]))]
                status, headers, body = 200, {}, json.dumps({"data": items[::-1]})
            self.send_response(status)
            for name, value in {**headers, "Content-Length": len(body)}.items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(body.encode())

        def log_message(self, *args):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server, pytest.MonkeyPatch.context() as patch:
        patch.setenv("no_proxy", "127.0.0.1")
        server.requests, server.replies, server.refuses = [], [], lambda texts: False
        server.refusal = 400
        server.url = f"http://127.0.0.1:{server.server_port}/v1/embeddings"
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield server
        server.shutdown()
