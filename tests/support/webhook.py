"""An HTTP receiver on loopback."""

import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace


class WebhookReceiver:
    """Records each POST in `requests`. `responses` maps a path to its status and Location."""

    def __init__(self):
        self.requests, self.responses = [], {}
        self.may_respond = threading.Event()
        self.may_respond.set()
        receiver = self

        class Handler(BaseHTTPRequestHandler):
            def do_POST(self):
                body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
                request = SimpleNamespace(path=self.path, headers=self.headers, body=body)
                receiver.requests.append(request)
                if not receiver.may_respond.is_set():
                    receiver.may_respond.wait()
                    return
                status, location = receiver.responses.get(self.path, (200, ""))
                self.send_response(status)
                self.send_header("Location", location)
                self.end_headers()

            def log_message(self, *_):
                pass

        self._server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self._server.server_port}"
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.may_respond.set()
        self._server.shutdown()
        self._server.server_close()
