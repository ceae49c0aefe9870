"""Writes a manual page for each program and command, from what its --help prints."""

import argparse
import gzip
import re
import subprocess
from collections.abc import Iterator, Sequence
from pathlib import Path

SECTIONS = {"devbroker": 1, "devbrokerd": 8, "devbroker-kube": 8}
MANUAL = "/usr/share/doc/devbroker/"


def escape(text: str) -> str:
    # The \& keeps a leading dot or quote from being read as a request.
    return "\\&" + text.replace("\\", "\\e").replace("-", "\\-")


def entries(lines: Sequence[str]) -> list[tuple[str, str]]:
    """Terms and their help, which starts after a gap or on the next line."""
    rows = re.split(r"\n(?=  \S)", "\n".join(lines))
    parts = (re.split(r"\s{2,}", row.strip(), maxsplit=1) for row in rows)
    return [(term, " ".join(" ".join(rest).split())) for term, *rest in parts]


def pages(folder: Path, words: Sequence[str], version: str) -> Iterator[tuple[str, str]]:
    """The file name and the text of a command's page, and of its subcommands' pages."""
    printed = subprocess.check_output(
        [words[0], *words[1:], "--help"], executable=folder / words[0], text=True
    )
    head, *blocks = (block.splitlines() for block in re.split(r"\n{2,}", printed.strip()))
    name, section = "-".join(words), SECTIONS[words[0]]
    text = [
        f'.TH {name.upper()} {section} "" "devbroker {version}"',
        ".SH NAME",
        f"{name} \\- {escape(head[0].rstrip('.'))}",
        ".SH SYNOPSIS",
        escape(head[-1].removeprefix("Usage: ")),
    ]
    related = [f"{program}({number})" for program, number in SECTIONS.items() if program != name]
    notes: list[str] = []
    for title, *lines in blocks:
        if title in ("Options:", "Positionals:", "Commands:"):
            text.append(f".SH {title.rstrip(':').upper()}")
            for term, help_text in entries(lines):
                text += [".TP", f".B {escape(term)}", escape(help_text)]
                if title == "Commands:":
                    related.append(f"{name}-{term}({section})")
                    yield from pages(folder, [*words, term], version)
        elif re.fullmatch(r"[\w ]+:", title):
            text += [f".SH {title.rstrip(':').upper()}", ".nf", *map(escape, lines), ".fi"]
        else:
            notes += [".PP", *map(escape, [title, *lines])]
    if notes:
        text += [".SH NOTES", *notes[1:]]
    text += [".SH SEE ALSO", ".ad l", ".nh", escape(", ".join(related)), ".PP", escape(MANUAL)]
    yield f"man{section}/{name}.{section}.gz", "\n".join(text) + "\n"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("programs", type=Path, help="the folder of the programs")
    parser.add_argument("out", type=Path, help="gets the folders man1 and man8")
    options = parser.parse_args()
    version = subprocess.check_output([options.programs / "devbrokerd", "--version"], text=True)
    for program in SECTIONS:
        for name, text in pages(options.programs, [program], version.split()[1]):
            path = options.out / name
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(gzip.compress(text.encode(), mtime=0))


if __name__ == "__main__":
    main()
