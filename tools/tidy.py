"""Runs clang-tidy in parallel, and remembers which sources were clean."""

import functools
import hashlib
import json
import shlex
import subprocess
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Compilation:
    source: Path
    directory: Path
    compiler: str
    flags: list[str]


def read_compilations(build_dir: Path) -> dict[Path, Compilation]:
    compilations = {}
    for entry in json.loads((build_dir / "compile_commands.json").read_text()):
        compiler, *words = shlex.split(entry["command"])
        output = words.index("-o")
        del words[output : output + 2]
        flags = [word for word in words if word not in ("-c", "-Werror", entry["file"])]
        source = Path(entry["file"]).resolve()
        compilations[source] = Compilation(source, Path(entry["directory"]), compiler, flags)
    return compilations


@functools.cache
def digest_of(path: Path) -> str:
    return hashlib.sha256(path.read_bytes()).hexdigest()


class Tidy:
    """A clean result is an empty file in the cache, named by a hash of all that could change it."""

    def __init__(self, root: Path, build_dir: Path, cache_dir: Path) -> None:
        self._root = root
        self._build_dir = build_dir
        self._cache_dir = cache_dir
        self._version = subprocess.check_output(["clang-tidy", "--version"], text=True)

    def check(self, sources: Sequence[Path], jobs: int) -> bool:
        """Prints the findings in these sources, named from the root. True if there are none."""
        compilations = read_compilations(self._build_dir)
        built = []
        for source in sources:
            if compilation := compilations.get(self._root / source):
                built.append(compilation)
            else:
                print(f"lint: clang-tidy skips {source}, which this build leaves out")
        self._cache_dir.mkdir(parents=True, exist_ok=True)
        with ThreadPoolExecutor(jobs) as pool:
            results = list(pool.map(self._check_one, built))
        return all(results)

    def _check_one(self, compilation: Compilation) -> bool:
        name = compilation.source.relative_to(self._root)
        key = self._key(compilation)
        if key and (self._cache_dir / key).exists():
            print(f"lint: clang-tidy {name} (unchanged)", flush=True)
            return True
        done = subprocess.run(
            ["clang-tidy", "--quiet", compilation.source, "--", *compilation.flags],
            cwd=compilation.directory,
            capture_output=True,
            text=True,
        )
        clean = done.returncode == 0
        findings = "" if clean else done.stdout + done.stderr
        print(f"lint: clang-tidy {name}\n{findings}", end="", flush=True)
        if clean and key:
            (self._cache_dir / key).touch()
        return clean

    def _key(self, compilation: Compilation) -> str | None:
        """The same in every checkout. None if the source can't be preprocessed."""
        rule = subprocess.run(
            [compilation.compiler, *compilation.flags, "-M", compilation.source],
            cwd=compilation.directory,
            capture_output=True,
            text=True,
        )
        if rule.returncode != 0:
            return None
        _target, *included = shlex.split(rule.stdout.replace("\\\n", " "))
        inputs = [compilation.directory / name for name in included]
        for folder in compilation.source.relative_to(self._root).parents:
            inputs += (self._root / folder).glob(".clang-tidy")
        facts = [self._version, *compilation.flags, *(f"{p} {digest_of(p)}" for p in inputs)]
        text = "\n".join(facts).replace(str(self._build_dir), "BUILD")
        return hashlib.sha256(text.replace(str(self._root), "ROOT").encode()).hexdigest()
