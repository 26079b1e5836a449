-- Named sets of workloads. These rows are today's state, not history: no write here makes a revision.

CREATE TABLE suites (
    name TEXT COLLATE "C" NOT NULL PRIMARY KEY,
    -- A hash of its name and entries, so that a reader notices a replacement.
    id BIGINT NOT NULL UNIQUE,
    -- The source that it was made from, or empty.
    source TEXT NOT NULL,
    -- How many entries it has, and the sum of their counts.
    workloads BIGINT NOT NULL,
    calls BIGINT NOT NULL,
    create_time DOUBLE PRECISION NOT NULL
);

-- An entry spells its workload out, since that may have no record and so no row in `workloads`.
CREATE TABLE suite_entries (
    suite BIGINT NOT NULL,
    -- From 0, with no gaps.
    position BIGINT NOT NULL,
    workload BIGINT NOT NULL,
    lookup BIGINT NOT NULL,
    -- Empty for any.
    tuner TEXT NOT NULL,
    variant TEXT NOT NULL,
    -- 1 if `variant` does not count.
    any_variant BIGINT NOT NULL,
    name TEXT NOT NULL,
    count BIGINT NOT NULL,
    code TEXT NOT NULL,
    target TEXT NOT NULL,
    key_json TEXT NOT NULL,
    PRIMARY KEY (suite, position)
);
