"""A throw-away PostgreSQL cluster."""

import os
import shutil
import socket
import subprocess
import tempfile
import time
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, Self

import psycopg
from psycopg.adapt import AdaptersMap
from psycopg.types.string import TextLoader

from support.session import Session

SERVER_USER = "nobody" if os.geteuid() == 0 else None  # PostgreSQL refuses to run as root
RECOVERY_SECONDS = 60

# These would lend the server the developer's own settings and identities.
FOREIGN_VARIABLES = ("PG", "AWS_", "ALIBABA_CLOUD_", "AZURE_", "IDENTITY_", "GOOGLE_")


def free_port() -> int:
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return int(probe.getsockname()[1])


class Cluster:
    """Runs the installation that `pg_config` or $PG_CONFIG names, where paimon_fdw must be installed.

    It listens on a socket in its own folder, and with `tcp` on a loopback port too. `settings` are lines for
    postgresql.conf, and `environment` is added to the server's.
    """

    def __init__(
        self,
        settings: Sequence[str] = (),
        *,
        tcp: bool = False,
        environment: Mapping[str, str] | None = None,
        pg_config: str | Path | None = None,
    ) -> None:
        pg_config = pg_config or os.environ.get("PG_CONFIG", "pg_config")
        self.bin = Path(subprocess.check_output([pg_config, "--bindir"], text=True).strip())
        self.folder = Path(tempfile.mkdtemp(prefix="paimon_fdw-cluster-"))
        self.data = self.folder / "data"
        self.port = free_port() if tcp else 5432
        self.environment = {name: value for name, value in os.environ.items() if not name.startswith(FOREIGN_VARIABLES)}
        self.environment |= {"LC_ALL": "C", "AWS_EC2_METADATA_DISABLED": "true", **(environment or {})}
        self.settings = [f"listen_addresses='{'127.0.0.1' * tcp}'", f"unix_socket_directories='{self.folder}'"]
        self.settings += [f"port={self.port}", "fsync=off", "jit=off", "timezone=UTC", "lc_messages=C", *settings]
        if SERVER_USER:
            shutil.chown(self.folder, SERVER_USER)

    def __enter__(self) -> Self:
        if not self.data.exists():
            self.initdb()
        (self.data / "postgresql.conf").write_text("\n".join(self.settings) + "\n")
        self.start()
        return self

    def __exit__(self, *_: object) -> None:
        if (self.data / "postmaster.pid").exists():
            # Backends write their line counts as they exit, which an immediate stop would cut short.
            self.stop("fast" if os.environ.get("COVERAGE") else "immediate")
        shutil.rmtree(self.folder)

    def initdb(self, *arguments: str) -> None:
        flags = ["--no-sync", "--auth=trust", "--username=postgres", "--encoding=UTF8", "--locale=C"]
        self.run("initdb", "-D", self.data, *flags, *arguments)

    def start(self) -> None:
        self.run("pg_ctl", "start", "-D", self.data, "--log", self.folder / "log")

    def stop(self, mode: str = "fast") -> None:
        self.run("pg_ctl", "stop", "-D", self.data, "--mode", mode)

    def run(self, program: str, *arguments: str | Path) -> str:
        """Runs one of PostgreSQL's programs as the server's user, aimed at this cluster, and returns its output."""
        address = {"PGHOST": str(self.folder), "PGPORT": str(self.port), "PGUSER": "postgres"}
        command = [self.bin / program, *arguments]
        done = subprocess.run(
            command,
            cwd=self.folder,
            user=SERVER_USER,
            env=self.environment | address,
            capture_output=True,
            text=True,
            check=False,
        )
        if done.returncode:
            raise RuntimeError(f"{program} failed:\n{done.stdout}{done.stderr}{self.log()[-2000:]}")
        return done.stdout

    def connect(self, database: str = "postgres", user: str = "postgres", *, text: bool = False) -> Session:
        """An autocommit session; with `text`, values come as the server prints them. Waits out crash recovery."""
        arguments: dict[str, Any] = {"host": str(self.folder), "port": self.port, "dbname": database, "user": user}
        if text:
            arguments["context"] = AdaptersMap()
            arguments["context"].register_loader(0, TextLoader)
        deadline = time.monotonic() + RECOVERY_SECONDS
        while True:
            try:
                return Session.connect(autocommit=True, prepare_threshold=None, **arguments)
            except psycopg.OperationalError as error:
                if "database system is" not in str(error) or time.monotonic() > deadline:
                    raise
                time.sleep(0.1)

    def log(self) -> str:
        path = self.folder / "log"
        return path.read_text(errors="replace") if path.exists() else ""
