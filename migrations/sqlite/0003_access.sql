-- Access tokens. Rows are only ever added or revoked, so two counts tell a server whether its copy is current.
CREATE TABLE tokens (
    -- The first bytes of the hash, in hex.
    id TEXT NOT NULL PRIMARY KEY,
    -- SHA-256 of the secret, which is stored nowhere.
    hash BLOB NOT NULL,
    name TEXT NOT NULL,
    role TEXT NOT NULL,
    create_time DOUBLE PRECISION NOT NULL,
    revoke_time DOUBLE PRECISION
);

-- The token that sent a source's records. Empty if there was none.
ALTER TABLE sources ADD COLUMN token_id TEXT NOT NULL DEFAULT '';
