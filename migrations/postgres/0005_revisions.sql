-- Who made each revision, and guards against an older server's writes.

-- Batches that wait together share a revision, which then has a row for each token and action.
-- Release 1's revisions have no row.
CREATE TABLE revisions (
    revision BIGINT NOT NULL,
    -- Empty if the write came with no token.
    token_id TEXT COLLATE "C" NOT NULL,
    -- Such as `submit` or `retract`.
    action TEXT COLLATE "C" NOT NULL,
    time DOUBLE PRECISION NOT NULL,
    PRIMARY KEY (revision, token_id, action)
);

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
