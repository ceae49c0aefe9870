"""The .npy files that `devbroker nonzero` reads, refuses and writes."""

import resource
import signal
import struct

import numpy as np
import pytest

from harness import BAD_INPUT, FAILED, MIB, SELECTOR, assert_argwhere, npy, sparse

ON_DEVICE = ["--device", SELECTOR]


def by_hand(descr="'<i4'", shape="(2,)", data=bytes(8), alignment=64):
    header = f"{{'descr': {descr}, 'fortran_order': False, 'shape': {shape}, }}"
    header += " " * (-(len(header) + 11) % alignment) + "\n"
    return b"\x93NUMPY\x01\x00" + struct.pack("<H", len(header)) + header.encode() + data


@pytest.mark.parametrize("version", [(1, 0), (2, 0), (3, 0)], ids=str)
def test_every_version(broker, version):
    array = sparse((5, 6))
    assert_argwhere(broker.nonzero(npy(array, version)), array)


def test_header_padded_to_16_bytes(broker):
    array = sparse((5, 6), "<i4")
    content = by_hand(shape="(5, 6)", data=array.tobytes(), alignment=16)
    assert (len(content) - array.nbytes) % 64 != 0
    assert_argwhere(broker.nonzero(content), array)


# Each file, and a word that the complaint about it must have.
BAD_FILES = {
    "empty": (b"", "empty"),
    "text": (b"1,2,3\n4,5,6\n", ".npy"),
    "future version": (b"\x93NUMPY\x09\x00" + npy([1])[8:], "version"),
    "cut in the header": (npy([1])[:30], "header"),
    "enormous header": (b"\x93NUMPY\x02\x00\xff\xff\xff\xff{", "header"),
    "cut in the data": (npy(np.ones(100))[:-1], "bytes"),
    "cut in streamed data": (npy(np.ones(MIB))[:-1], "bytes"),
    "data past the shape": (by_hand(data=bytes(12)), "bytes"),
    "strings": (npy(["a", "b"]), "U1"),
    "objects": (npy(np.array([None, 1])), "object"),
    "records": (npy(np.zeros(2, [("x", "i4")])), "structured"),
    "negative dimension": (by_hand(shape="(-2,)"), "shape"),
    "overflowing shape": (by_hand(shape=f"({2**40}, {2**40})"), "shape"),
    "rank 65": (by_hand(shape=str((1,) * 65), data=bytes(4)), "64"),
}


@pytest.mark.parametrize("name", BAD_FILES)
@pytest.mark.parametrize("from_pipe", [False, True], ids=["file", "pipe"])
def test_bad_file_is_refused_and_the_old_output_survives(broker, tmp_path, name, from_pipe):
    content, word = BAD_FILES[name]
    (tmp_path / "in").write_bytes(content)
    (tmp_path / "out").write_text("earlier")
    command = ["nonzero", "-" if from_pipe else "in", "-o", "out", *ON_DEVICE]
    assert word in broker.fails(BAD_INPUT, *command, stdin=content, cwd=tmp_path)
    assert (tmp_path / "out").read_text() == "earlier"
    assert sorted(path.name for path in tmp_path.iterdir()) == ["in", "out"]


def test_missing_file_and_folder(broker, tmp_path):
    assert "absent.npy" in broker.fails(BAD_INPUT, "nonzero", tmp_path / "absent.npy")
    assert str(tmp_path) in broker.fails(BAD_INPUT, "nonzero", tmp_path)
    output = tmp_path / "absent/out.npy"
    assert "absent" in broker.fails(BAD_INPUT, "nonzero", "-", "-o", output, stdin=npy([1]))


def test_output_replaces_the_old_file_in_one_step(broker, tmp_path):
    output = tmp_path / "out.npy"
    output.write_text("earlier")
    with output.open() as reader:
        broker.ok("nonzero", "-", "-o", output, *ON_DEVICE, stdin=npy([0, 1]))
        assert reader.read() == "earlier"
    assert np.load(output).tolist() == [[1]]
    assert list(tmp_path.iterdir()) == [output]


def test_failed_write_leaves_the_old_file(broker, tmp_path):
    def limit_file_size():
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (MIB, MIB))

    output = tmp_path / "out.npy"
    output.write_text("earlier")
    command = ["nonzero", "-", "-o", output, *ON_DEVICE]
    ones = npy(np.ones(MIB, bool))
    assert "out.npy" in broker.fails(FAILED, *command, stdin=ones, preexec_fn=limit_file_size)
    assert output.read_text() == "earlier"
    assert list(tmp_path.iterdir()) == [output]
