"""Prints an image's requirements: those of pyproject.toml with S3, less the names given."""

import re
import sys
import tomllib
from collections.abc import Collection
from pathlib import Path


def requirements(pyproject: Path, without: Collection[str] = ()) -> list[str]:
    project = tomllib.loads(pyproject.read_text())["project"]
    wanted = project["dependencies"] + project["optional-dependencies"]["s3"]
    named = {re.split(r"[^\w.-]", line)[0]: line for line in wanted}
    if unknown := set(without) - named.keys():
        raise SystemExit(f"{pyproject} does not require {', '.join(sorted(unknown))}")
    return [line for name, line in named.items() if name not in without]


if __name__ == "__main__":
    print(*requirements(Path("pyproject.toml"), sys.argv[1:]), sep="\n")
