"""A real S3 server on loopback: SeaweedFS, from conda-forge."""

import json
import shutil
import subprocess
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from http.client import HTTPConnection
from pathlib import Path
from typing import Self
from urllib.parse import quote

from support.cluster import free_port

KEYS = {"access_key_id": "READERKEYID", "secret_access_key": "reader/secret+key"}
WRITER_KEYS = {"access_key_id": "WRITERKEYID", "secret_access_key": "writer/secret+key"}
STRANGER_KEYS = {"access_key_id": "STRANGERKEYID", "secret_access_key": "stranger-secret"}

# KEYS read every bucket, WRITER_KEYS also write, and STRANGER_KEYS read none that exists. Anyone reads "public".
IDENTITIES = [
    ("reader", KEYS, ["Read", "List"]),
    ("writer", WRITER_KEYS, ["Read", "List", "Write"]),
    ("stranger", STRANGER_KEYS, ["Read:elsewhere"]),
]
ANONYMOUS = {"name": "anonymous", "actions": ["Read:public", "List:public"]}

DOMAIN = "s3.localhost"  # libcurl takes every name below localhost to be loopback
SERVICES = ("master", "volume", "filer", "s3")
STARTUP_SECONDS = 90
FOLDER_MODE = 1 << 31  # in Go's file modes


class Seaweed:
    def __init__(self, weed: Path) -> None:
        self.weed = weed
        self.folder = Path(tempfile.mkdtemp(prefix="paimon_fdw-seaweed-"))
        ports: set[int] = set()
        while len(ports) < 8:
            ports.add(free_port())
        self.ports = {f"{service}.port{protocol}": ports.pop() for service in SERVICES for protocol in ("", ".grpc")}
        self.port = self.ports["s3.port"]
        self.url = f"http://127.0.0.1:{self.port}"

    def __enter__(self) -> Self:
        identities = [
            {
                "name": name,
                "credentials": [{"accessKey": keys["access_key_id"], "secretKey": keys["secret_access_key"]}],
                "actions": actions,
            }
            for name, keys, actions in IDENTITIES
        ]
        (self.folder / "s3.json").write_text(json.dumps({"identities": [*identities, ANONYMOUS]}))
        flags = self.ports | {
            "dir": self.folder,
            "ip": "127.0.0.1",
            "ip.bind": "127.0.0.1",
            "master.telemetry": "false",
            "master.peers": "none",
            "master.volumeSizeLimitMB": 1024,
            "volume.max": 100,
            "volume.minFreeSpace": "0",
            "filer.localSocket": self.folder / "filer.sock",
            "s3": "true",
            "s3.config": self.folder / "s3.json",
            "s3.domainName": DOMAIN,
            "s3.ip.bind": "127.0.0.1",
            "s3.localSocket": self.folder / "s3.sock",
            "s3.port.iceberg": 0,
        }
        command = [str(self.weed), f"-logdir={self.folder}", "server", *(f"-{n}={v}" for n, v in flags.items())]
        with open(self.folder / "log", "w") as log:
            self.process = subprocess.Popen(command, cwd=self.folder, env={}, stdout=log, stderr=log)
        try:
            self.wait_until_ready()
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        self.process.kill()
        self.process.wait()
        shutil.rmtree(self.folder)
        for service in SERVICES:  # no flag moves these
            Path(f"/tmp/seaweedfs-{service}-grpc-{self.ports[f'{service}.port.grpc']}.sock").unlink(missing_ok=True)

    def wait_until_ready(self) -> None:
        deadline = time.monotonic() + STARTUP_SECONDS
        while self.process.poll() is None and time.monotonic() < deadline:
            try:
                self.put("public/ready", b"yes")
                if self.ask(self.port, "GET", "/public/ready") == 200:
                    return
            except OSError:
                pass
            time.sleep(0.1)
        raise RuntimeError(f"SeaweedFS did not start:\n{(self.folder / 'log').read_text()[-3000:]}")

    @staticmethod
    def ask(port: int, method: str, path: str, body: bytes | None = None) -> int:
        connection = HTTPConnection("127.0.0.1", port, timeout=30)
        try:
            connection.request(method, quote(path), body)
            return connection.getresponse().status
        finally:
            connection.close()

    def put(self, name: str, content: bytes) -> None:
        """Writes "bucket/key". It goes by SeaweedFS's own interface, which makes the bucket and needs no keys."""
        deadline = time.monotonic() + STARTUP_SECONDS
        while (status := self.ask(self.ports["filer.port"], "PUT", f"/buckets/{name}", content)) != 201:
            if time.monotonic() > deadline:  # a new server makes no volumes for its first 15 seconds
                raise OSError(f"writing {name} gave status {status}")
            time.sleep(0.2)

    def delete(self, name: str) -> None:
        if (status := self.ask(self.ports["filer.port"], "DELETE", f"/buckets/{name}")) != 204:
            raise OSError(f"deleting {name} gave status {status}")

    def upload(self, folder: Path, prefix: str) -> None:
        """Copies the files below a folder to "bucket/prefix"."""
        files = [path for path in folder.rglob("*") if path.is_file()]
        with ThreadPoolExecutor(4) as pool:
            list(pool.map(lambda path: self.put(f"{prefix}/{path.relative_to(folder)}", path.read_bytes()), files))

    def download(self, prefix: str, folder: Path) -> None:
        """Copies the files below "bucket/prefix" to a folder."""
        connection = HTTPConnection("127.0.0.1", self.ports["filer.port"], timeout=30)

        def get(path: str, query: str = "") -> bytes:
            connection.request("GET", quote(path) + query, headers={"Accept": "application/json"})
            return connection.getresponse().read()

        def copy(path: str, target: Path) -> None:
            target.mkdir(exist_ok=True)
            for entry in json.loads(get(f"{path}/", "?limit=100000")).get("Entries") or []:
                child = target / entry["FullPath"].rpartition("/")[2]
                if entry["Mode"] & FOLDER_MODE:
                    copy(entry["FullPath"], child)
                else:
                    child.write_bytes(get(entry["FullPath"]))

        with closing(connection):
            copy(f"/buckets/{prefix}", folder)
