"""Small proxies on loopback, each of which leads to one server whatever it is asked for."""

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
            self.send_response_only(reply.status)
            for name, value in reply.getheaders():
                if name.lower() != "transfer-encoding":
                    self.send_header(name, value)
            self.end_headers()
            return self.wfile.write(reply.read())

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


def gateway(server, prefix="", max_body=2**20):
    """A reverse or a forward proxy. It first answers with the statuses in its `refusals`."""
    listener = ThreadingHTTPServer(("127.0.0.1", 0), _Gateway)
    listener.upstream, listener.prefix, listener.max_body = server.port, prefix, max_body
    listener.requests, listener.refusals = [], []
    listener.url = f"http://127.0.0.1:{listener.server_port}{prefix}"
    return _serving(listener)
