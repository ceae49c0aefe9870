"""Callers with tokens, on a daemon's socket for containers."""

import contextlib

from grpc_api import grpc
from lease_calls import Leases, gpu, serving

MACHINE = [gpu(f"gpu{n}", units=64) for n in range(4)]
NOT_ALLOWED = ("PERMISSION_DENIED", "NOT_ALLOWED")
UNAUTHENTICATED = ("UNAUTHENTICATED", "UNAUTHENTICATED")
LIMIT_EXCEEDED = ("RESOURCE_EXHAUSTED", "LIMIT_EXCEEDED")


class House:
    """`host` is the daemon's own user, on the ordinary socket."""

    def __init__(self, broker, host, stack):
        self.broker = broker
        self.host = host
        self.address = f"unix:{broker.folder}/tokens.sock"
        self._stack = stack

    def issue(self, maker=None, **token):
        return (maker or self.host).call("TokenService/CreateToken", {"token": token})

    def enter(self, secret):
        return self._stack.enter_context(Leases(self.address, secret))

    def guest(self, owner, role="ROLE_USER"):
        return self.enter(self.issue(owner=owner, role=role).secret)


@contextlib.contextmanager
def hosting(broker, devices=MACHINE, config=None):
    """With `devices` of None, the machine is the real one."""
    flags = ["--token-socket", broker.folder / "tokens.sock"]
    with serving(broker, devices, config, flags) as host, contextlib.ExitStack() as stack:
        yield House(broker, host, stack)


def outcome_of(api, name, request):
    """The name of a call's code, and its message. Of a stream, only the first answer is awaited."""
    try:
        answer = api.call(name, request)
        if isinstance(answer, grpc.Call):
            next(answer, None)
            answer.cancel()
    except grpc.RpcError as error:
        return error.code().name, error.details()
    return "OK", ""
