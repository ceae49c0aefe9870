#include "server/store/device_rows.h"

#include "server/store/instants.h"

namespace devbroker::server {

absl::Status ReplaceDevice(Database& database, const DeviceRecord& device) {
  const auto& [id, cordon, quarantine] = device;
  RETURN_IF_ERROR(database.Run("DELETE FROM cordons WHERE device = ?", id));
  RETURN_IF_ERROR(database.Run("DELETE FROM quarantines WHERE device = ?", id));
  if (cordon) {
    RETURN_IF_ERROR(database.Run("INSERT INTO cordons VALUES (?, ?, ?, ?, ?, ?)", id,
                                 cordon->reason, cordon->admin, cordon->time, cordon->draining,
                                 Stored(cordon->deadline)));
  }
  if (!quarantine) return absl::OkStatus();
  return database.Run("INSERT INTO quarantines VALUES (?, ?, ?)", id, quarantine->reason,
                      quarantine->time);
}

absl::StatusOr<std::vector<DeviceRecord>> ReadDevices(Database& database) {
  std::vector<DeviceRecord> devices;
  RETURN_IF_ERROR(database.Query(
      [&](const Row& row) {
        auto& [id, cordon, quarantine] = devices.emplace_back();
        id = row.Text(0);
        if (!row.IsNull(1)) {
          cordon = {row.Text(1), row.Text(2), row.Time(3), row.As<bool>(4), InstantAt(row, 5)};
        }
        if (!row.IsNull(6)) quarantine = {row.Text(6), row.Time(7)};
      },
      "SELECT device, c.reason, c.admin, c.time, c.draining, c.deadline_instant, q.reason, q.time "
      "FROM (SELECT device FROM cordons UNION SELECT device FROM quarantines) "
      "LEFT JOIN cordons AS c USING (device) LEFT JOIN quarantines AS q USING (device) "
      "ORDER BY device"));
  return devices;
}

}  // namespace devbroker::server
