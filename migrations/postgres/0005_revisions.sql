-- Who made each revision, and guards against an older server's writes.

-- Batches that wait together share a revision, which then has a row for each token and action.
CREATE TABLE revisions (
    revision BIGINT NOT NULL,
    -- Empty if the write came with no token.
    token_id TEXT COLLATE "C" NOT NULL,
    -- Such as `submit` or `retract`.
    action TEXT COLLATE "C" NOT NULL,
    -- NULL if release 1 wrote the revision.
    time DOUBLE PRECISION,
    -- How many records it changed in each way.
    added BIGINT NOT NULL DEFAULT 0,
    relabelled BIGINT NOT NULL DEFAULT 0,
    retracted BIGINT NOT NULL DEFAULT 0,
    restored BIGINT NOT NULL DEFAULT 0,
    renewed BIGINT NOT NULL DEFAULT 0,
    -- If it added records, none of them has a higher number, and no later record a lower one.
    -- Unless all are 0, the highest of a revision's rows is the highest record that it can show.
    last_record BIGINT NOT NULL DEFAULT 0,
    PRIMARY KEY (revision, token_id, action)
);
CREATE INDEX revisions_by_token ON revisions (token_id, revision, action);
CREATE INDEX revisions_by_action ON revisions (action, revision, token_id);

-- What each revert undid, and how many records it changed in each way.
CREATE TABLE reverts (
    revision BIGINT NOT NULL PRIMARY KEY,
    first_revision BIGINT NOT NULL,
    last_revision BIGINT NOT NULL,
    -- Empty if it undid every token's part.
    token_id TEXT COLLATE "C" NOT NULL,
    relabelled BIGINT NOT NULL,
    retracted BIGINT NOT NULL,
    restored BIGINT NOT NULL,
    renewed BIGINT NOT NULL
);

-- The token that sent the record again.
ALTER TABLE renewals ADD COLUMN token_id TEXT COLLATE "C" NOT NULL DEFAULT '';

-- A revert finds by these what a revision changed.
CREATE INDEX renewals_by_revision ON renewals (revision, record);
CREATE INDEX attachments_by_revision ON attachments (revision, workload);

-- Release 1 kept no log, but its tables tell what each revision did, and who added each record.
INSERT INTO revisions (revision, token_id, action, added, last_record)
SELECT revision, token_id, action, count(*), max(seq)
FROM (
    SELECT coalesce((SELECT min(m.since) FROM moves m WHERE m.record = r.seq), r.since) AS revision,
           f.token_id, CASE WHEN r.line > 0 THEN 'import' ELSE 'submit' END AS action, r.seq
    FROM records r JOIN sources f ON f.seq = r.source
) additions
GROUP BY revision, token_id, action;

INSERT INTO revisions (revision, token_id, action, relabelled, retracted, restored)
SELECT until, '', action,
       count(*) FILTER (WHERE action = 'relabel'),
       count(*) FILTER (WHERE action = 'retract'),
       count(*) FILTER (WHERE action = 'restore')
FROM (
    SELECT until, CASE WHEN series < 0 THEN 'restore'
                       WHEN until IN (SELECT revision FROM retractions) THEN 'retract'
                       ELSE 'relabel' END AS action
    FROM moves
) amendments
GROUP BY until, action;

INSERT INTO revisions (revision, token_id, action)
SELECT DISTINCT revision, '', 'attach' FROM attachments;

INSERT INTO revisions (revision, token_id, action, time)
SELECT revision, '', 'upgrade', date_part('epoch', clock_timestamp()) FROM head WHERE revision > 0;

-- The latest revision whose writer checked the schema's version. Release 1 does not.
ALTER TABLE head ADD COLUMN checked BIGINT NOT NULL DEFAULT 0;

-- Every write transaction starts with this, so later migrations must keep it.
CREATE FUNCTION check_schema_version(known BIGINT) RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    latest BIGINT;
BEGIN
    -- This locks the table, as an upgrade does. So none can come between here and the commit.
    SELECT max(version) INTO latest FROM _sqlx_migrations;
    IF latest > known THEN
        RAISE '%', latest USING ERRCODE = 'TD001';
    END IF;
    PERFORM set_config('tunedb.schema_checked', 'on', true);
END
$$;

-- Release 1 takes this code for an outage, so its clients keep their records and try another server.
CREATE FUNCTION refuse_release_1() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    RAISE 'a newer tunedb has upgraded this database; stop this one and upgrade it'
        USING ERRCODE = 'operator_intervention';
END
$$;

-- Release 1 writes through a session with these two timeouts, and checks no version. Each of its
-- transactions that changes anything changes one of these tables. A person's psql is let through.
DO $$
DECLARE
    guarded TEXT;
BEGIN
    FOREACH guarded IN ARRAY
        ARRAY['head', 'snapshots', 'tokens', 'workers', 'activity', 'misses', 'modules', 'jobs']
    LOOP
        EXECUTE format($trigger$
            CREATE TRIGGER refuse_release_1 BEFORE INSERT OR UPDATE OR DELETE ON %I
            FOR EACH STATEMENT WHEN (
                current_setting('tunedb.schema_checked', true) IS DISTINCT FROM 'on'
                AND current_setting('idle_in_transaction_session_timeout') = '10s'
                AND current_setting('lock_timeout') = '5s'
            )
            EXECUTE FUNCTION refuse_release_1()
        $trigger$, guarded);
    END LOOP;
END
$$;
