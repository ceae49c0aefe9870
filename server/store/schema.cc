#include "server/store/schema.h"

#include <array>
#include <string>

#include "absl/strings/str_cat.h"

namespace devbroker::server {
namespace {

// Step N takes the format from version N to N + 1. A released step never changes.
constexpr std::array kSteps = {R"sql(
CREATE TABLE counters (name TEXT PRIMARY KEY, value INTEGER NOT NULL) STRICT, WITHOUT ROWID;
INSERT INTO counters VALUES ('fencing_token', 0);

-- Times are microseconds since 1970. Enumerations have the numbers of the API's.
CREATE TABLE leases (
  fencing_token INTEGER PRIMARY KEY,
  id            TEXT NOT NULL,
  owner         TEXT NOT NULL,
  request_id    TEXT NOT NULL,
  ttl_micros    INTEGER,
  create_time   INTEGER NOT NULL,
  end_time      INTEGER,
  end_reason    INTEGER
) STRICT;
CREATE TABLE partitions (
  lease               INTEGER NOT NULL REFERENCES leases ON DELETE CASCADE,
  position            INTEGER NOT NULL,
  device              TEXT NOT NULL,
  units               TEXT NOT NULL,  -- Numbers with commas between them.
  memory_bytes        INTEGER NOT NULL,
  compute_enforcement INTEGER NOT NULL,
  memory_enforcement  INTEGER NOT NULL,
  decision            INTEGER NOT NULL,
  PRIMARY KEY (lease, position)
) STRICT, WITHOUT ROWID;
CREATE TABLE labels (
  lease INTEGER NOT NULL REFERENCES leases ON DELETE CASCADE,
  key   TEXT NOT NULL,
  value TEXT NOT NULL,
  PRIMARY KEY (lease, key)
) STRICT, WITHOUT ROWID;

CREATE TABLE decisions (
  id          INTEGER PRIMARY KEY,
  time        INTEGER NOT NULL,
  owner       TEXT NOT NULL,
  purpose     INTEGER NOT NULL,
  request     TEXT NOT NULL,
  selected    TEXT NOT NULL,  -- Empty for a refusal.
  score       INTEGER NOT NULL,
  explanation TEXT NOT NULL,
  lease_id    TEXT NOT NULL
) STRICT;
CREATE TABLE candidates (
  decision INTEGER NOT NULL REFERENCES decisions ON DELETE CASCADE,
  position INTEGER NOT NULL,
  device   TEXT NOT NULL,
  score    INTEGER NOT NULL,
  reason   TEXT NOT NULL,
  terms    TEXT NOT NULL,  -- A JSON array of [name, points] pairs.
  PRIMARY KEY (decision, position)
) STRICT, WITHOUT ROWID;
)sql",
                               R"sql(
-- Instants are nanoseconds on the monotonic clock of the boot that `boot_id` names.
ALTER TABLE leases ADD COLUMN priority      INTEGER NOT NULL DEFAULT 0;
ALTER TABLE leases ADD COLUMN preemptible   INTEGER NOT NULL DEFAULT 0;
ALTER TABLE leases ADD COLUMN boot_id       TEXT NOT NULL DEFAULT '';
ALTER TABLE leases ADD COLUMN start_instant INTEGER NOT NULL DEFAULT 0;
ALTER TABLE leases ADD COLUMN grace_instant INTEGER;
-- Rises with each end, whatever the wall clock does.
ALTER TABLE leases ADD COLUMN end_order     INTEGER;
UPDATE leases SET end_order = ended.place
FROM (SELECT fencing_token, row_number() OVER (ORDER BY end_time, fencing_token) AS place
      FROM leases WHERE end_time IS NOT NULL) AS ended
WHERE leases.fencing_token = ended.fencing_token;
CREATE INDEX leases_by_end ON leases (end_order);

CREATE TABLE cordons (
  device           TEXT PRIMARY KEY,
  reason           TEXT NOT NULL,
  admin            TEXT NOT NULL,
  time             INTEGER NOT NULL,
  draining         INTEGER NOT NULL,
  deadline_instant INTEGER
) STRICT, WITHOUT ROWID;
CREATE TABLE quarantines (
  device TEXT PRIMARY KEY,
  reason TEXT NOT NULL,
  time   INTEGER NOT NULL
) STRICT, WITHOUT ROWID;

-- Written to find out whether a failing disk works again.
CREATE TABLE ballast (id INTEGER PRIMARY KEY, bytes BLOB NOT NULL) STRICT;

-- In the form that packed_candidates.h describes.
ALTER TABLE decisions ADD COLUMN candidates BLOB NOT NULL DEFAULT x'';
UPDATE decisions SET candidates = CAST(ifnull((
  SELECT group_concat(
    length(CAST(device AS BLOB)) || ':' || device || score || ':' ||
    length(CAST(reason AS BLOB)) || ':' || reason || json_array_length(terms) || ':' ||
    ifnull((SELECT group_concat(length(CAST(value ->> 0 AS BLOB)) || ':' || (value ->> 0) ||
                                (value ->> 1) || ':', '') FROM json_each(terms)), ''), '')
  FROM (SELECT * FROM candidates WHERE decision = decisions.id ORDER BY position)), '') AS BLOB);
DROP TABLE candidates;
)sql",
                               R"sql(
ALTER TABLE leases ADD COLUMN use       INTEGER NOT NULL DEFAULT 1;
ALTER TABLE leases ADD COLUMN occupants TEXT NOT NULL DEFAULT '';  -- Process ids, like `units`.
-- The device at the grant. An older lease has 0 units until a daemon finds its device.
ALTER TABLE partitions ADD COLUMN device_units INTEGER NOT NULL DEFAULT 0;
ALTER TABLE partitions ADD COLUMN device_type  INTEGER NOT NULL DEFAULT 2;

-- What the leases that have been dropped had. The hours are the times at which they begin.
CREATE TABLE usage (
  id            INTEGER PRIMARY KEY,
  last_hour     INTEGER NOT NULL,
  first_hour    INTEGER NOT NULL,
  owner         TEXT NOT NULL,
  device        TEXT NOT NULL,
  device_type   INTEGER NOT NULL,
  start_time    INTEGER NOT NULL,
  end_time      INTEGER NOT NULL,
  device_micros INTEGER NOT NULL
) STRICT;
CREATE UNIQUE INDEX usage_by_hours ON usage (last_hour, first_hour, owner, device);

-- When the machine was last known to be running.
INSERT INTO counters SELECT 'alive_time', max(0, ifnull(max(time), 0))
FROM (SELECT ifnull(end_time, create_time) AS time FROM leases UNION ALL SELECT time FROM decisions);
)sql",
                               R"sql(
