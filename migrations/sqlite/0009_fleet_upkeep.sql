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

-- Its key's lookup hash. It is 0 for a miss of release 1, until that is counted again.
ALTER TABLE misses ADD COLUMN lookup BIGINT NOT NULL DEFAULT 0;
CREATE INDEX misses_by_lookup ON misses (lookup);
CREATE INDEX misses_by_workload ON misses (workload);
CREATE INDEX misses_by_device ON misses (device_folded);

-- Jobs with the same number fit the same workers. src/store/fleet/queue.rs reads the queue by it.
ALTER TABLE jobs ADD COLUMN demand BIGINT NOT NULL DEFAULT 0;
UPDATE jobs SET demand = alike.demand
FROM (
    SELECT id, dense_rank() OVER (
        ORDER BY device_folded, tuner, variant, toolchain, target, resources
    ) AS demand
    FROM jobs
) alike
WHERE jobs.id = alike.id;

-- Each leads with the state, or SQLite would take jobs_by_state for the others' statements too.
DROP INDEX jobs_by_turn;
CREATE INDEX jobs_by_state ON jobs (state, id);
CREATE INDEX jobs_by_line ON jobs (state, replace(device_folded, ' ', '_'), demand, priority DESC, id)
WHERE state = 0;
CREATE INDEX jobs_by_holder ON jobs (state, worker) WHERE state = 1;
CREATE INDEX jobs_by_expiry ON jobs (state, expire_time) WHERE state = 1;

-- Workers with the same number can do the same. src/store/fleet/cohorts.rs explains it.
ALTER TABLE workers ADD COLUMN cohort BIGINT NOT NULL DEFAULT 0;
UPDATE workers SET cohort = alike.cohort
FROM (
    SELECT name, dense_rank() OVER (ORDER BY device, takes_json, resources, timeout) AS cohort
    FROM workers
) alike
WHERE workers.name = alike.name;
CREATE INDEX workers_by_cohort ON workers (cohort, heartbeat_time) WHERE stopped = 0;

CREATE INDEX activity_by_age ON activity (minute);
