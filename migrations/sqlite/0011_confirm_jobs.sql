-- Jobs that time a place's leading configs again.

-- How many configs it times, and how often each. Both are 0 for a job that tunes.
ALTER TABLE jobs ADD COLUMN top BIGINT NOT NULL DEFAULT 0;
ALTER TABLE jobs ADD COLUMN rounds BIGINT NOT NULL DEFAULT 0;
