#!/bin/sh
# Usage: run_on_device.sh PROGRAM [ARG...]
#
# Runs a test program that is linked against a vendor's library. Where that library is missing the
# program can't even start, so this script reports the skip for it.
set -eu

if [ "${DEVBROKER_REQUIRE_DEVICE:-}" != 1 ] && ldd "$1" | grep 'libcuda\.so.* => not found'; then
  echo "Skipped: the vendor's driver is not installed."
  exit 77
fi
exec "$@"
