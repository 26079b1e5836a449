-- What lets `export --source` give a file back whole. src/store/listings.rs explains it.

-- The last record that was first stored from a line of it, or 0. It bounds the search for them.
ALTER TABLE sources ADD COLUMN last_record BIGINT NOT NULL DEFAULT 0;
UPDATE sources SET last_record = latest.seq
FROM (SELECT source, max(seq) AS seq FROM records WHERE line > 0 GROUP BY source) latest
WHERE sources.seq = latest.source;

CREATE INDEX sources_by_name ON sources (name);

-- The entries that a file had at `revision`, where they are not simply the records that it added.
CREATE TABLE listings (
    source BIGINT NOT NULL,
    revision BIGINT NOT NULL,
    -- Records that the file adds after this number follow the listed entries.
    last_seq BIGINT NOT NULL,
    last_line BIGINT NOT NULL,
    -- How many runs of the file's previous listing come before these.
    kept BIGINT NOT NULL,
    -- For each run of consecutive records, the first one's number and how many, as LEB128.
    runs BLOB NOT NULL,
    PRIMARY KEY (source, revision)
);
CREATE INDEX listings_by_revision ON listings (revision, source);
