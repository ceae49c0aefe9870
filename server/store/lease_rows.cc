#include "server/store/lease_rows.h"

#include <algorithm>
#include <string>

#include "absl/strings/numbers.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "server/store/instants.h"

namespace devbroker::server {
namespace {

std::optional<std::vector<uint32_t>> ParseNumbers(const std::string& text) {
  std::vector<uint32_t> numbers;
  for (const absl::string_view number : absl::StrSplit(text, ',', absl::SkipEmpty())) {
    if (!absl::SimpleAtoi(number, &numbers.emplace_back())) return std::nullopt;
  }
  return numbers;
}

absl::Status ReadPartitionsAndLabels(Database& database, LeaseRecord& lease) {
  RETURN_IF_ERROR(database.Query(
      [&](const Row& row) {
        lease.partitions.push_back({
            .device = row.Text(0),
            .resources = {ParseUnits(row.Text(1)).value_or(hal::UnitSet()), row.As<uint64_t>(2)},
            .isolation = {row.As<hal::Enforcement>(3), row.As<hal::Enforcement>(4)},
            .decision_id = row.As<uint64_t>(5),
            .device_units = row.As<uint32_t>(6),
            .device_type = row.As<hal::DeviceType>(7),
        });
      },
      "SELECT device, units, memory_bytes, compute_enforcement, memory_enforcement, decision, "
      "device_units, device_type FROM partitions WHERE lease = ? ORDER BY position",
      lease.fencing_token));
  return database.Query([&](const Row& row) { lease.labels[row.Text(0)] = row.Text(1); },
                        "SELECT key, value FROM labels WHERE lease = ?", lease.fencing_token);
}

absl::Status InsertLabels(Database& database, uint64_t fencing_token,
                          const std::map<std::string, std::string>& labels) {
  for (const auto& [key, value] : labels) {
    RETURN_IF_ERROR(database.Run("INSERT INTO labels VALUES (?, ?, ?)", fencing_token, key, value));
  }
  return absl::OkStatus();
}

}  // namespace

absl::Status InsertLease(Database& database, const LeaseRecord& lease) {
  const uint64_t token = lease.fencing_token;
  RETURN_IF_ERROR(database.Run(
      "UPDATE counters SET value = max(value, ?) WHERE name = 'fencing_token'", token));
  std::optional<int64_t> ttl_micros;
  if (lease.ttl) ttl_micros = absl::ToInt64Microseconds(*lease.ttl);
  RETURN_IF_ERROR(database.Run(
      "INSERT INTO leases (fencing_token, id, owner, request_id, ttl_micros, create_time, "
      "priority, preemptible, use, boot_id, start_instant, grace_instant) "
      "VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
      token, lease.id, lease.owner, lease.request_id, ttl_micros, lease.create_time, lease.priority,
      lease.preemptible, lease.use, lease.tenure.boot_id, Stored(lease.tenure.start),
      Stored(lease.tenure.grace_ends)));
  for (size_t position = 0; const PartitionRecord& partition : lease.partitions) {
    RETURN_IF_ERROR(database.Run(
        "INSERT INTO partitions VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?)", token, position++,
        partition.device, absl::StrJoin(partition.resources.units, ","), partition.resources.memory,
        partition.isolation.compute, partition.isolation.memory, partition.decision_id,
        partition.device_units, partition.device_type));
  }
  return InsertLabels(database, token, lease.labels);
}

absl::Status SetLeaseEnd(Database& database, uint64_t fencing_token, const LeaseEnd& end) {
  return database.Run(
      "UPDATE leases SET end_time = ?, end_reason = ?, "
      "end_order = ifnull((SELECT max(end_order) FROM leases), 0) + 1 WHERE fencing_token = ?",
      end.time, end.reason, fencing_token);
}

absl::Status SetLeaseTenure(Database& database, uint64_t fencing_token, const Tenure& tenure) {
  return database.Run(
      "UPDATE leases SET boot_id = ?, start_instant = ?, grace_instant = ? WHERE fencing_token = ?",
      tenure.boot_id, Stored(tenure.start), Stored(tenure.grace_ends), fencing_token);
}

absl::Status SetLeaseLabels(Database& database, uint64_t fencing_token,
                            const std::map<std::string, std::string>& labels) {
  RETURN_IF_ERROR(database.Run("DELETE FROM labels WHERE lease = ?", fencing_token));
  return InsertLabels(database, fencing_token, labels);
}

absl::Status SetLeaseOccupants(Database& database, uint64_t fencing_token,
                               const std::vector<uint32_t>& pids) {
  return database.Run("UPDATE leases SET occupants = ? WHERE fencing_token = ?",
                      absl::StrJoin(pids, ","), fencing_token);
}

absl::Status DeleteLease(Database& database, uint64_t fencing_token) {
  return database.Run("DELETE FROM leases WHERE fencing_token = ?", fencing_token);
}

std::optional<hal::UnitSet> ParseUnits(const std::string& text) {
  std::optional<hal::UnitSet> units = ParseNumbers(text);
  if (!units) return std::nullopt;
  std::ranges::sort(*units);
  if (std::ranges::adjacent_find(*units) != units->end()) return std::nullopt;
  return units;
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
            .create_time = row.Time(5),
            .priority = row.As<int32_t>(8),
            .preemptible = row.As<bool>(9),
            .tenure = {row.Text(10), InstantAt(row, 11).value_or(Instant()), InstantAt(row, 12)},
            .use = row.As<LeaseUse>(13),
            .occupants = ParseNumbers(row.Text(14)).value_or(std::vector<uint32_t>()),
        });
        if (!row.IsNull(4)) leases.back().ttl = absl::Microseconds(row.Integer(4));
        if (!row.IsNull(6)) leases.back().end = LeaseEnd{row.As<EndReason>(6), row.Time(7)};
      },
      "SELECT id, fencing_token, owner, request_id, ttl_micros, create_time, end_reason, end_time, "
      "priority, preemptible, boot_id, start_instant, grace_instant, use, occupants "
      "FROM leases ORDER BY end_order NULLS FIRST, fencing_token"));
  for (LeaseRecord& lease : leases) RETURN_IF_ERROR(ReadPartitionsAndLabels(database, lease));
  return leases;
}

absl::StatusOr<int64_t> ReadLastFencingToken(Database& database) {
  return database.QueryInteger("SELECT value FROM counters WHERE name = 'fencing_token'");
}

}  // namespace devbroker::server
