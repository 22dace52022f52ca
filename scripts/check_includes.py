"""Checks that includes point one way, and that no format includes another."""

import re
import sys
from pathlib import Path

# A folder may include those of a lower rank, and itself.
RANKS = {"core": 0, "graph": 1, "converters": 2, "rules": 2, "lib": 3, "cli": 4, "server": 4}
# What several formats need.
SHARED = {
    "rows",
    "pickle",
    "text",
    "markup",
    "codec",
    "archive",
    "dtype",
    "folder",
    "arrow_schema",
    "sql",
}


def fault(source: tuple[str, ...], target: tuple[str, ...]) -> str | None:
    # The public header includes nothing of ours.
    if target == ("lib", "into.h"):
        return None
    if target[0] not in RANKS:
        return "is not named from the top of the project"
    if source[0] != target[0]:
        return None if RANKS[target[0]] < RANKS[source[0]] else "points the wrong way"
    in_formats = source[0] == "converters" and len(source) > 2
    if in_formats and target[1] != source[1] and target[1] not in SHARED:
        return "belongs to another format"
    return None


def main(root: Path) -> int:
    count = 0
    for path in sorted(path for folder in RANKS for path in (root / folder).rglob("*.[ch]")):
        source = path.relative_to(root)
        for name in re.findall(r'^#include "(.*)"', path.read_text(), re.M):
            if why := fault(source.parts, Path(name).parts):
                print(f"{source}: {name} {why}")
                count += 1
    return 1 if count else 0


if __name__ == "__main__":
    sys.exit(main(Path(sys.argv[1] if len(sys.argv) > 1 else ".")))
