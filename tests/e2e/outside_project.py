"""A CMake project that uses the installed library, made of the manual's own example."""

import re

from harness import ROOT

PRINTS = "0 1 1 2 "


def write_project(folder):
    manual = (ROOT / "docs/library.md").read_text()
    cmake, program = (
        re.search(rf"^```{kind}\n(.*?)^```", manual, re.S | re.M)[1] for kind in ("cmake", "cpp")
    )
    folder.mkdir()
    (folder / "CMakeLists.txt").write_text(cmake)
    (folder / "main.cc").write_text(program + "int main() { return Run().ok() ? 0 : 1; }\n")
