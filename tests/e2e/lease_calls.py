"""Leases, lines and health through plain gRPC, on a daemon that a test configures."""

import contextlib
import json
import os
import signal

from grpc_api import Api, grpc
from harness import eventually

ACQUIRE, HOLD = "LeaseService/AcquireLease", "LeaseService/HoldLease"
WATCH, UPDATE = "LeaseService/WatchLease", "LeaseService/UpdateLease"
MINUTE = {"seconds": 60}
BUSY = ("RESOURCE_EXHAUSTED", "DEVICES_BUSY")
OVER_QUOTA = ("RESOURCE_EXHAUSTED", "QUOTA_EXCEEDED")


def gpu(name, **fields):
    return {"id": name, "backend": "cuda", "type": "gpu", "units": 8, **fields}


def name_of(message, field):
    """The name of an enumeration's value, less the prefix that all of them have."""
    values = message.DESCRIPTOR.fields_by_name[field].enum_type.values_by_number
    prefix = values[0].name.removesuffix("UNSPECIFIED")
    return values[getattr(message, field)].name.removeprefix(prefix)


def devices_of(lease):
    return [partition.device for partition in lease.partitions]


def next_event(stream):
    """Skips places in line."""
    return next(update.event for update in stream if update.HasField("event"))


def write_machine(broker, devices):
    (broker.folder / "machine.json").write_text(json.dumps({"devices": devices}))


def write_config(broker, config):
    text = config if isinstance(config, str) else json.dumps(config)
    (broker.folder / "config.yaml").write_text(text)


def reload(broker, config):
    """Has the daemon read a new configuration, and returns what it logs of that."""
    write_config(broker, config)
    start = len(broker.log())
    os.kill(broker.pid, signal.SIGHUP)
    eventually(lambda: "reload" in broker.log()[start:])
    return broker.log()[start:]


class Leases(Api):
    def take(self, *parts, **fields):
        return self.call(ACQUIRE, {"parts": parts, **fields}).lease

    def refusal(self, *parts, **fields):
        return self.reason(ACQUIRE, {"parts": parts, **fields})

    def hold(self, *parts, tied=False, **fields):
        return self.call(HOLD, {"request": {"parts": parts, **fields}, "end_with_stream": tied})

    def join(self, *parts, **fields):
        """Joins the line, and returns the stream and its first place."""
        stream = self.hold(*parts, **{"wait": MINUTE, **fields})
        update = next(stream)
        assert update.HasField("waiting")
        return stream, update.waiting

    def watch(self, lease):
        stream = self.call(WATCH, {"lease_id": lease.id})
        assert name_of(next(stream).event, "kind") == "CURRENT"
        return stream

    def release(self, lease):
        self.call("LeaseService/ReleaseLease", {"lease_id": lease.id})

    def renew(self, lease):
        return self.call("LeaseService/RenewLease", {"lease_id": lease.id}).lease

    def get(self, lease):
        return self.call("LeaseService/GetLease", {"lease_id": lease.id}).lease

    def end_of(self, lease):
        """Waits for the lease to end, and returns the reason's name."""
        *_, last = self.call(WATCH, {"lease_id": lease.id})
        assert name_of(last.event, "kind") == "ENDED"
        return name_of(last.event.lease, "end_reason")

    def active(self):
        return [lease.id for lease in self.call("LeaseService/ListLeases").leases]

    def free_units(self):
        devices = self.call("DeviceService/ListDevices").devices
        return {device.id: device.free_units for device in devices}

    def rescan(self):
        return [device.id for device in self.call("AdminService/RescanDevices").devices]

    # These use the standard's wire format, so that a slip in our .proto file would show.
    def health(self, service=""):
        try:
            check = self.channel.unary_unary("/grpc.health.v1.Health/Check")
            return _HEALTH[check(_health_request(service), timeout=60)]
        except grpc.RpcError as error:
            return error.code().name

    def watch_health(self, service=""):
        watch = self.channel.unary_stream("/grpc.health.v1.Health/Watch")
        for answer in watch(_health_request(service), timeout=60):
            yield _HEALTH[answer]


_HEALTH = {b"\x08\x01": "SERVING", b"\x08\x02": "NOT_SERVING"}


def _health_request(service):
    return bytes([1 << 3 | 2, len(service)]) + service.encode()


@contextlib.contextmanager
def serving(broker, devices=None, config=None, flags=()):
    """Starts the daemon, with simulated devices if any are given, and connects to it."""
    write_config(broker, config or {})
    if devices is not None:
        write_machine(broker, devices)
        flags = ["--simulate", broker.folder / "machine.json", *flags]
    broker.start("--config", broker.folder / "config.yaml", *flags)
    with Leases(broker.address) as api:
        yield api
