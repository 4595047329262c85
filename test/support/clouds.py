"""Mocks of Azure's Blob service and Google Cloud Storage, and of their identity services, written from their references."""

import base64
import hmac
import itertools
import json
import re
import subprocess
from collections.abc import Callable
from pathlib import Path
from urllib.parse import parse_qsl, unquote
from xml.sax.saxutils import escape

from support.signatures import headers_named
from support.web import Request, Response, WebServer, json_response

ACCOUNT, ACCOUNT_KEY = "lakeaccount", base64.b64encode(b"the account's key, which is long" * 2).decode()
SAS = {"sv": "2020-10-02", "se": "2099-01-01T00:00:00Z", "sp": "rl", "sig": "sig+na/ture="}
TENANT, CLIENT, CLIENT_SECRET, FEDERATED_TOKEN = "the-tenant", "the-client", "client+secret~", "federated.token"
IDENTITY_HEADER, SERVICE_ACCOUNT, REFRESH_TOKEN = "identity-header", "reader@project.example", "refresh/token"
AUDIENCE = "https://oauth2.googleapis.com/token"  # whichever address an assertion is sent to
PAGE_SIZE = 3

SIGNED_HEADERS = (
    "Content-Encoding Content-Language Content-Length Content-MD5 Content-Type Date "
    "If-Modified-Since If-Match If-None-Match If-Unmodified-Since Range"
).split()


def azure_hmac(text: str) -> str:
    return base64.b64encode(hmac.digest(base64.b64decode(ACCOUNT_KEY), text.encode(), "sha256")).decode()


def shared_key(request: Request) -> str:
    """The Authorization header that a request must have."""
    lines = [request.method, *("" if (value := request.headers.get(n, "")) == "0" else value for n in SIGNED_HEADERS)]
    lines += [*headers_named(request, "x-ms-"), f"/{ACCOUNT}{request.path}"]
    lines += [f"{name}:{value}" for name, value in sorted(request.query.items())]
    return f"SharedKey {ACCOUNT}:" + azure_hmac("\n".join(lines))


def make_service_account_key(folder: Path) -> dict[str, str]:
    """Leaves the private key in the folder too, for `IdentityService` to verify with."""
    command = ["openssl", "genpkey", "-algorithm", "RSA", "-pkeyopt", "rsa_keygen_bits:1024"]
    pem = subprocess.run(command, check=True, capture_output=True, text=True).stdout
    (folder / "key.pem").write_text(pem)
    return {"type": "service_account", "client_email": SERVICE_ACCOUNT, "private_key": pem}


class IdentityService(WebServer):
    """Microsoft Entra ID, Google's token service, and both clouds' metadata services. It adds to `tokens`."""

    numbers = itertools.count()

    def __init__(self, folder: Path) -> None:
        super().__init__()
        self.folder = folder
        self.tokens: set[str] = set()

    def is_assertion(self, assertion: str) -> bool:
        signed, _, signature = assertion.rpartition(".")
        (self.folder / "signature").write_bytes(base64.urlsafe_b64decode(signature + "=="))
        command = ["openssl", "dgst", "-sha256", "-prverify", "key.pem", "-signature", "signature"]
        done = subprocess.run(command, input=signed.encode(), cwd=self.folder, capture_output=True, check=False)
        claims = json.loads(base64.urlsafe_b64decode(signed.split(".")[1] + "=="))
        return done.returncode == 0 and (claims["iss"], claims["aud"]) == (SERVICE_ACCOUNT, AUDIENCE)

    def accepts(self, request: Request) -> bool:
        form = dict(parse_qsl(request.body.decode()))
        if request.path == f"/{TENANT}/oauth2/v2.0/token":
            proven = form.get("client_secret") == CLIENT_SECRET or form.get("client_assertion") == FEDERATED_TOKEN
            return proven and (form["client_id"], form["scope"]) == (CLIENT, "https://storage.azure.com/.default")
        if request.path == "/token":
            return (
                self.is_assertion(form["assertion"]) if "assertion" in form else form["refresh_token"] == REFRESH_TOKEN
            )
        name, value = {
            "/metadata/identity/oauth2/token": ("Metadata", "true"),
            "/app-service": ("X-IDENTITY-HEADER", IDENTITY_HEADER),
            "/computeMetadata/v1/instance/service-accounts/default/token": ("Metadata-Flavor", "Google"),
        }[request.path]
        return request.headers[name] == value

    def answer(self, request: Request) -> Response:
        if not self.accepts(request):
            return json_response({"error": "invalid_client", "error_description": request.body.decode()}, 401)
        self.tokens.add(token := f"access.token.{next(self.numbers)}")
        return json_response({"access_token": token, "expires_in": "3599" if request.method == "GET" else 3599})


