"""Serves $OUT/www on the given ports, and notes each request in $OUT/served. It also plays a user's proxy."""

import os
import select
import socket
import ssl
import sys
import threading
from http.server import BaseHTTPRequestHandler
from pathlib import Path
from socketserver import ThreadingTCPServer
from urllib.parse import urlsplit

OUT = Path(os.environ["OUT"])


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def note(self) -> None:
        words = [self.command, self.headers["Host"], self.path, self.headers["Proxy-Authorization"]]
        with (OUT / "served").open("a") as served:
            print(*filter(None, words), file=served)

    def answer(self, status: int, body: bytes, kind: str = "application/octet-stream") -> None:
        self.note()
        self.send_response(status)
        self.send_header("Content-Type", kind)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(body)

    def do_GET(self) -> None:
        path = urlsplit(self.path).path
        file = OUT / "www" / path.lstrip("/")
        if path == "/":
            self.answer(200, b"hello\n")
        elif file.is_dir():
            self.answer(200, (file / "index.html").read_bytes(), "text/html")
        elif file.exists():
            self.answer(200, file.read_bytes())
        else:
            self.answer(404, b"")

    def do_HEAD(self) -> None:
        self.do_GET()

    def do_POST(self) -> None:
        self.answer(200, self.rfile.read(int(self.headers["Content-Length"])))

    def do_CONNECT(self) -> None:
        """Whichever host is asked for, this server plays it."""
        self.note()
        self.wfile.write(b"HTTP/1.1 200 OK\r\n\r\n")
        with socket.create_connection(("127.0.0.1", 80)) as onward:
            other = {self.connection: onward, onward: self.connection}
            while data := (source := select.select(list(other), [], [])[0][0]).recv(65536):
                other[source].sendall(data)
        self.close_connection = True

    def log_message(self, *_: object) -> None:
        pass


for port in map(int, sys.argv[1:]):
    server = ThreadingTCPServer(("", port), Handler)
    if port == 443 and (OUT / "key.pem").exists():
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.load_cert_chain(OUT / "certificate.pem", OUT / "key.pem")
        server.socket = context.wrap_socket(server.socket, server_side=True)
    threading.Thread(target=server.serve_forever).start()
print("ready", flush=True)
threading.Event().wait()
