"""Tokens and certificates, from arguments or else from the environment."""

import os
import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import TypeAlias

from ._errors import BadRequestError

File: TypeAlias = str | os.PathLike[str] | None

_MAX_FILE_BYTES = 1 << 20
_CERTIFICATE = b"-----BEGIN CERTIFICATE-----"


@dataclass(frozen=True)
class Secrets:
    """What is absent is empty. The last three are PEM."""

    token: str = field(repr=False)
    ca: bytes
    certificate: bytes
    key: bytes = field(repr=False)

    def any(self) -> bool:
        return bool(self.token or self.ca or self.certificate)


def _read(given: File, variable: str, what: str, mark: bytes = b"") -> bytes:
    if not (path := os.fspath(given or os.environ.get(variable, ""))):
        return b""
    # A secret is easily given in place of its file.
    name = "'dbk_...'" if "dbk_" in path else repr(path)
    try:
        with Path(path).open("rb") as file:
            content = file.read(_MAX_FILE_BYTES)
    except OSError as error:
        raise BadRequestError(f"can't read the {what} file {name}: {error.strerror}") from None
    if not content.strip() or mark not in content:
        raise BadRequestError(f"{name} holds no {what}{' in PEM form' if mark else ''}")
    return content


def read_secrets(
    token: str | None = None,
    token_file: File = None,
    ca_file: File = None,
    certificate_file: File = None,
    key_file: File = None,
) -> Secrets:
    """No error repeats a secret."""
    if not token and not token_file:
        token = os.environ.get("DEVBROKER_TOKEN")
    if not token:
        token = _read(token_file, "DEVBROKER_TOKEN_FILE", "token").decode("utf-8-sig", "replace")
    if not re.fullmatch("[!-~]{0,1024}", token := token.strip()):
        raise BadRequestError(
            "the token is malformed; give just the one word that `devbroker token create` printed"
        )
    secrets = Secrets(
        token,
        _read(ca_file, "DEVBROKER_TLS_CA", "CA certificate", _CERTIFICATE),
        _read(certificate_file, "DEVBROKER_TLS_CERT", "client certificate", _CERTIFICATE),
        _read(key_file, "DEVBROKER_TLS_KEY", "private key", b"PRIVATE KEY-----"),
    )
    if bool(secrets.certificate) != bool(secrets.key):
        raise BadRequestError("give both a client certificate and its key, or neither")
    if b"ENCRYPTED" in secrets.key:
        raise BadRequestError("the private key has a password; give one that has none")
    return secrets
