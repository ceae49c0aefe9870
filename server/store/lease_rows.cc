#include "server/store/lease_rows.h"

#include <string>

#include "absl/strings/numbers.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"

namespace devbroker::server {
namespace {

hal::UnitSet ParseUnits(const std::string& text) {
  hal::UnitSet units;
  for (const absl::string_view number : absl::StrSplit(text, ',')) {
    if (uint32_t unit = 0; absl::SimpleAtoi(number, &unit)) units.push_back(unit);
  }
  return units;
}

absl::Status ReadPartitionsAndLabels(Database& database, LeaseRecord& lease) {
  RETURN_IF_ERROR(database.Query(
      [&](const Row& row) {
        lease.partitions.push_back({
            .device = row.Text(0),
            .resources = {ParseUnits(row.Text(1)), row.As<uint64_t>(2)},
            .isolation = {row.As<hal::Enforcement>(3), row.As<hal::Enforcement>(4)},
            .decision_id = row.As<uint64_t>(5),
        });
      },
      "SELECT device, units, memory_bytes, compute_enforcement, memory_enforcement, decision "
      "FROM partitions WHERE lease = ? ORDER BY position",
      lease.fencing_token));
  return database.Query([&](const Row& row) { lease.labels[row.Text(0)] = row.Text(1); },
                        "SELECT key, value FROM labels WHERE lease = ?", lease.fencing_token);
}

}  // namespace

absl::Status InsertLease(Database& database, const LeaseRecord& lease) {
  const uint64_t token = lease.fencing_token;
  RETURN_IF_ERROR(database.Run(
      "UPDATE counters SET value = max(value, ?) WHERE name = 'fencing_token'", token));
  RETURN_IF_ERROR(database.Run("INSERT INTO leases VALUES (?, ?, ?, ?, ?, ?, NULL, NULL)", token,
                               lease.id, lease.owner, lease.request_id,
                               absl::ToInt64Microseconds(lease.ttl), lease.create_time));
  for (size_t position = 0; const PartitionRecord& partition : lease.partitions) {
    RETURN_IF_ERROR(database.Run(
        "INSERT INTO partitions VALUES (?, ?, ?, ?, ?, ?, ?, ?)", token, position++,
        partition.device, absl::StrJoin(partition.resources.units, ","), partition.resources.memory,
        partition.isolation.compute, partition.isolation.memory, partition.decision_id));
  }
  for (const auto& [key, value] : lease.labels) {
    RETURN_IF_ERROR(database.Run("INSERT INTO labels VALUES (?, ?, ?)", token, key, value));
  }
  return absl::OkStatus();
}

absl::Status SetLeaseEnd(Database& database, uint64_t fencing_token, const LeaseEnd& end) {
  return database.Run("UPDATE leases SET end_time = ?, end_reason = ? WHERE fencing_token = ?",
                      end.time, end.reason, fencing_token);
}

absl::Status DeleteLease(Database& database, uint64_t fencing_token) {
  return database.Run("DELETE FROM leases WHERE fencing_token = ?", fencing_token);
}

absl::StatusOr<std::vector<LeaseRecord>> ReadLeases(Database& database) {
  std::vector<LeaseRecord> leases;
  RETURN_IF_ERROR(database.Query(
      [&](const Row& row) {
        leases.push_back({
            .id = row.Text(0),
            .fencing_token = row.As<uint64_t>(1),
            .owner = row.Text(2),
            .request_id = row.Text(3),
            .ttl = absl::Microseconds(row.Integer(4)),
            .create_time = row.Time(5),
        });
        if (!row.IsNull(6)) leases.back().end = LeaseEnd{row.As<EndReason>(6), row.Time(7)};
      },
      "SELECT id, fencing_token, owner, request_id, ttl_micros, create_time, end_reason, end_time "
      "FROM leases ORDER BY end_time NULLS FIRST, fencing_token"));
  for (LeaseRecord& lease : leases) RETURN_IF_ERROR(ReadPartitionsAndLabels(database, lease));
  return leases;
}

absl::StatusOr<int64_t> ReadLastFencingToken(Database& database) {
  return database.QueryInteger("SELECT value FROM counters WHERE name = 'fencing_token'");
}

}  // namespace devbroker::server
