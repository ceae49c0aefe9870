"""A certificate authority in a folder, through the openssl program."""

import shutil
import time

import pytest

from harness import run

DAY = 86400
_KEY = ["-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes"]
_CONFIG = """[ca]
default_ca = own
[own]
database = index
new_certs_dir = .
rand_serial = yes
default_md = sha256
policy = names
unique_subject = no
copy_extensions = copy
[names]
commonName = supplied
"""


class Authority:
    def __init__(self, folder):
        if not shutil.which("openssl"):
            pytest.skip("needs openssl")
        folder.mkdir()
        self._folder = folder
        self._count = 0
        self.certificate = folder / "ca.pem"
        (folder / "config").write_text(_CONFIG)
        (folder / "index").touch()
        self._openssl(
            "req",
            "-x509",
            *_KEY,
            "-subj",
            f"/CN={folder.name}",
            "-keyout",
            "ca.key",
            "-out",
            "ca.pem",
        )

    def _openssl(self, *arguments):
        done = run(["openssl", *arguments], cwd=self._folder)
        assert done.returncode == 0, done.stderr

    def sign(self, name, seconds=DAY):
        """A certificate that is valid for 127.0.0.1 until `seconds` from now, and its key."""
        self._count += 1
        certificate, key = (self._folder / f"{self._count}.{kind}" for kind in ("pem", "key"))
        start, end = (
            time.strftime("%Y%m%d%H%M%SZ", time.gmtime(time.time() + offset))
            for offset in (-2 * DAY, seconds)
        )
        names = ["-subj", f"/CN={name}", "-addext", "subjectAltName=IP:127.0.0.1"]
        self._openssl("req", *_KEY, *names, "-keyout", key, "-out", "request")
        signer = ["-config", "config", "-cert", "ca.pem", "-keyfile", "ca.key"]
        period = ["-startdate", start, "-enddate", end]
        self._openssl(
            "ca", "-batch", "-notext", *signer, *period, "-in", "request", "-out", certificate
        )
        return certificate, key
