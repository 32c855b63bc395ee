"""A loopback HTTP server that receives webhooks and alerts."""

import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace

import pytest


@pytest.fixture
def receiver():
    """Record POSTs in `.requests` and respond with `.status`. Clear `.response_enabled` to delay responses."""
    state = SimpleNamespace(requests=[], status=200, response_enabled=threading.Event())
    state.response_enabled.set()

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            body = self.rfile.read(int(self.headers["Content-Length"]))
            state.requests.append(SimpleNamespace(path=self.path, headers=dict(self.headers), body=body))
            state.response_enabled.wait(10)
            self.send_response(state.status)
            self.send_header("Location", "/elsewhere")
            self.send_header("Content-Length", "0")
            self.end_headers()

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        state.host = f"127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.02,)).start()
        yield state
        state.response_enabled.set()
        server.shutdown()
