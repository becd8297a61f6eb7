CREATE TABLE agent_runtime_owners (
    name    BLOB PRIMARY KEY,
    expires INTEGER NOT NULL
) WITHOUT ROWID;

-- A free session has an empty owner and no fence.
CREATE TABLE agent_runtime_sessions (
    serial  INTEGER PRIMARY KEY AUTOINCREMENT,
    tenant  BLOB NOT NULL,
    id      BLOB NOT NULL,
    owner   BLOB NOT NULL,
    fence   INTEGER,
    seq     INTEGER NOT NULL DEFAULT 0,
    updated INTEGER NOT NULL DEFAULT 0,
    status  TEXT NOT NULL DEFAULT 'idle',
    parent  BLOB NOT NULL DEFAULT x'',
    UNIQUE (id, tenant)
);
CREATE INDEX agent_runtime_sessions_by_time ON agent_runtime_sessions (parent, updated, tenant, id) WHERE seq > 0;
CREATE INDEX agent_runtime_sessions_by_tenant ON agent_runtime_sessions (parent, tenant, updated, id) WHERE seq > 0;
CREATE INDEX agent_runtime_sessions_active ON agent_runtime_sessions (status, owner, parent, updated, tenant, id)
    WHERE status <> 'idle';

CREATE TABLE agent_runtime_blocks (
    session   INTEGER NOT NULL,
    first_seq INTEGER NOT NULL,
    data      BLOB NOT NULL,
    UNIQUE (session, first_seq)
);

CREATE TABLE agent_runtime_checkpoints (
    session INTEGER PRIMARY KEY,
    data    BLOB NOT NULL
);

CREATE TABLE agent_runtime_usage (
    tenant    BLOB NOT NULL,
    day       INTEGER NOT NULL,
    input     INTEGER NOT NULL,
    cached    INTEGER NOT NULL,
    output    INTEGER NOT NULL,
    reasoning INTEGER NOT NULL,
    total     INTEGER NOT NULL,
    PRIMARY KEY (tenant, day)
) WITHOUT ROWID;