class FolderStore(WebServer):
    """Serves a folder's files as the bucket or container "lake"."""

    def __init__(self, folder: Path) -> None:
        super().__init__()
        self.folder = folder
        self.tokens: set[str] = set()
        self.is_public = False
        self.intercept: Callable[[Request], Response | None] = lambda _: None

    def has_token(self, request: Request) -> bool:
        return request.headers.get("Authorization", "").removeprefix("Bearer ") in self.tokens

    def page(self, prefix: str, after: str) -> tuple[list[str], str]:
        """Names, of which a folder's ends in a slash, and the token of the next page."""
        folder = prefix[: prefix.rfind("/") + 1]
        names = sorted(folder + path.name + "/" * path.is_dir() for path in (self.folder / folder).glob("*"))
        names = [name for name in names if name > after and name.startswith(prefix)]
        return names[:PAGE_SIZE], names[PAGE_SIZE - 1] if len(names) > PAGE_SIZE else ""

    def download(self, request: Request, name: str) -> Response | None:
        if not (self.folder / name).is_file():
            return None
        content = (self.folder / name).read_bytes()
        if not (asked := re.fullmatch(r"bytes=(\d*)-(\d+)", request.headers.get("Range", ""))):
            return Response(200, content)
        first = int(asked[1]) if asked[1] else max(len(content) - int(asked[2]), 0)
        part = content[first : int(asked[2]) + 1] if asked[1] else content[first:]
        headers = {"Content-Range": f"bytes {first}-{first + len(part) - 1}/{len(content)}"}
        return Response(206, part, headers) if part else Response(416)


def azure_error(status: int, code: str, message: str = "") -> Response:
    body = f"\ufeff<?xml version='1.0'?><Error><Code>{code}</Code><Message>{escape(message)}\nRequestId:1</Message></Error>"
    return Response(status, body.encode())


class AzureStore(FolderStore):
    def refusal(self, request: Request) -> Response | None:
        authorization = request.headers.get("Authorization", "")
        if authorization.startswith("Bearer"):
            return None if self.has_token(request) else azure_error(401, "InvalidAuthenticationInfo", authorization)
        if not authorization and "sig" not in request.query:
            return None if self.is_public else azure_error(404, "ResourceNotFound")
        is_right = authorization == shared_key(request) if authorization else SAS.items() <= request.query.items()
        return None if is_right else azure_error(403, "AuthenticationFailed", request.target)

    def answer(self, request: Request) -> Response:
        if instead := self.refusal(request) or self.intercept(request):
            return instead
        _, account, container, *name = unquote(request.path).split("/", 3)
        if (account, container) != (ACCOUNT, "lake"):
            return azure_error(404, "ContainerNotFound")
        if request.headers.get("Range", "").startswith("bytes=-"):
            return azure_error(400, "InvalidHeaderValue")
        if name:
            return self.download(request, name[0]) or azure_error(404, "BlobNotFound")
        names, marker = self.page(request.query.get("prefix", ""), request.query.get("marker", ""))
        tags = [("BlobPrefix" if name.endswith("/") else "Blob", escape(name)) for name in names]
        blobs = "".join(f"<{tag}><Name>{name}</Name></{tag}>" for tag, name in tags)
        results = f"<Blobs>{blobs}</Blobs><NextMarker>{escape(marker)}</NextMarker>"
        return Response(200, f"<EnumerationResults>{results}</EnumerationResults>".encode())


class GoogleStore(FolderStore):
    def answer(self, request: Request) -> Response:
        if not self.is_public and not self.has_token(request):
            return json_response({"error": {"message": f"Invalid: {request.headers['Authorization']}"}}, 401)
        if instead := self.intercept(request):
            return instead
        bucket, _, *name = request.path.removeprefix("/storage/v1/b/").split("/")
        if bucket != "lake":
            return Response(404, b"The specified bucket does not exist.")
        if name and request.query["alt"] == "media":
            return self.download(request, unquote(name[0])) or Response(404, b"No such object")
        names, token = self.page(request.query["prefix"], request.query.get("pageToken", ""))
        page = {
            "items": [{"name": name} for name in names if not name.endswith("/")],
            "prefixes": [name for name in names if name.endswith("/")],
            "nextPageToken": token,
        }
        return json_response({member: value for member, value in page.items() if value})
