"""Passes connections on to a Unix socket, and drops them when told to."""

import contextlib
import selectors
import socket
import threading
from pathlib import Path


class Proxy:
    def __init__(self, path: Path, target: Path) -> None:
        self.address = f"unix:{path}"
        self.dropped = 0
        self._target = target
        self._listener = socket.socket(socket.AF_UNIX)
        self._listener.bind(str(path))
        self._listener.listen(128)
        self._lock = threading.Lock()
        self._clients: set[socket.socket] = set()
        self._doomed: set[socket.socket] = set()
        threading.Thread(target=self._accept, daemon=True).start()

    def drop_now(self) -> None:
        with self._lock:
            self.dropped += len(self._clients)
            for client in self._clients:
                with contextlib.suppress(OSError):
                    client.shutdown(socket.SHUT_RDWR)

    def drop_at_next_reply(self) -> None:
        """Loses each connection's next reply, so that its client can't know the outcome."""
        with self._lock:
            self._doomed |= self._clients

    def close(self) -> None:
        self._listener.shutdown(socket.SHUT_RDWR)
        self._listener.close()

    def _accept(self) -> None:
        with contextlib.suppress(OSError):
            while True:
                client, _ = self._listener.accept()
                threading.Thread(target=self._serve, args=(client,), daemon=True).start()

    def _serve(self, client: socket.socket) -> None:
        with client, socket.socket(socket.AF_UNIX) as server, contextlib.suppress(OSError):
            server.connect(str(self._target))
            with self._lock:
                self._clients.add(client)
            try:
                self._relay(client, server)
            finally:
                with self._lock:
                    self._clients.discard(client)
                    self._doomed.discard(client)

    def _relay(self, client: socket.socket, server: socket.socket) -> None:
        with selectors.PollSelector() as selector:
            selector.register(client, selectors.EVENT_READ, (client, server))
            selector.register(server, selectors.EVENT_READ, (server, client))
            while True:
                for key, _ in selector.select():
                    source, sink = key.data
                    if not (data := source.recv(1 << 16)):
                        return
                    with self._lock:
                        if source is server and client in self._doomed:
                            self.dropped += 1
                            return
                    sink.sendall(data)
