"""A loopback mock of the Hugging Face file download API."""

import hashlib
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


class HubMock:
    """Serves `files` (path in any repository -> bytes). Point HF_ENDPOINT at `url`."""

    def __init__(self, files):
        self.files = files
        self.downloads = []  # (file, requested start offset)
        self.stall_after_bytes = None  # send this many bytes, then hang
        self.corrupt_content = False
        self.closing = threading.Event()
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), _HubHandler)
        self._server.hub = self
        self.url = f"http://127.0.0.1:{self._server.server_port}"

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.closing.set()
        self._server.shutdown()
        self._server.server_close()


class _HubHandler(BaseHTTPRequestHandler):
    def do_HEAD(self):
        self._send_headers()

    def do_GET(self):
        hub = self.server.hub
        name, start, content = self._send_headers()
        if content:
            hub.downloads.append((name, start))
        stall_after = hub.stall_after_bytes
        self.wfile.write((content[::-1] if hub.corrupt_content else content)[start:stall_after])
        if stall_after:
            hub.closing.wait(60)

    def _send_headers(self):
        name = self.path.partition("/resolve/")[2].partition("/")[2]
        start = int(self.headers.get("Range", "bytes=0-").removeprefix("bytes=").partition("-")[0])
        content = self.server.hub.files.get(name, b"")
        self.send_response(404 if not content else 206 if start else 200)
        self.send_header("ETag", f'"{hashlib.sha256(content).hexdigest()}"')
        self.send_header("X-Repo-Commit", "0" * 40)
        self.send_header("Content-Length", len(content) - start)
        self.end_headers()
        return name, start, content

    def log_message(self, *_):
        pass
