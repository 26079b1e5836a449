-- What lets one revision be made in many transactions. src/store/long_change.rs explains it.

-- The long change that has claimed the next revision, or 0.
ALTER TABLE head ADD COLUMN claim BIGINT NOT NULL DEFAULT 0;
-- When it last committed a step, and on PostgreSQL the process id of its session.
ALTER TABLE head ADD COLUMN claim_time DOUBLE PRECISION NOT NULL DEFAULT 0;
ALTER TABLE head ADD COLUMN claim_session BIGINT NOT NULL DEFAULT 0;

-- The moves that a revision made.
CREATE INDEX moves_by_revision ON moves (until, record);
