-- Records and what they share. docs/architecture.md explains the design.
-- A `seq` is the number of the record that first needed the row, so one counter serves every table.
-- Hashes are 64 bits, stored as signed integers. Times are Unix seconds.

-- One row. Every write transaction updates it first, so revision order is commit order.
CREATE TABLE head (
    revision BIGINT NOT NULL,
    last_seq BIGINT NOT NULL,
    -- The latest revision that added to `moves`.
    moved BIGINT NOT NULL
);
INSERT INTO head (revision, last_seq, moved) VALUES (0, 0, 0);

CREATE TABLE workloads (
    seq INTEGER PRIMARY KEY,
    id BIGINT NOT NULL UNIQUE,
    lookup BIGINT NOT NULL,
    tuner TEXT NOT NULL,
    key_json TEXT NOT NULL,
    variant TEXT NOT NULL,
    name TEXT NOT NULL,
    name_folded TEXT NOT NULL,
    family TEXT NOT NULL,
    tensors_json TEXT NOT NULL
);
CREATE INDEX workloads_by_lookup ON workloads (lookup);
CREATE INDEX workloads_by_family ON workloads (tuner, family);

-- Text that records need beside their own, such as a MetaSchedule module.
CREATE TABLE contexts (
    id BLOB NOT NULL PRIMARY KEY,
    body BLOB NOT NULL
);

-- What the records of one run share. Never changed.
CREATE TABLE setups (
    seq INTEGER PRIMARY KEY,
    digest BLOB NOT NULL UNIQUE,
    workload BIGINT NOT NULL,
    target TEXT NOT NULL,
    file_device TEXT NOT NULL,
    toolchain TEXT NOT NULL,
    format TEXT NOT NULL,
    format_version TEXT NOT NULL,
    -- Empty if there is none.
    context BLOB NOT NULL,
    -- The first record's text. Each record stores only where its own differs.
    basis BLOB NOT NULL
);

-- A setup on one device, with the counts of the records now visible in it.
CREATE TABLE series (
    seq INTEGER PRIMARY KEY,
    workload BIGINT NOT NULL,
    setup BIGINT NOT NULL,
    device TEXT NOT NULL,
    device_folded TEXT NOT NULL,
    records BIGINT NOT NULL,
    failures BIGINT NOT NULL,
    -- The latest revision that changed its records.
    changed BIGINT NOT NULL,
    UNIQUE (setup, device_folded)
);
CREATE INDEX series_by_workload ON series (workload);

CREATE TABLE sources (
    seq INTEGER PRIMARY KEY,
    digest BLOB NOT NULL UNIQUE,
    name TEXT NOT NULL,
    worker TEXT NOT NULL
);

CREATE TABLE records (
    seq INTEGER PRIMARY KEY,
    workload BIGINT NOT NULL,
    config BIGINT NOT NULL,
    hash BIGINT NOT NULL,
    -- Where the record has stood from revision `since` on. Negated while it is retracted.
    series BIGINT NOT NULL,
    since BIGINT NOT NULL,
    -- 0 timed, 1 untimed, 2 failed. `cost` is 0 unless timed.
    status BIGINT NOT NULL,
    cost DOUBLE PRECISION NOT NULL,
    -- Its timestamp, or else when it was stored.
    time DOUBLE PRECISION NOT NULL,
    source BIGINT NOT NULL,
    line BIGINT NOT NULL,
    body BLOB NOT NULL
);
-- Both lead with what a run has in common, so its inserts touch few pages however large the table is.
CREATE UNIQUE INDEX records_by_identity ON records (workload, config, hash);
CREATE INDEX records_by_rank ON records (series, status, cost);

-- Where a record stood from `since` up to, but not at, `until`, when it was relabelled, retracted or restored.
CREATE TABLE moves (
    record BIGINT NOT NULL,
    until BIGINT NOT NULL,
    since BIGINT NOT NULL,
    series BIGINT NOT NULL,
    PRIMARY KEY (record, until)
) WITHOUT ROWID;
CREATE INDEX moves_by_series ON moves (series, until);

-- The change feed: each series that a revision touched, and by how much its counts changed.
CREATE TABLE changes (
    revision BIGINT NOT NULL,
    series BIGINT NOT NULL,
    records BIGINT NOT NULL,
    failures BIGINT NOT NULL,
    PRIMARY KEY (revision, series)
) WITHOUT ROWID;

CREATE TABLE retractions (
    revision INTEGER PRIMARY KEY,
    reason TEXT NOT NULL
);

CREATE TABLE snapshots (
    name TEXT NOT NULL PRIMARY KEY,
    revision BIGINT NOT NULL,
    create_time DOUBLE PRECISION NOT NULL
);

-- Tensors that a worker attached to a workload, as it encoded them. The latest at a revision counts.
CREATE TABLE attachments (
    workload BIGINT NOT NULL,
    revision BIGINT NOT NULL,
    tensors BLOB NOT NULL,
    PRIMARY KEY (workload, revision)
);
