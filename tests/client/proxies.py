"""Small proxies on loopback, each of which leads to one server whatever it is asked for."""

import json
import select
import socket
import socketserver
import ssl
import subprocess
import threading
from contextlib import closing, contextmanager
from http.client import HTTPConnection
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import urlsplit


class _Gateway(BaseHTTPRequestHandler):
    def relay(self):
        gateway = self.server
        gateway.requests.append((self.path, self.headers))
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        target = urlsplit(self.path)._replace(scheme="", netloc="").geturl()
        if gateway.refusals:
            return self.send_error(gateway.refusals.pop(0))
        if not target.startswith(gateway.prefix + "/"):
            return self.send_error(404)
        if len(body) > gateway.max_body:
            return self.send_error(413)
        headers = {name: value for name, value in self.headers.items() if name != "Host"}
        with closing(HTTPConnection("127.0.0.1", gateway.upstream)) as upstream:
            upstream.request(self.command, target.removeprefix(gateway.prefix), body, headers)
            reply = upstream.getresponse()
            content = reply.read()
        edit = gateway.edits.get(urlsplit(target).path.rpartition("/")[2])
        if edit and reply.status < 202 and reply.getheader("Content-Type") == "application/json":
            edit(answer := json.loads(content))
            content = json.dumps(answer).encode()
        self.send_response_only(reply.status)
        for name, value in reply.getheaders():
            if name.lower() not in ("transfer-encoding", "content-length"):
                self.send_header(name, value)
        self.end_headers()
        return self.wfile.write(content)

    do_GET = do_POST = relay  # noqa: N815

    def log_message(self, *arguments):
        pass


@contextmanager
def _serving(listener):
    thread = threading.Thread(target=listener.serve_forever, args=[0.01])
    thread.start()
    with listener:
        try:
            yield listener
        finally:
            listener.shutdown()
            thread.join()


def gateway(server, prefix="", max_body=2**20, tls=None):
    """A reverse or a forward proxy. It first answers with the statuses in its `refusals`.

    Its `edits` map the last segment of a path to a function that changes the reply's JSON in place.
    """
    listener = ThreadingHTTPServer(("127.0.0.1", 0), _Gateway)
    listener.upstream, listener.prefix, listener.max_body = server.port, prefix, max_body
    listener.requests, listener.refusals, listener.edits = [], [], {}
    listener.url = f"{'https' if tls else 'http'}://127.0.0.1:{listener.server_port}{prefix}"
    if tls:
        listener.socket = tls.wrap_socket(listener.socket, server_side=True)
    return _serving(listener)


class _Socks(socketserver.StreamRequestHandler):
    """RFC 1928, for a destination that is given by name."""

    def handle(self):
        _version, methods = self.rfile.read(2)
        self.rfile.read(methods)
        if self.server.hang_ups:
            self.server.hang_ups -= 1
            return
        self.wfile.write(bytes([5, 0]))
        self.rfile.read(self.rfile.read(5)[-1] + 2)
        self.wfile.write(bytes([5, 0, 0, 1, 0, 0, 0, 0, 0, 0]))
        with socket.create_connection(("127.0.0.1", self.server.upstream)) as upstream:
            other = {upstream: self.connection, self.connection: upstream}
            while data := (source := select.select(other, [], [])[0][0]).recv(2**16):
                other[source].sendall(data)


def socks_proxy(upstream, hang_ups):
    listener = socketserver.ThreadingTCPServer(("127.0.0.1", 0), _Socks)
    listener.upstream, listener.hang_ups = upstream, hang_ups
    listener.url = f"socks5://127.0.0.1:{listener.server_address[1]}"
    return _serving(listener)


def company_certificate(folder):
    """The file of a new authority, and a server's context with its certificate for 127.0.0.1."""
    new = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2"
    for options in (
        "-subj /CN=Company -keyout ca.key -out ca.pem -addext keyUsage=critical,keyCertSign",
        "-subj /CN=gateway -keyout own.key -out own.pem -CA ca.pem -CAkey ca.key"
        " -addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=CA:FALSE",
    ):
        subprocess.run(f"{new} {options}".split(), cwd=folder, check=True, capture_output=True)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(folder / "own.pem", folder / "own.key")
    return folder / "ca.pem", context
