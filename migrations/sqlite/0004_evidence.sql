-- What lets newer evidence win: code, recency, bans and aliases. docs/matching.md has the rules.

-- The last revision that release 1 wrote. Reads up to it keep release 1's answers.
ALTER TABLE head ADD COLUMN release_1_until BIGINT NOT NULL DEFAULT 0;
-- The last row number that release 1 gave out.
ALTER TABLE head ADD COLUMN release_1_last_seq BIGINT NOT NULL DEFAULT 0;
-- The latest revision that changed `bans` or `aliases`.
ALTER TABLE head ADD COLUMN ruled BIGINT NOT NULL DEFAULT 0;

-- Which version of the kernel was measured, and the one that the context implies.
ALTER TABLE setups ADD COLUMN code TEXT NOT NULL DEFAULT '';
ALTER TABLE setups ADD COLUMN file_code TEXT NOT NULL DEFAULT '';

-- The latest turn and time of its visible records. Both are 0 if it has none.
ALTER TABLE series ADD COLUMN last_turn BIGINT NOT NULL DEFAULT 0;
ALTER TABLE series ADD COLUMN last_time DOUBLE PRECISION NOT NULL DEFAULT 0;

-- Finds one device's series, by the spelling in which a space equals an underscore.
-- The `|| ''` keeps it for statements that ask for it. SQLite would also take it for those that
-- name a few workloads, and read all of the device's series.
CREATE INDEX series_by_device ON series ((replace(device_folded, ' ', '_') || ''), workload);

-- An untimed record that came again after another. It takes that later turn from `revision` on.
-- A revert gives it an earlier turn back.
CREATE TABLE renewals (
    record BIGINT NOT NULL,
    turn BIGINT NOT NULL,
    revision BIGINT NOT NULL,
    PRIMARY KEY (record, revision)
) WITHOUT ROWID;

-- A ban and an alias each hold from `since` up to, but not at, `until`.
CREATE TABLE bans (
    seq INTEGER PRIMARY KEY,
    -- A workload's key, since one that is not stored yet has no known id. Empty if `name` is set.
    key_json TEXT NOT NULL,
    -- An empty tuner stands for any, and so does a variant that is NULL.
    tuner TEXT NOT NULL,
    variant TEXT,
    -- A part of the workloads' names, in lower case.
    name TEXT NOT NULL,
    config_json TEXT NOT NULL,
    reason TEXT NOT NULL,
    since BIGINT NOT NULL,
    until BIGINT
);

CREATE TABLE aliases (
    seq INTEGER PRIMARY KEY,
    device TEXT NOT NULL,
    alias TEXT NOT NULL,
    since BIGINT NOT NULL,
    until BIGINT
);

-- The code that a lookup or a job names. Empty for any.
ALTER TABLE misses ADD COLUMN code TEXT NOT NULL DEFAULT '';
ALTER TABLE jobs ADD COLUMN code TEXT NOT NULL DEFAULT '';

-- Each name of a device gives another `need`, so the jobs of a need are found by their workload.
CREATE INDEX jobs_by_workload ON jobs (workload);

-- A Triton file's code is its folder's hash, which release 1 kept at the end of the context.
UPDATE setups SET code = hashes.hash, file_code = hashes.hash
FROM (
    SELECT id, substr(json, length(json) - 53, 52) AS hash
    FROM (
        SELECT id, CAST(body AS TEXT) AS json FROM contexts
        WHERE id IN (SELECT context FROM setups WHERE format = 'triton')
    ) texts
    WHERE substr(json, length(json) - 61, 8) = '"hash":"'
) hashes
WHERE setups.context = hashes.id AND setups.format = 'triton';

UPDATE series SET last_turn = latest.turn, last_time = latest.time
FROM (SELECT series, max(seq) AS turn, max(time) AS time FROM records GROUP BY series) latest
WHERE series.seq = latest.series;

-- The upgrade may change any winner, so it is a revision of its own, which touches every series.
UPDATE head
SET release_1_until = revision, release_1_last_seq = last_seq, revision = revision + 1
WHERE revision > 0;
INSERT INTO changes (revision, series, records, failures)
SELECT head.revision, series.seq, 0, 0 FROM head, series;
UPDATE series SET changed = (SELECT revision FROM head);
