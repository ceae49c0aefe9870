-- A state database of format version 3, dumped after a daemon of that version had served two
-- simulated GPUs. The last three statements give what a dump leaves out.
BEGIN TRANSACTION;
CREATE TABLE ballast (id INTEGER PRIMARY KEY, bytes BLOB NOT NULL) STRICT;
CREATE TABLE cordons (
  device           TEXT PRIMARY KEY,
  reason           TEXT NOT NULL,
  admin            TEXT NOT NULL,
  time             INTEGER NOT NULL,
  draining         INTEGER NOT NULL,
  deadline_instant INTEGER
) STRICT, WITHOUT ROWID;
INSERT INTO "cordons" VALUES('gpu1','bad fan','root',1798714021021864,0,NULL);
CREATE TABLE counters (name TEXT PRIMARY KEY, value INTEGER NOT NULL) STRICT, WITHOUT ROWID;
INSERT INTO "counters" VALUES('alive_time',1798714021025136);
INSERT INTO "counters" VALUES('decision_id',2);
INSERT INTO "counters" VALUES('fencing_token',2);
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
, candidates BLOB NOT NULL DEFAULT x'') STRICT;
INSERT INTO "decisions" VALUES(1,1798714020953603,'root',2,'gpu0, whole device, for a program','gpu0',1500,'','lease-c53f6de34da70ec4',X'343A67707530313530303A303A323A373A6B65726E656C73313030303A333A6770753530303A343A677075312D313A33353A6974206973206E6F742074686520646576696365207468617420776173206E616D6564303A');
INSERT INTO "decisions" VALUES(2,1798714020978623,'root',2,'gpu1, 2 units','gpu1',1500,'','lease-c3bb6ca969b375fc',X'343A677075302D313A33353A6974206973206E6F742074686520646576696365207468617420776173206E616D6564303A343A67707531313530303A303A323A373A6B65726E656C73313030303A333A6770753530303A');
CREATE TABLE labels (
  lease INTEGER NOT NULL REFERENCES leases ON DELETE CASCADE,
  key   TEXT NOT NULL,
  value TEXT NOT NULL,
  PRIMARY KEY (lease, key)
) STRICT, WITHOUT ROWID;
INSERT INTO "labels" VALUES(1,'job','train');
CREATE TABLE leases (
  fencing_token INTEGER PRIMARY KEY,
  id            TEXT NOT NULL,
  owner         TEXT NOT NULL,
  request_id    TEXT NOT NULL,
  ttl_micros    INTEGER,
  create_time   INTEGER NOT NULL,
  end_time      INTEGER,
  end_reason    INTEGER
, priority      INTEGER NOT NULL DEFAULT 0, preemptible   INTEGER NOT NULL DEFAULT 0, boot_id       TEXT NOT NULL DEFAULT '', start_instant INTEGER NOT NULL DEFAULT 0, grace_instant INTEGER, end_order     INTEGER, use       INTEGER NOT NULL DEFAULT 1, occupants TEXT NOT NULL DEFAULT '') STRICT;
INSERT INTO "leases" VALUES(1,'lease-c53f6de34da70ec4','root','98d164fd76195d1fcef8e9da205ccb78',3600000000,1798714020953597,NULL,NULL,0,0,'33c91451-9de4-46ea-afac-afe7bbf80013',6178592115139,NULL,NULL,2,'');
INSERT INTO "leases" VALUES(2,'lease-c3bb6ca969b375fc','root','05abe0ddaa32cf1fd939946ce72b1544',3600000000,1798714020978619,1798714021005171,1,0,0,'33c91451-9de4-46ea-afac-afe7bbf80013',6178617136884,NULL,1,1,'');
CREATE TABLE partitions (
  lease               INTEGER NOT NULL REFERENCES leases ON DELETE CASCADE,
  position            INTEGER NOT NULL,
  device              TEXT NOT NULL,
  units               TEXT NOT NULL,  -- Numbers with commas between them.
  memory_bytes        INTEGER NOT NULL,
  compute_enforcement INTEGER NOT NULL,
  memory_enforcement  INTEGER NOT NULL,
  decision            INTEGER NOT NULL, device_units INTEGER NOT NULL DEFAULT 0, device_type  INTEGER NOT NULL DEFAULT 2,
  PRIMARY KEY (lease, position)
) STRICT, WITHOUT ROWID;
INSERT INTO "partitions" VALUES(1,0,'gpu0','0,1,2,3,4,5,6,7',15569256448,3,3,1,8,2);
INSERT INTO "partitions" VALUES(2,0,'gpu1','0,1',3892314112,1,2,2,8,2);
CREATE TABLE quarantines (
  device TEXT PRIMARY KEY,
  reason TEXT NOT NULL,
  time   INTEGER NOT NULL
) STRICT, WITHOUT ROWID;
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
CREATE INDEX leases_by_end ON leases (end_order);
CREATE UNIQUE INDEX usage_by_hours ON usage (last_hour, first_hour, owner, device);
COMMIT;
PRAGMA application_id = 1685480050;
PRAGMA user_version = 3;
PRAGMA journal_mode = WAL;
