"""A mock of the services that hand out temporary keys: STS, a container's endpoint, and instance metadata."""

import itertools
from collections.abc import Callable
from datetime import UTC, datetime, timedelta
from urllib.parse import parse_qsl

from support.signatures import Key, claimed_key, signed_by_aws_key, signed_by_rpc_key
from support.store_proxy import s3_error
from support.web import Request, Response, WebServer, json_response

WEB_TOKEN, CONTAINER_TOKEN, METADATA_TOKEN = "web.identity+token", "container-token", "metadata-token"
EXTERNAL_ID = "shared id"

numbers = itertools.count()


def issue_key(keys: dict[str, Key]) -> Key:
    number = next(numbers)
    key = Key(f"TEMPORARY{number}KEY", f"temporary/secret+{number}", f"session+token/{number}=")
    keys[key.id] = key
    return key


class CredentialService(WebServer):
    """Adds each key that it issues to `keys`. Those of `callers` may assume any role but "forbidden"."""

    def __init__(self) -> None:
        super().__init__()
        self.keys: dict[str, Key] = {}
        self.callers: dict[str, Key] = {}
        self.lifetime = timedelta(hours=1)
        self.intercept: Callable[[Request], Response | None] = lambda _: None
        self.needs_metadata_token = True

    def credentials(self, secret_name: str, token_name: str) -> dict[str, str]:
        key, expiry = issue_key(self.keys), datetime.now(UTC) + self.lifetime
        return {
            "AccessKeyId": key.id,
            secret_name: key.secret,
            token_name: key.token or "",
            "Expiration": expiry.strftime("%Y-%m-%dT%H:%M:%S.%fZ"),
        }

    def may_assume(self, request: Request, form: dict[str, str]) -> bool:
        if "forbidden" in form["RoleArn"] or form.get("ExternalId", EXTERNAL_ID) != EXTERNAL_ID:
            return False
        if form["Action"] != "AssumeRole":
            return form.get("WebIdentityToken", form.get("OIDCToken")) == WEB_TOKEN
        if key := self.callers.get(form.get("AccessKeyId", "")):
            return signed_by_rpc_key(request, key)
        key = self.callers.get(claimed_key(request) or "")
        return key is not None and signed_by_aws_key(request, key)

    def assume_role(self, request: Request) -> Response:
        form = dict(parse_qsl(request.body.decode()))
        if not self.may_assume(request, form):
            return s3_error(403, "AccessDenied", request.body.decode().replace("&", " "))
        if form["Version"] == "2015-04-01":
            return json_response({"Credentials": self.credentials("AccessKeySecret", "SecurityToken")})
        fields = "".join(f"<{n}>{v}</{n}>" for n, v in self.credentials("SecretAccessKey", "SessionToken").items())
        action = form["Action"]
        result = f"<{action}Result><Credentials>{fields}</Credentials></{action}Result>"
        return Response(200, f"<{action}Response>{result}</{action}Response>".encode())

    def metadata(self, request: Request) -> Response:
        is_aws = "/iam/" in request.path
        token = request.headers["X-aws-ec2-metadata-token" if is_aws else "X-aliyun-ecs-metadata-token"]
        if self.needs_metadata_token and token != METADATA_TOKEN:
            return Response(401)
        if request.path.endswith("/security-credentials/"):
            return Response(200, b"the-role\n")
        if not request.path.endswith("/security-credentials/the-role"):
            return Response(404)
        names = ("SecretAccessKey", "Token") if is_aws else ("AccessKeySecret", "SecurityToken")
        return json_response({"Code": "Success"} | self.credentials(*names))

    def answer(self, request: Request) -> Response:
        if instead := self.intercept(request):
            return instead
        if request.method == "POST":
            return self.assume_role(request)
        if (request.method, request.path) == ("PUT", "/latest/api/token"):
            return Response(200, METADATA_TOKEN.encode())
        if request.path.startswith("/latest/meta-data/"):
            return self.metadata(request)
        if request.path == "/container" and request.headers["Authorization"] == CONTAINER_TOKEN:
            return json_response(self.credentials("SecretAccessKey", "Token"))
        return Response(403)
