"""The exceptions."""

from collections.abc import Mapping

from ._values import Candidate, Decision


class Error(Exception):
    """Any failure. Its text says what went wrong, and what to do.

    Attributes:
        reason: The cause's stable name, such as "DEVICES_BUSY". A lost connection and a timeout
            have none.
        code: The name of the canonical gRPC code.
        details: Facts for programs, such as "needed_bytes".
        decision: For a refusal, the selection that was refused.
    """

    reason: str = ""
    code: str = "UNKNOWN"
    decision: Decision | None = None

    def __init__(
        self, message: str, *, reason: str | None = None, details: Mapping[str, str] | None = None
    ) -> None:
        super().__init__(message)
        self.details = dict(details or {})
        if reason is not None:
            self.reason = reason

    @property
    def explanation(self) -> str:
        """Why a request was refused; for any other error, its text."""
        return (self.decision and self.decision.explanation) or str(self)

    @property
    def candidates(self) -> tuple[Candidate, ...]:
        """For a refusal, every device with the reason against it."""
        return self.decision.candidates if self.decision else ()


class BadRequestError(Error, ValueError):
    """An argument is malformed, or past a limit on its size."""

    reason, code = "BAD_REQUEST", "INVALID_ARGUMENT"


class BadTensorError(BadRequestError):
    """The input is not an array that the broker can take."""

    reason = "BAD_TENSOR"


class RefusedError(Error):
    """No device was given."""


class NoDeviceError(RefusedError):
    """No device could serve the request, even if idle."""

    reason, code = "NO_DEVICE", "FAILED_PRECONDITION"


class DevicesBusyError(RefusedError):
    """A device could serve the request, but none can now."""


class QuotaExceededError(RefusedError):
    """The lease would take its owner past a quota."""


class LeaseLostError(Error):
    """The lease has expired or ended, or the daemon does not know it."""

    reason, code = "LEASE_ENDED", "FAILED_PRECONDITION"


class OverBudgetError(Error):
    """The lease's memory budget is too small. The lease stays usable."""


class LimitExceededError(Error):
    """There are too many of something, or the owner has too much host memory."""


class BufferLostError(Error):
    """The buffer was in a driver or a daemon that has ended."""


class DeviceError(Error):
    """The device or its driver has failed. The lease stays."""


class JobCancelledError(Error):
    """The job was cancelled."""

    reason, code = "JOB_CANCELLED", "CANCELLED"


class NotFoundError(Error):
    """There is no such device, buffer, sub-device, context or job."""

    code = "NOT_FOUND"


class NotAllowedError(Error):
    """The credential is missing or invalid, the lease is another's, or this is for admins."""


class NotSupportedError(Error):
    """The device or the daemon can't do this."""

    reason, code = "NOT_SUPPORTED", "UNIMPLEMENTED"


class SimulatedError(Error):
    """The device is simulated, so nothing ran and there is no result."""

    reason, code = "SIMULATED", "FAILED_PRECONDITION"


class UnavailableError(Error, ConnectionError):
    """The daemon can't be reached, or the connection was lost."""

    code = "UNAVAILABLE"


class DeadlineError(Error, TimeoutError):
    """The call did not finish within its `timeout`."""

    code = "DEADLINE_EXCEEDED"


class ClosedError(Error):
    """The client was closed, or belongs to the process that this one was forked from."""

    reason, code = "CLIENT_CLOSED", "FAILED_PRECONDITION"


_BY_REASON: dict[str, type[Error]] = {
    "BAD_TENSOR": BadTensorError,
    "NO_DEVICE": NoDeviceError,
    "DEVICES_BUSY": DevicesBusyError,
    "QUOTA_EXCEEDED": QuotaExceededError,
    "LEASE_EXPIRED": LeaseLostError,
    "LEASE_ENDED": LeaseLostError,
    "LEASE_NOT_FOUND": LeaseLostError,
    "OVER_BUDGET": OverBudgetError,
    "LIMIT_EXCEEDED": LimitExceededError,
    "BUFFER_LOST": BufferLostError,
    "DEVICE_LOST": DeviceError,
    "DEVICE_QUARANTINED": DeviceError,
    "DEVICE_OUT_OF_MEMORY": DeviceError,
    "NO_KERNELS": DeviceError,
    "DRIVER_ERROR": DeviceError,
    "JOB_CANCELLED": JobCancelledError,
    "FEATURE_NOT_SUPPORTED": NotSupportedError,
}
_BY_CODE: dict[str, type[Error]] = {
    "INVALID_ARGUMENT": BadRequestError,
    "NOT_FOUND": NotFoundError,
    "PERMISSION_DENIED": NotAllowedError,
    "UNAUTHENTICATED": NotAllowedError,
    "UNIMPLEMENTED": NotSupportedError,
    "UNAVAILABLE": UnavailableError,
    "DEADLINE_EXCEEDED": DeadlineError,
}


def error_for(code: str, reason: str, message: str, details: Mapping[str, str]) -> Error:
    """The exception for what the daemon reports. A reason that is new goes by its code."""
    kind = _BY_REASON.get(reason) or _BY_CODE.get(code, Error)
    error = kind(message, reason=reason, details=details)
    error.code = code
    return error
