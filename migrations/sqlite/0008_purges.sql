-- What a purge leaves behind. src/store/purge/mod.rs explains its steps.
--
-- A purge is a revision that moves its records to series 0, where no read sees them. Their rows in
-- `records`, `moves` and `renewals` are deleted afterwards. `changes` keeps its rows.

-- The latest revision that is a purge, and the latest of those whose rows are all deleted.
ALTER TABLE head ADD COLUMN purged BIGINT NOT NULL DEFAULT 0;
ALTER TABLE head ADD COLUMN swept BIGINT NOT NULL DEFAULT 0;
-- How many setups have been retired, which leaves a setup a digest of 8 bytes and no basis.
-- A writer forgets the rows that it remembers when this grows.
ALTER TABLE head ADD COLUMN retired BIGINT NOT NULL DEFAULT 0;

CREATE TABLE purges (
    revision INTEGER PRIMARY KEY,
    records BIGINT NOT NULL
);

-- From `since` up to, but not at, `until`, the series had records that have been purged.
-- `series` is negated if they were retracted then.
CREATE TABLE gaps (
    series BIGINT NOT NULL,
    until BIGINT NOT NULL,
    since BIGINT NOT NULL,
    PRIMARY KEY (series, until)
) WITHOUT ROWID;

-- A purged record's identity, which keeps it from being stored again.
CREATE TABLE tombstones (
    workload BIGINT NOT NULL,
    config BIGINT NOT NULL,
    hash BIGINT NOT NULL,
    record BIGINT NOT NULL,
    -- Where it stood last. Negated if it was retracted.
    series BIGINT NOT NULL,
    PRIMARY KEY (workload, config, hash)
) WITHOUT ROWID;

-- A purged trial's stay in a series, where rank `stable` needs it to replay the series' history.
-- The other columns are those of `records`.
CREATE TABLE purged_stays (
    series BIGINT NOT NULL,
    seq BIGINT NOT NULL,
    until BIGINT NOT NULL,
    since BIGINT NOT NULL,
    workload BIGINT NOT NULL,
    config BIGINT NOT NULL,
    hash BIGINT NOT NULL,
    status BIGINT NOT NULL,
    cost DOUBLE PRECISION NOT NULL,
    time DOUBLE PRECISION NOT NULL,
    source BIGINT NOT NULL,
    PRIMARY KEY (series, seq, until)
) WITHOUT ROWID;

CREATE INDEX snapshots_by_revision ON snapshots (revision);
