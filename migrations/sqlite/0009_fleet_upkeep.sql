-- What lets the fleet outlast a bad worker, a job that hangs and a sweep of lookups.

-- The seconds that one lease may last, or 0 for no limit.
ALTER TABLE jobs ADD COLUMN time_limit DOUBLE PRECISION NOT NULL DEFAULT 0;
-- The worker of each failed lease, one to a line.
ALTER TABLE jobs ADD COLUMN failed_by TEXT NOT NULL DEFAULT '';

-- 1 from when it says that it exits until it is next heard from.
ALTER TABLE workers ADD COLUMN stopped BIGINT NOT NULL DEFAULT 0;
-- The ids of the jobs whose failure is held against it, separated by spaces.
ALTER TABLE workers ADD COLUMN strikes TEXT NOT NULL DEFAULT '';
-- The cause of its last failure. Empty if it has finished a job since.
ALTER TABLE workers ADD COLUMN error TEXT NOT NULL DEFAULT '';
-- When it was set aside, and when it may next try a job. Both are 0 unless it is set aside.
ALTER TABLE workers ADD COLUMN set_aside_time DOUBLE PRECISION NOT NULL DEFAULT 0;
ALTER TABLE workers ADD COLUMN probe_time DOUBLE PRECISION NOT NULL DEFAULT 0;

-- What decides which misses a full table keeps. src/service/fleet/crowding.rs explains it.
ALTER TABLE misses ADD COLUMN weight DOUBLE PRECISION NOT NULL DEFAULT 1;
ALTER TABLE misses ADD COLUMN bytes BIGINT NOT NULL DEFAULT 0;
UPDATE misses SET bytes = 128 + length(CAST(key_json || target AS BLOB));

-- It has all that trimming reads, so that no key is read.
DROP INDEX misses_by_age;
CREATE INDEX misses_by_age ON misses (last_time, need, weight, bytes);
