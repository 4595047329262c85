"""A proxy in front of an S3 server, which injects faults and can stand in for its checking of keys."""

import socket
import struct
import threading
from collections import Counter
from collections.abc import Callable
from http.client import HTTPConnection
from pathlib import Path
from random import Random

from support.signatures import Key, claimed_key, signed_by_aws_key
from support.web import Handler, Request, Response, WebServer

FAULTS = ("error", "throttle", "reset", "short", "stall")
FORWARDED = ("Content-Range", "Content-Type", "ETag", "Location", "Range", "X-Http-Status-Code-Override")

# One of FAULTS, "whole" to drop the Range header, "shifted" to move it, a reply to give instead, or None.
Fault = str | Response | None


def s3_error(status: int, code: str, message: str = "", **headers: str) -> Response:
    body = f"<?xml version='1.0'?><Error><Code>{code}</Code><Message>{message}</Message></Error>"
    return Response(status, body.encode(), {name.replace("_", "-"): value for name, value in headers.items()})


def at_random(seed: int, rate: float, faults: tuple[str, ...] = FAULTS) -> Callable[[Request], Fault]:
    rng = Random(seed)
    return lambda _: rng.choice(faults) if rng.random() < rate else None


class StoreProxy(WebServer):
    """`fault` chooses what happens to each request.

    Once `keys` is set the proxy checks signatures itself and asks the server anonymously, since SeaweedFS knows only
    session tokens of its own making.
    """

    def __init__(self, upstream_port: int, certificate: Path | None = None) -> None:
        super().__init__(certificate)
        self.upstream_port = upstream_port
        self.fault: Callable[[Request], Fault] = lambda _: None
        self.injected: Counter[str] = Counter()
        self.keys: dict[str, Key] | None = None
        self.expired: set[str] = set()
        self.page_size: int | None = None  # of listings, for requests without a signature
        self.local = threading.local()

    def refusal(self, request: Request) -> Response | None:
        if self.keys is None:
            return None
        key = self.keys.get(claimed_key(request) or "")
        if key is None:
            return s3_error(403, "InvalidAccessKeyId")
        if not signed_by_aws_key(request, key):
            return s3_error(403, "SignatureDoesNotMatch")
        return s3_error(400, "ExpiredToken", f"The token {key.token} has expired.") if key.id in self.expired else None

    def forward(self, request: Request, fault: Fault) -> Response:
        headers = {name.lower(): value for name, value in request.headers.items()}
        target = request.target
        if self.keys is not None:
            headers = {name: value for name, value in headers.items() if name in ("host", "range")}
        if self.page_size and "list-type" in request.query:
            target += f"&max-keys={self.page_size}"
        if fault == "whole":
            headers.pop("range", None)
        elif fault == "shifted" and "range" in headers:
            headers["range"] = "bytes=1-"
        if not hasattr(self.local, "upstream"):
            self.local.upstream = HTTPConnection("127.0.0.1", self.upstream_port)
        self.local.upstream.request(request.method, target, request.body or None, headers)
        reply = self.local.upstream.getresponse()
        return Response(
            reply.status, reply.read(), {name: reply.headers[name] for name in FORWARDED if name in reply.headers}
        )

    def serve(self, handler: Handler, request: Request) -> None:
        fault = self.refusal(request) or self.fault(request)
        if isinstance(fault, Response):
            return handler.send(fault)
        if fault:
            self.injected[fault] += 1
        if fault in ("error", "throttle"):
            handler.send(s3_error(500, "InternalError") if fault == "error" else s3_error(503, "SlowDown"))
        elif fault == "reset":
            handler.connection.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
            handler.connection.close()
            handler.close_connection = True
        elif fault in ("short", "stall"):
            response = self.forward(request, fault)
            handler.send(response, only=len(response.body) // 2)
            self.closing.wait(60 if fault == "stall" else 0)
        else:
            handler.send(self.forward(request, fault))
        return None
