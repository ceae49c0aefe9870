-- A state database of format version 1, dumped after a daemon of that version had served two
-- simulated GPUs and a CPU. The last three statements give what a dump leaves out.
PRAGMA foreign_keys=OFF;
BEGIN TRANSACTION;
CREATE TABLE counters (name TEXT PRIMARY KEY, value INTEGER NOT NULL) STRICT, WITHOUT ROWID;
INSERT INTO counters VALUES('decision_id',7);
INSERT INTO counters VALUES('fencing_token',4);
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
INSERT INTO leases VALUES(1,'lease-1f3d3482bdaba826','root','train-7',3600000000,1798217060214543,NULL,NULL);
INSERT INTO leases VALUES(2,'lease-8e378029522e6226','root','e483fd51a30d252db5b86763af87d5b5',1800000000,1798217060288017,NULL,NULL);
INSERT INTO leases VALUES(3,'lease-6a2f7e16dcae5564','root','done-1',3600000000,1798217060397189,1798217062220325,1);
INSERT INTO leases VALUES(4,'lease-a8b0a6c5e08f9eb9','root','315120bc91aac85d6823bc597ffc8700',1000000,1798217060831961,1798217061835919,2);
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
INSERT INTO partitions VALUES(1,0,'gpu0','0,1,2',5838471168,1,2,1);
INSERT INTO partitions VALUES(2,0,'gpu0','3,4,5,6',7784628224,1,2,2);
INSERT INTO partitions VALUES(2,1,'gpu1','0,1,2,3',7784628224,1,2,3);
INSERT INTO partitions VALUES(3,0,'host','0',7516192768,1,2,4);
INSERT INTO partitions VALUES(4,0,'gpu0','7',1946157056,1,2,5);
CREATE TABLE labels (
  lease INTEGER NOT NULL REFERENCES leases ON DELETE CASCADE,
  key   TEXT NOT NULL,
  value TEXT NOT NULL,
  PRIMARY KEY (lease, key)
) STRICT, WITHOUT ROWID;
INSERT INTO labels VALUES(1,'note','größe "8"');
INSERT INTO labels VALUES(1,'team','vision');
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
INSERT INTO decisions VALUES(1,1798217060214549,'root',2,'gpu, 3 units','gpu0',2000,'It won a tie with gpu1: it comes earlier in the inventory.','lease-1f3d3482bdaba826');
INSERT INTO decisions VALUES(2,1798217060288028,'root',2,'gpu, 4 units','gpu0',2000,'It won a tie with gpu1: more of it is leased, and placement packs.','lease-8e378029522e6226');
INSERT INTO decisions VALUES(3,1798217060288052,'root',2,'gpu, 4 units','gpu1',2000,'','lease-8e378029522e6226');
INSERT INTO decisions VALUES(4,1798217060397193,'root',2,'cpu, 1 unit','host',2000,'','lease-6a2f7e16dcae5564');
INSERT INTO decisions VALUES(5,1798217060831968,'root',2,'gpu, 1 unit','gpu0',2000,'It won a tie with gpu1: more of it is leased, and placement packs.','lease-a8b0a6c5e08f9eb9');
INSERT INTO decisions VALUES(6,1798217062276223,'root',1,'gpu, whole device','',-1,'No device can serve the request now.','');
INSERT INTO decisions VALUES(7,1798217062321595,'root',2,'gpu, 99 units','',-1,'No device could ever serve the request.','');
CREATE TABLE candidates (
  decision INTEGER NOT NULL REFERENCES decisions ON DELETE CASCADE,
  position INTEGER NOT NULL,
  device   TEXT NOT NULL,
  score    INTEGER NOT NULL,
  reason   TEXT NOT NULL,
  terms    TEXT NOT NULL,  -- A JSON array of [name, points] pairs.
  PRIMARY KEY (decision, position)
) STRICT, WITHOUT ROWID;
INSERT INTO candidates VALUES(1,0,'gpu0',2000,'','[["kernels",1000],["type match",1000]]');
INSERT INTO candidates VALUES(1,1,'gpu1',2000,'','[["kernels",1000],["type match",1000]]');
INSERT INTO candidates VALUES(1,2,'host',-1,'its type is cpu, not gpu','[]');
INSERT INTO candidates VALUES(2,0,'gpu0',2000,'','[["kernels",1000],["type match",1000]]');
INSERT INTO candidates VALUES(2,1,'gpu1',2000,'','[["kernels",1000],["type match",1000]]');
INSERT INTO candidates VALUES(2,2,'host',-1,'its type is cpu, not gpu','[]');
INSERT INTO candidates VALUES(3,0,'gpu0',-1,'needs 4 units, has 1 free','[]');
INSERT INTO candidates VALUES(3,1,'gpu1',2000,'','[["kernels",1000],["type match",1000]]');
INSERT INTO candidates VALUES(3,2,'host',-1,'its type is cpu, not gpu','[]');
INSERT INTO candidates VALUES(4,0,'gpu0',-1,'its type is gpu, not cpu','[]');
INSERT INTO candidates VALUES(4,1,'gpu1',-1,'its type is gpu, not cpu','[]');
INSERT INTO candidates VALUES(4,2,'host',2000,'','[["kernels",1000],["type match",1000]]');
INSERT INTO candidates VALUES(5,0,'gpu0',2000,'','[["kernels",1000],["type match",1000]]');
INSERT INTO candidates VALUES(5,1,'gpu1',2000,'','[["kernels",1000],["type match",1000]]');
INSERT INTO candidates VALUES(5,2,'host',-1,'its type is cpu, not gpu','[]');
INSERT INTO candidates VALUES(6,0,'gpu0',-1,'needs 8 units, has 1 free','[]');
INSERT INTO candidates VALUES(6,1,'gpu1',-1,'needs 8 units, has 4 free','[]');
INSERT INTO candidates VALUES(6,2,'host',-1,'its type is cpu, not gpu','[]');
INSERT INTO candidates VALUES(7,0,'gpu0',-1,'needs 99 units, has 8 leasable','[]');
INSERT INTO candidates VALUES(7,1,'gpu1',-1,'needs 99 units, has 8 leasable','[]');
INSERT INTO candidates VALUES(7,2,'host',-1,'its type is cpu, not gpu','[]');
COMMIT;
PRAGMA application_id = 1685480050;
PRAGMA user_version = 1;
PRAGMA journal_mode = WAL;
