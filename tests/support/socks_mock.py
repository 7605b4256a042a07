"""A loopback SOCKS5 proxy that forwards every connection to one loopback port."""

import select
import socket
import threading
from contextlib import contextmanager
from socketserver import BaseRequestHandler, ThreadingTCPServer


class _SocksHandler(BaseRequestHandler):
    def handle(self):
        client = self.request
        client.recv(256)  # authentication methods
        client.sendall(b"\x05\x00")
        client.recv(256)  # CONNECT request
        self.server.connection_count += 1
        with socket.create_connection(("127.0.0.1", self.server.target_port)) as target:
            client.sendall(b"\x05\x00\x00\x01" + bytes(6))
            peers = {client: target, target: client}
            while readable := select.select(list(peers), [], [], 10)[0]:
                if not (data := readable[0].recv(65536)):
                    return
                peers[readable[0]].sendall(data)


@contextmanager
def run_socks_proxy(target_port):
    with ThreadingTCPServer(("127.0.0.1", 0), _SocksHandler) as server:
        server.daemon_threads = True
        server.target_port = target_port
        server.connection_count = 0
        server.url = f"socks5://127.0.0.1:{server.server_address[1]}"
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()
