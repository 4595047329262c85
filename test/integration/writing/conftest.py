"""The fixtures of the tests of writing."""

from pathlib import Path

import pytest

from support.session import Session
from support.writing import make_warehouse


@pytest.fixture
def cold(db: Session, scratch: Path) -> Path:
    """The empty warehouse of the updatable server `cold`."""
    folder = make_warehouse(scratch)
    db.create_server(folder, "cold", updatable="true")
    return folder
