"""Azurite and fake-gcs-server on loopback, each with a container or bucket "lake"."""

import json
import subprocess
import tempfile
import time
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from email.message import Message
from email.utils import formatdate
from http.client import HTTPConnection
from pathlib import Path
from typing import Self
from urllib.parse import quote, urlencode

from support.clouds import ACCOUNT, ACCOUNT_KEY, azure_hmac, shared_key
from support.cluster import free_port
from support.fixtures import ROOT
from support.web import Request

STARTUP_SECONDS = 120


class Emulator:
    """Runs within a `with` block. `root` and `mapping` are what a server needs beside the endpoint `url`."""

    name: str
    root: str
    mapping: dict[str, str]

    def __init__(self) -> None:
        self.port = free_port()
        self.url = f"http://127.0.0.1:{self.port}"

    def arguments(self) -> list[str]:
        raise NotImplementedError

    def create_bucket(self) -> None:
        raise NotImplementedError

    def put(self, name: str, content: bytes) -> None:
        raise NotImplementedError

    def __enter__(self) -> Self:
        program = subprocess.check_output([ROOT / "test/tools/emulator", self.name], text=True).strip()
        self.folder = tempfile.TemporaryDirectory(prefix="paimon_fdw-emulator-")
        command = ["env", f"AZURITE_ACCOUNTS={ACCOUNT}:{ACCOUNT_KEY}", program, *self.arguments()]
        self.process = subprocess.Popen(command, cwd=self.folder.name, stdout=subprocess.DEVNULL)
        deadline = time.monotonic() + STARTUP_SECONDS
        while self.process.poll() is None and time.monotonic() < deadline:
            try:
                self.create_bucket()
            except OSError:
                time.sleep(0.2)
            else:
                return self
        self.__exit__()
        raise RuntimeError(f"{self.name} did not start")

    def __exit__(self, *_: object) -> None:
        self.process.kill()
        self.process.wait()
        self.folder.cleanup()

    def send(self, method: str, target: str, body: bytes, headers: dict[str, str]) -> None:
        connection = HTTPConnection("127.0.0.1", self.port, timeout=60)
        try:
            connection.request(method, target, body, headers)
            if (status := connection.getresponse().status) not in (200, 201):
                raise OSError(f"{method} {target} gave status {status}")
        finally:
            connection.close()

    def upload(self, warehouse: Path, folders: Iterable[str]) -> None:
        """Copies these folders of a warehouse to the same places below `root`."""
        files = [path for folder in folders for path in (warehouse / folder).rglob("*") if path.is_file()]
        with ThreadPoolExecutor(4) as pool:
            list(pool.map(lambda path: self.put(str(path.relative_to(warehouse)), path.read_bytes()), files))


class Azurite(Emulator):
    name, root, mapping = "azurite", f"abfss://lake@{ACCOUNT}.dfs.core.windows.net", {"account_key": ACCOUNT_KEY}

    def arguments(self) -> list[str]:
        flags = ["--disableTelemetry", "--inMemoryPersistence", "--silent"]
        return ["--blobHost", "127.0.0.1", "--blobPort", str(self.port), *flags]

    def signed_put(self, target: str, body: bytes, headers: dict[str, str]) -> None:
        message = Message()
        common = {"x-ms-date": formatdate(usegmt=True), "x-ms-version": "2020-10-02", "Content-Length": str(len(body))}
        for name, value in (common | headers).items():
            message[name] = value
        request = Request("PUT", f"/{ACCOUNT}/lake{target}", message, body)
        self.send("PUT", request.target, body, dict(message.items()) | {"Authorization": shared_key(request)})

    def create_bucket(self) -> None:
        self.signed_put("?restype=container", b"", {})

    def put(self, name: str, content: bytes) -> None:
        self.signed_put(f"/{quote(name)}", content, {"x-ms-blob-type": "BlockBlob"})

    @staticmethod
    def sas_token() -> str:
        """An account's signature to read and list."""
        fields = {"sp": "rl", "ss": "b", "srt": "co", "st": "", "se": "2099-01-01T00:00:00Z", "sip": "", "spr": ""}
        fields["sv"] = "2020-10-02"
        fields["sig"] = azure_hmac("\n".join([ACCOUNT, *fields.values(), ""]))
        return urlencode({name: value for name, value in fields.items() if value})


class FakeGcs(Emulator):
    name, root, mapping = "fake-gcs-server", "gs://lake", {"credential_provider": "anonymous"}

    def arguments(self) -> list[str]:
        return f"-scheme http -host 127.0.0.1 -port {self.port} -backend memory -log-level error".split()

    def create_bucket(self) -> None:
        self.send("POST", "/storage/v1/b", json.dumps({"name": "lake"}).encode(), {})

    def put(self, name: str, content: bytes) -> None:
        self.send("POST", f"/upload/storage/v1/b/lake/o?uploadType=media&name={quote(name, safe='')}", content, {})
