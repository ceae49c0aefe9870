"""CompanionService, as any client of the API can use it."""

import contextlib
import os
import queue
import socket


def connect(address):
    """A connection to a socket's companion, and its ticket, which is empty if it is refused."""
    companion = socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET)
    companion.settimeout(30)
    companion.connect(f"{address.removeprefix('unix:')}.companion")
    return companion, companion.recv(256)


class Transfer:
    """It keeps every descriptor that it is given, as a careless or curious client would."""

    def __init__(self, api, **work):
        self.companion, ticket = connect(api.address)
        self.files = []
        self._requests = queue.SimpleQueue()
        self._requests.put({"start": {"ticket": ticket, **work}})
        self.call = api.call("CompanionService/Transfer", iter(self._requests.get, None))

    def close(self):
        self.call.cancel()
        self._requests.put(None)
        self.companion.close()
        for file in self.files:
            os.close(file)

    def answer(self):
        answer = next(self.call, None)
        if answer and (answer.input.new_file or answer.output.new_file):
            self.files += socket.recv_fds(self.companion, 16, 1)[1]
        return answer

    def done(self):
        self._requests.put({"done": {}})

    def finish(self, data=b""):
        """Goes on to the end. Returns the output and the last answer."""
        output, last = b"", None
        while answer := self.answer():
            last = answer
            if answer.HasField("input"):
                assert os.pwrite(self.files[-1], data, 0) == answer.input.size_bytes
                self.done()
            elif answer.HasField("output"):
                output += os.pread(self.files[-1], answer.output.size_bytes, 0)
                self.done()
        return output, last


class LocalJobs:
    def __init__(self, api):
        self.companion, ticket = connect(api.address)
        self.call = api.call("CompanionService/RunLocalJobs", {"ticket": ticket})
        self._request, self._response = (
            api.symbols.GetSymbol(f"devbroker.v1.RunJobs{kind}") for kind in ("Request", "Response")
        )
        next(self.call)

    def close(self):
        self.call.cancel()
        self.companion.close()

    def send(self, **request):
        self.companion.send(self._request(**request).SerializeToString())

    def exchange(self, packet):
        """The answer, or None if the daemon has shut the connection."""
        with contextlib.suppress(ConnectionError):
            self.companion.send(packet)
            if answer := self.companion.recv(1 << 20):
                return self._response.FromString(answer)
        return None

    def run(self, **request):
        return self.exchange(self._request(**request).SerializeToString())
