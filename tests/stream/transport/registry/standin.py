"""A registry's look-up by id, which a test can lock or break."""

import json
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        server = self.server
        server.calls += 1
        if server.status:
            status, body = server.status, {"said by": "a proxy"}
        elif self.headers["Authorization"] != server.wanted:
            status, body = 401, {"error_code": 401}
        elif text := server.schemas.get(int(self.path.rpartition("/")[2])):
            status, body = 200, {"schema": text}
        else:
            status, body = 404, {"error_code": 40403}
        self.send_response(status)
        self.end_headers()
        self.wfile.write(json.dumps(body).encode())

    def log_message(self, *_):
        pass


class StandIn(HTTPServer):
    """Every answer has `status`, if that is set. `wanted` is the Authorization header."""

    def __init__(self, tls=None):
        super().__init__(("127.0.0.1", 0), Handler)
        if tls:
            self.socket = tls.wrap_socket(self.socket, server_side=True)
        self.url = f"{'https' if tls else 'http'}://127.0.0.1:{self.server_port}"
        self.schemas = dict.fromkeys([1, 2, 3], '"long"')
        self.status, self.wanted, self.calls = None, None, 0
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()

    def __exit__(self, *error):
        self.shutdown()
        self.server_close()
