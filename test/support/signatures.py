"""The signatures of AWS and Alibaba Cloud, as a server checks them."""

import base64
import hashlib
import hmac
import re
from dataclasses import dataclass
from urllib.parse import parse_qsl, quote, quote_plus, unquote_plus

from support.web import Request


@dataclass
class Key:
    id: str
    secret: str
    token: str | None = None


def chain(seed: str, *steps: str) -> str:
    key = seed.encode()
    for step in steps:
        key = hmac.digest(key, step.encode(), "sha256")
    return key.hex()


def sha256(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()


def sha1_signature(secret: str, text: str) -> str:
    return base64.b64encode(hmac.digest(secret.encode(), text.encode(), "sha1")).decode()


def claimed_key(request: Request) -> str | None:
    found = re.search(r"(?:Credential=|^acs )([^/:]+)", request.headers.get("Authorization", ""))
    return found and found[1]


def signed_by_aws_key(request: Request, key: Key) -> bool:
    found = re.fullmatch(
        r"AWS4-HMAC-SHA256 Credential=[^/]+/(\S+), SignedHeaders=(\S+), Signature=(\w+)",
        request.headers["Authorization"],
    )
    if not found or request.headers["x-amz-security-token"] != key.token:
        return False
    scope, names, signature = found.groups()
    query = "&".join(f"{name}={quote(value, safe='')}" for name, value in sorted(request.query.items()))
    headers = [f"{name}:{request.headers[name]}" for name in names.split(";")]
    canonical = [request.method, request.path, query, *headers, "", names, hashlib.sha256(request.body).hexdigest()]
    text = "\n".join(["AWS4-HMAC-SHA256", request.headers["x-amz-date"], scope, sha256("\n".join(canonical))])
    return signature == chain(f"AWS4{key.secret}", *scope.split("/"), text)


def headers_named(request: Request, prefix: str) -> list[str]:
    return sorted(
        f"{name.lower()}:{value}" for name, value in request.headers.items() if name.lower().startswith(prefix)
    )


def signed_by_dlf_key(request: Request, key: Key, region: str) -> bool:
    time = request.headers.get("x-dlf-date", "")
    scope = f"{time[:8]}/{region}/DlfNext/aliyun_v4_request"
    query = "&".join(f"{name}={quote_plus(value, safe='*')}" for name, value in sorted(request.query.items()))
    of_body = [*headers_named(request, "content-md5"), *headers_named(request, "content-type")] if request.body else []
    canonical = [request.method, request.path, query, *of_body, *headers_named(request, "x-dlf-"), "UNSIGNED-PAYLOAD"]
    text = "\n".join(["DLF4-HMAC-SHA256", time, scope, sha256("\n".join(canonical))])
    signature = chain(f"aliyun_v4{key.secret}", *scope.split("/"), text)
    return (
        request.headers["x-dlf-security-token"] == key.token
        and request.headers["Authorization"] == f"DLF4-HMAC-SHA256 Credential={key.id}/{scope},Signature={signature}"
    )


def signed_by_openapi_key(request: Request, key: Key) -> bool:
    query = "&".join(f"{name}={value}" for name, value in sorted(request.query.items()))
    lines = [request.headers.get(name, "") for name in ("Accept", "Content-MD5", "Content-Type", "Date")]
    resource = unquote_plus(request.path) + (f"?{query}" if query else "")
    signature = sha1_signature(
        key.secret, "\n".join([request.method, *lines, *headers_named(request, "x-acs-"), resource])
    )
    return (
        request.headers["x-acs-security-token"] == key.token
        and request.headers["Authorization"] == f"acs {key.id}:{signature}"
    )


def signed_by_rpc_key(request: Request, key: Key) -> bool:
    form = dict(parse_qsl(request.body.decode()))
    signature = form.pop("Signature", None)
    canonical = "&".join(f"{name}={quote(value, safe='')}" for name, value in sorted(form.items()))
    return signature == sha1_signature(f"{key.secret}&", f"POST&%2F&{quote(canonical, safe='')}")
