-- The code that a lookup or a job names. Empty for any.
ALTER TABLE misses ADD COLUMN code TEXT NOT NULL DEFAULT '';
ALTER TABLE jobs ADD COLUMN code TEXT NOT NULL DEFAULT '';

-- Each name of a device gives another `need`, so the jobs of a need are found by their workload.
CREATE INDEX jobs_by_workload ON jobs (workload);
