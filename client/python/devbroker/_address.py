"""Where daemons listen."""

import ipaddress
import os
import re
from dataclasses import dataclass
from urllib.parse import quote

from ._errors import BadRequestError

_SYSTEM_SOCKET = "/run/devbroker/devbroker.sock"
_MAX_PATH_BYTES = 107
_HOST_AND_PORT = re.compile(r"([a-z0-9._-]+|\[[a-z0-9:.]+\]):([0-9]{1,5})")


@dataclass(frozen=True)
class Address:
    text: str
    # As gRPC wants it.
    target: str
    # It is on this machine, and so is never reached through a proxy.
    local: bool

    @property
    def companion(self) -> str | None:
        """The path of the socket through which the daemon shares memory."""
        return None if self.is_tcp else f"{self.text.removeprefix('unix:')}.companion"

    @property
    def is_tcp(self) -> bool:
        return self.target.startswith("dns:")


def parse_address(text: str) -> Address:
    """Reads "unix:PATH", a path with a slash in it, or "HOST:PORT"."""
    if text.startswith("unix:") or ("/" in text and "://" not in text):
        path = re.sub("^/+", "/", text.removeprefix("unix:"))
        if (size := len(os.fsencode(path))) > _MAX_PATH_BYTES:
            raise BadRequestError(
                f"the socket path {path!r} has {size} bytes; the system allows {_MAX_PATH_BYTES}"
            )
        if path:
            return Address(f"unix:{path}", f"unix:{quote(os.fsencode(path))}", local=True)
    elif (match := _HOST_AND_PORT.fullmatch(text.lower())) and 0 < int(match[2]) < 2**16:
        return Address(text, f"dns:///{match[0]}", local=_is_this_machine(match[1]))
    raise BadRequestError(f"{text!r} is not a daemon's address; write unix:PATH or HOST:PORT")


def _is_this_machine(host: str) -> bool:
    try:
        number = ipaddress.ip_address(host.strip("[]"))
    except ValueError:
        return host == "localhost"
    return number.is_loopback or number.is_unspecified


def default_sockets() -> list[str]:
    """The user's socket, then the system's."""
    for variable, rest in (
        ("XDG_RUNTIME_DIR", "devbroker"),
        ("XDG_STATE_HOME", "devbroker"),
        ("HOME", ".local/state/devbroker"),
    ):
        # The XDG specification says to ignore a relative path.
        if (folder := os.environ.get(variable, "")).startswith("/"):
            return [f"{folder}/{rest}/devbroker.sock", _SYSTEM_SOCKET]
    return [_SYSTEM_SOCKET]
