-- A ban names its workload by key. One that is not stored yet has no known id, since its tuner and
-- variant may be left out.
ALTER TABLE bans DROP COLUMN workload_id;
-- Empty if the ban is for a `name`.
ALTER TABLE bans ADD COLUMN key_json TEXT NOT NULL DEFAULT '';
-- An empty tuner stands for any, and so does a variant that is NULL.
ALTER TABLE bans ADD COLUMN tuner TEXT NOT NULL DEFAULT '';
ALTER TABLE bans ADD COLUMN variant TEXT;
