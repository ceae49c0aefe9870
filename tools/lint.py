"""Runs every linter, each to its end, and fails if any of them does. The tools are on PATH."""

import argparse
import os
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path

from tidy import Tidy

ROOT = Path(__file__).resolve().parent.parent


def project_files() -> list[Path]:
    """The files that git tracks or would track, relative to the root."""
    command = ["git", "ls-files", "-z", "--cached", "--others", "--exclude-standard"]
    names = subprocess.check_output(command, cwd=ROOT, text=True).split("\0")
    return sorted(Path(name) for name in names if (ROOT / name).is_file())


def is_shell_script(path: Path) -> bool:
    with path.open("rb") as file:
        first_line = file.readline(80).rstrip()
    return first_line.startswith(b"#!") and first_line.endswith(b"sh")


def run(command: str, files: Sequence[Path]) -> bool:
    if not files:
        return True
    print(f"lint: {command}", flush=True)
    return subprocess.run([*command.split(), *map(str, files)]).returncode == 0


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--build-dir", type=Path, required=True)
    parser.add_argument("--cache-dir", type=Path, required=True)
    parser.add_argument("--jobs", type=int, default=1)
    parser.add_argument("paths", type=Path, nargs="*", help="files or folders; by default, all")
    options = parser.parse_args()

    files = project_files()
    if options.paths:
        chosen = set[Path]()
        for path in options.paths:
            matches = {file for file in files if (ROOT / file).is_relative_to(path.resolve())}
            if not matches:
                parser.error(f"{path} holds no file of this project")
            chosen |= matches
        files = sorted(chosen)
    tidy = Tidy(ROOT, options.build_dir.resolve(), options.cache_dir.resolve() / "tidy")
    os.chdir(ROOT)

    def ending_in(*suffixes: str) -> list[Path]:
        return [file for file in files if file.suffix in suffixes]

    python = ending_in(".py")
    passed = {
        "clang-format": run(
            "clang-format --dry-run --Werror", ending_in(".h", ".cc", ".cu", ".cuh")
        ),
        "ruff check": run("ruff check", python),
        "ruff format": run("ruff format --diff", python),
        "mypy": run("mypy", [file for file in python if "tests" not in file.parts]),
        "shellcheck": run("shellcheck", [file for file in files if is_shell_script(file)]),
        "buf": run("buf lint", [Path("proto")] if ending_in(".proto") else []),
        "clang-tidy": tidy.check(ending_in(".cc"), options.jobs),
    }
    if failed := [name for name, ok in passed.items() if not ok]:
        sys.exit(f"lint: findings from {', '.join(failed)}")
    print("lint: no findings")


if __name__ == "__main__":
    main()
