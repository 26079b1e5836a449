-- Workers, misses and jobs. These rows are today's state, not history: no write here makes a revision.

CREATE TABLE workers (
    name TEXT COLLATE "C" NOT NULL PRIMARY KEY,
    device TEXT NOT NULL,
    -- [targets, tuners, toolchains]
    takes_json TEXT NOT NULL,
    -- name=quantity, separated by spaces.
    resources TEXT NOT NULL,
    timeout DOUBLE PRECISION NOT NULL,
    heartbeat_time DOUBLE PRECISION NOT NULL
);

-- The new records that each worker submitted in each of the last few minutes.
CREATE TABLE activity (
    worker TEXT COLLATE "C" NOT NULL,
    minute BIGINT NOT NULL,
    records BIGINT NOT NULL,
    failures BIGINT NOT NULL,
    PRIMARY KEY (worker, minute)
);

-- `need` is a hash of workload, target, device and toolchain, and joins a miss to its jobs.
CREATE TABLE misses (
    need BIGINT NOT NULL PRIMARY KEY,
    workload BIGINT NOT NULL,
    tuner TEXT NOT NULL,
    variant TEXT NOT NULL,
    name TEXT NOT NULL,
    device TEXT NOT NULL,
    device_folded TEXT NOT NULL,
    toolchain TEXT NOT NULL,
    lookups BIGINT NOT NULL,
    borrowed BIGINT NOT NULL,
    last_time DOUBLE PRECISION NOT NULL,
    target TEXT NOT NULL,
    key_json TEXT NOT NULL
);
CREATE INDEX misses_by_rank ON misses (lookups, need);
CREATE INDEX misses_by_age ON misses (last_time);

-- MetaSchedule modules that were uploaded without a record. Their text is in `contexts`.
CREATE TABLE modules (
    workload BIGINT NOT NULL PRIMARY KEY,
    context BYTEA NOT NULL,
    name TEXT NOT NULL
);

CREATE TABLE jobs (
    id BIGINT NOT NULL PRIMARY KEY,
    need BIGINT NOT NULL,
    workload BIGINT NOT NULL,
    tuner TEXT NOT NULL,
    variant TEXT NOT NULL,
    name TEXT NOT NULL,
    device TEXT NOT NULL,
    device_folded TEXT NOT NULL,
    toolchain TEXT NOT NULL,
    trials BIGINT NOT NULL,
    priority BIGINT NOT NULL,
    resources TEXT NOT NULL,
    attempts BIGINT NOT NULL,
    -- 0 queued, 1 running, 2 done, 3 parked, 4 cancelled. A running job whose lease has expired counts as failed once.
    state BIGINT NOT NULL,
    failures BIGINT NOT NULL,
    worker TEXT NOT NULL,
    -- Kept after its holder ends it, so that a retry of that call succeeds.
    lease TEXT NOT NULL,
    lease_request TEXT NOT NULL,
    expire_time DOUBLE PRECISION NOT NULL,
    create_time DOUBLE PRECISION NOT NULL,
    update_time DOUBLE PRECISION NOT NULL,
    error TEXT NOT NULL,
    target TEXT NOT NULL,
    key_json TEXT NOT NULL
);
CREATE INDEX jobs_by_turn ON jobs (state, priority DESC, id);
CREATE INDEX jobs_by_need ON jobs (need, id);
