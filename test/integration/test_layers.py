"""The check of the layout, which `make lint` runs, finds each kind of fault."""

import pytest

from tools import layers

SOUND = {
    "include/base/a.h": '#include "base/b.h"',
    "include/base/b.h": "#include <stdint.h>",
    "include/write/w.h": "",
    "fdw/base/private.h": "",
    "fdw/base/a.c": '#include "base/private.h"',
    "fdw/exec/e.c": '#include "base/a.h"',
    "fdw/postgres/p.c": '#include "postgres.h"\n#include "write/w.h"',
    "docs/architecture.md": "| `fdw/base` | |\n| `fdw/exec` | |\n| `fdw/postgres` | |",
}


@pytest.mark.parametrize(
    ("changes", "fault"),
    [
        ({}, None),
        ({"fdw/base/x.c": '#include "write/w.h"'}, "base may not include write/w.h"),
        ({"fdw/exec/x.c": '#include "write/w.h"'}, "exec may not include write/w.h"),
        ({"fdw/exec/x.c": '#include "base/private.h"'}, "is private"),
        ({"include/base/b.h": '#include "base/private.h"'}, "is private"),
        ({"fdw/exec/x.c": "#include <postgres.h>"}, "not one of our headers"),
        ({"fdw/exec/x.c": '#include "../base/private.h"'}, "not one of our headers"),
        ({"include/base/a.h": ""}, "include/base/b.h: no other layer uses it"),
        ({f"fdw/exec/{n}.c": "" for n in range(layers.MAX_FILES)}, "too many"),
        ({"fdw/exec/sort/x.c": ""}, "architecture.md lacks it"),
        ({"docs/architecture.md": SOUND["docs/architecture.md"] + "\n| `fdw/io` | |"}, "holds no sources"),
        ({"docs/architecture.md": SOUND["docs/architecture.md"] + " `fdw/base/gone.c`"}, "does not exist"),
        ({"fdw/postgres/x.c": "#if PG_VERSION_NUM"}, "belong in fdw/postgres/compat.h"),
    ],
)
def test_layout_check(tmp_path, changes, fault):
    for name, text in (SOUND | changes).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    assert [fault in found for found in layers.faults(tmp_path)] == ([True] if fault else [])
