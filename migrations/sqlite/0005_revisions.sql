-- Who made each revision, and a guard against release 1's writes.

-- Batches that wait together share a revision, which then has a row for each token and action.
-- Release 1's revisions have no row.
CREATE TABLE revisions (
    revision BIGINT NOT NULL,
    -- Empty if the write came with no token.
    token_id TEXT NOT NULL,
    -- Such as `submit` or `retract`.
    action TEXT NOT NULL,
    time DOUBLE PRECISION NOT NULL,
    PRIMARY KEY (revision, token_id, action)
) WITHOUT ROWID;

INSERT INTO revisions (revision, token_id, action, time)
SELECT revision, '', 'upgrade', unixepoch('subsec') FROM head WHERE revision > 0;

-- The latest revision whose writer checked the schema's version. Release 1 does not.
ALTER TABLE head ADD COLUMN checked BIGINT NOT NULL DEFAULT 0;

CREATE TRIGGER refuse_release_1 BEFORE UPDATE OF last_seq ON head
WHEN new.revision <> old.revision AND new.checked <> new.revision
BEGIN
    SELECT raise(ABORT, 'a newer tunedb has upgraded this database; stop this one and upgrade it');
END;
