"""What a backend holds between statements, and the CPU time that it has taken."""

import os
from pathlib import Path

from support.session import Session


def private_memory(session: Session) -> int:
    return int(session.value("SELECT sum(used_bytes) FROM pg_backend_memory_contexts"))


def resident_memory(session: Session) -> int:
    """Unlike the server's own figures, this has what libraries took with malloc."""
    status = Path(f"/proc/{session.info.backend_pid}/status").read_text()
    return 1024 * int(status.split("RssAnon:")[1].split()[0])


def cpu_seconds(session: Session) -> float:
    return int(Path(f"/proc/{session.info.backend_pid}/schedstat").read_text().split()[0]) / 1e9


def descriptors(session: Session) -> list[str]:
    return [os.path.realpath(link) for link in Path(f"/proc/{session.info.backend_pid}/fd").iterdir()]


def open_files(session: Session, folder: Path) -> list[str]:
    """The backend's descriptors of files below a folder."""
    return [target for target in descriptors(session) if target.startswith(str(folder))]


def open_sockets(session: Session) -> list[str]:
    return [target for target in descriptors(session) if "socket:" in target]


def assert_nothing_held(session: Session, warehouse: Path) -> None:
    assert int(session.value("SELECT sum(pins) FROM paimon_cache_stats")) == 0
    assert open_files(session, warehouse) == []
