"""Clients, and the one that the module's functions use."""

import contextlib
import os
import threading

from ._broker import Broker
from ._channel import forked, refuse_if_forked
from ._connection import Connection, Timeouts, open_connection
from ._credentials import File, read_secrets
from ._keeper import leave_all
from ._lease import ENTERED
from ._quantities import Duration, seconds

# The open clients that connect() has made the default, the latest last.
_defaults: list[Connection] = []


class Client(Broker):
    """A connection to one daemon, from connect(). Threads can share it."""

    def __init__(self, connection: Connection) -> None:
        self.address: str = connection.address
        self.daemon_version: str = connection.daemon_version
        self._connection = connection

    def __repr__(self) -> str:
        return f"<Client of {self.address}>"

    def __enter__(self) -> "Client":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _connect(self) -> Connection:
        return self._connection

    def close(self) -> None:
        """Releases the leases that this client has acquired, and disconnects."""
        if forked():
            return
        with contextlib.suppress(ValueError):
            _defaults.remove(self._connection)
        try:
            leave_all(self._connection)
            self._connection.tidy()
        finally:
            self._connection.close()


def connect(
    address: str | os.PathLike[str] | None = None,
    *,
    default: bool = True,
    token: str | None = None,
    token_file: File = None,
    ca_file: File = None,
    certificate_file: File = None,
    key_file: File = None,
    connect_timeout: Duration = Timeouts.connect,
    call_timeout: Duration = Timeouts.call,
    retry_timeout: Duration = Timeouts.retry,
) -> Client:
    """Connects to a daemon, and fails at once if none is there.

    Args:
        address: "unix:PATH", a socket's path or "HOST:PORT". By default it is DEVBROKER_SERVER,
            else the user's socket, else the system's.
        default: The module's functions use this client until it is closed. A library passes False.
        token: A token's secret. By default it is DEVBROKER_TOKEN. TCP uses TLS if this or any of
            the next four is set.
        token_file: A file that has the secret instead; DEVBROKER_TOKEN_FILE.
        ca_file: What the daemon's certificate must be signed by; DEVBROKER_TLS_CA.
        certificate_file: A client certificate; DEVBROKER_TLS_CERT.
        key_file: Its key; DEVBROKER_TLS_KEY.
        connect_timeout: How long to wait for the daemon's first answer.
        call_timeout: The limit for calls that wait for no job and move no tensor.
        retry_timeout: How long to wait for a daemon that has gone away. 0 turns retrying off.
    """
    if isinstance(address, os.PathLike):
        address = f"unix:{os.fspath(address)}"
    timeouts = Timeouts(seconds(connect_timeout), seconds(call_timeout), seconds(retry_timeout))
    secrets = read_secrets(token, token_file, ca_file, certificate_file, key_file)
    connection = open_connection(address, secrets, timeouts)
    if default:
        _defaults.append(connection)
    return Client(connection)


class DefaultClient(Broker):
    """Goes to the daemon of the current lease, else of connect(), else of the environment."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._by_server: dict[str, Connection] = {}

    def _connect(self) -> Connection:
        refuse_if_forked()
        if entered := ENTERED.get():
            return entered[-1]._connection
        with contextlib.suppress(IndexError):
            return _defaults[-1]
        server = os.environ.get("DEVBROKER_SERVER", "")
        with self._lock:
            if server not in self._by_server:
                self._by_server[server] = open_connection(None, read_secrets(), Timeouts())
            return self._by_server[server]
