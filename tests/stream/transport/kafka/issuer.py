"""An OAuth 2.0 server on loopback: a token endpoint, and the keys that a broker checks with."""

import base64
import json
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs

from joserfc import jwt
from joserfc.jwk import RSAKey

SECRET = "battery-staple-secret"


class Issuer(ThreadingHTTPServer):
    """`answer`, if set, is the status and body that stand in for a token."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.key = RSAKey.generate_key(2048, {"kid": "only", "use": "sig"})
        self.reset()
        threading.Thread(target=self.serve_forever, args=[0.05], daemon=True).start()

    def reset(self):
        self.issued, self.lifetime, self.audience, self.answer = [], 3600, "kafka", None

    def grant(self, authorization, form):
        if self.answer:
            return self.answer
        login = base64.b64decode(authorization.removeprefix("Basic ")).decode()
        if login != f"ada:{SECRET}" or form["grant_type"] != ["client_credentials"]:
            return 401, {"error": "invalid_client", "error_description": f"who is {login}?"}
        now = time.time()
        claims = {"sub": "ada", "aud": self.audience, "scope": form["scope"][0], "iat": int(now)}
        claims["exp"] = int(now) + 1 + self.lifetime
        self.issued.append(jwt.encode({"alg": "RS256", "kid": "only"}, claims, self.key))
        return 200, {"access_token": self.issued[-1], "expires_in": self.lifetime}

    def __exit__(self, *error):
        self.shutdown()
        self.server_close()


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self._send(200, {"keys": [self.server.key.as_dict(private=False)]})

    def do_POST(self):
        form = parse_qs(self.rfile.read(int(self.headers["Content-Length"])).decode())
        self._send(*self.server.grant(self.headers["Authorization"], form))

    def _send(self, status, body):
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.end_headers()
        self.wfile.write(json.dumps(body).encode())

    def log_message(self, *arguments):
        pass