CREATE TABLE tokens (
  id          TEXT PRIMARY KEY,
  hash        TEXT NOT NULL,  -- The secret's SHA-256, in hex.
  owner       TEXT NOT NULL,
  role        INTEGER NOT NULL,
  lease_id    TEXT NOT NULL,  -- Empty unless it is good for that lease alone.
  description TEXT NOT NULL,
  creator     TEXT NOT NULL,
  parent_id   TEXT NOT NULL,  -- Of the token that it was made with, or empty.
  create_time INTEGER NOT NULL,
  expire_time INTEGER
) STRICT, WITHOUT ROWID;

CREATE TABLE admin_actions (
  id         INTEGER PRIMARY KEY,
  time       INTEGER NOT NULL,
  admin      TEXT NOT NULL,
  credential INTEGER NOT NULL,
  token_id   TEXT NOT NULL,
  action     TEXT NOT NULL,
  target     TEXT NOT NULL,
  detail     TEXT NOT NULL
) STRICT;
)sql"};
static_assert(kSteps.size() == kFormatVersion);

}  // namespace

absl::Status Migrate(Database& database, int64_t from_version, int64_t to_version) {
  std::string script;
  for (int64_t step = from_version; step < to_version; ++step) script += kSteps.at(step);
  absl::StrAppend(&script, "PRAGMA application_id = ", kApplicationId,
                  "; PRAGMA user_version = ", to_version);
  return database.InTransaction([&] { return database.RunScript(script.c_str()); });
}

}  // namespace devbroker::server
