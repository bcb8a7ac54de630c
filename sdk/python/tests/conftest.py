import json
import ssl
import threading
from contextlib import ExitStack
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

import satcast

TLS = ssl.create_default_context()


@pytest.fixture
def stack():
    with ExitStack() as stack:
        yield stack


@pytest.fixture
def connect(stack):
    defaults = {"min_backoff": 0.001, "allow_plaintext_token": True, "ssl": TLS}
    return lambda servers, **options: stack.enter_context(satcast.Client(servers, **defaults | options))


@pytest.fixture
def serve(stack):
    """Starts an HTTP server that gives answers in turn: each a status, a body and any headers, or None to hang up."""

    def start(*answers):
        left = list(answers)

        class Handler(BaseHTTPRequestHandler):
            protocol_version = "HTTP/1.1"

            def answer(self):
                self.body, self.close_connection = self.rfile.read(int(self.headers.get("Content-Length", 0))), True
                server.requests.append(self)
                server.asked.set()
                if answer := left and left.pop(0):
                    status, body, *headers = answer
                    body = (body if isinstance(body, str) else json.dumps(body)).encode()
                    self.send_response_only(status)
                    for header in [*headers, ("Content-Length", len(body)), ("Connection", "close")]:
                        self.send_header(*header)
                    self.end_headers()
                    self.wfile.write(body)

            do_GET = do_PUT = do_POST = answer

        server = stack.enter_context(HTTPServer(("127.0.0.1", 0), Handler))
        server.url, server.requests, server.asked = f"http://127.0.0.1:{server.server_port}", [], threading.Event()
        thread = threading.Thread(target=server.serve_forever, args=[0.01])
        thread.start()
        stack.callback(thread.join)
        stack.callback(server.shutdown)
        return server

    return start
