CREATE TABLE agent_runtime_version (version integer NOT NULL);
INSERT INTO agent_runtime_version VALUES (1);

CREATE TABLE agent_runtime_owners (
    name    bytea PRIMARY KEY,
    expires bigint NOT NULL
);

-- A free session has an empty owner and no fence. Every append leaves a dead
-- row here, so vacuum comes early.
CREATE TABLE agent_runtime_sessions (
    serial  bigint GENERATED ALWAYS AS IDENTITY,
    seq     bigint NOT NULL DEFAULT 0,
    updated bigint NOT NULL DEFAULT 0,
    fence   bigint,
    tenant  bytea NOT NULL,
    id      bytea NOT NULL,
    owner   bytea NOT NULL,
    status  text COLLATE "C" NOT NULL DEFAULT 'idle',
    parent  bytea NOT NULL DEFAULT '',
    PRIMARY KEY (id, tenant)
) WITH (autovacuum_vacuum_scale_factor = 0.05);
CREATE INDEX agent_runtime_sessions_by_time ON agent_runtime_sessions (parent, updated, tenant, id) WHERE seq > 0;
CREATE INDEX agent_runtime_sessions_by_tenant ON agent_runtime_sessions (parent, tenant, updated, id) WHERE seq > 0;
CREATE INDEX agent_runtime_sessions_active ON agent_runtime_sessions (status, owner, parent, updated, tenant, id)
    WHERE status <> 'idle';

CREATE TABLE agent_runtime_blocks (
    session   bigint NOT NULL,
    first_seq bigint NOT NULL,
    data      bytea NOT NULL,
    PRIMARY KEY (session, first_seq)
) WITH (toast_tuple_target = 8160);

CREATE TABLE agent_runtime_checkpoints (
    session bigint PRIMARY KEY,
    data    bytea NOT NULL
);

CREATE TABLE agent_runtime_usage (
    tenant    bytea NOT NULL,
    day       bigint NOT NULL,
    input     bigint NOT NULL,
    cached    bigint NOT NULL,
    output    bigint NOT NULL,
    reasoning bigint NOT NULL,
    total     bigint NOT NULL,
    PRIMARY KEY (tenant, day)
);

CREATE FUNCTION agent_runtime_now() RETURNS bigint LANGUAGE sql STABLE AS $$
    SELECT (extract(epoch FROM statement_timestamp()) * 1000000)::bigint
$$;

-- Only the first statement can wait for a lock, so two renewals cannot deadlock.
CREATE FUNCTION agent_runtime_renew(who bytea, ttl bigint) RETURNS void LANGUAGE sql AS $$
    INSERT INTO agent_runtime_owners VALUES (who, agent_runtime_now() + ttl)
        ON CONFLICT (name) DO UPDATE SET expires = excluded.expires;
    DELETE FROM agent_runtime_owners WHERE name IN (
        SELECT name FROM agent_runtime_owners WHERE expires <= agent_runtime_now() FOR UPDATE SKIP LOCKED);
$$;

-- agent_runtime_commit carries out a group of writes. As one statement it holds
-- no lock while the client thinks, or is paused. It locks sessions in order of
-- name and then usage in order of tenant, so two groups cannot deadlock.
--
-- For each write, heads has the session's last seq before it, or -1 if the lease
-- was not held. Then holders has the owner that stood in the way of an acquire.
CREATE FUNCTION agent_runtime_commit(
    kinds text[], tenants bytea[], ids bytea[], owners bytea[], fences bigint[],
    afters bigint[], lasts bigint[], times bigint[], statuses text[], parents bytea[], checkpoints bytea[],
    block_writes integer[], block_firsts bigint[], blocks bytea[],
    charge_writes integer[], charge_days bigint[],
    inputs bigint[], cacheds bigint[], outputs bigint[], reasonings bigint[], totals bigint[],
    OUT heads bigint[], OUT holders bytea[]
) LANGUAGE plpgsql
-- Plans are kept, and one made while the tables are small must suit them later.
SET enable_seqscan = off SET plan_cache_mode = force_generic_plan SET jit = off
AS $$
DECLARE
    w        record;
    target   bigint;
    head     bigint;
    holder   bytea;
    appended bigint[] := array_fill(NULL::bigint, ARRAY[cardinality(kinds)]);
    deleted  bigint[];
BEGIN
    heads := array_fill(-1::bigint, ARRAY[cardinality(kinds)]);
    holders := array_fill(''::bytea, ARRAY[cardinality(kinds)]);
    FOR w IN
        SELECT * FROM unnest(kinds, tenants, ids, owners, fences, afters, lasts, times, statuses, parents, checkpoints)
            WITH ORDINALITY AS u(kind, tenant, id, owner, fence, after, last, updated, status, parent, checkpoint, n)
        ORDER BY id, tenant, n
    LOOP
        IF w.kind = 'acquire' THEN
            INSERT INTO agent_runtime_sessions AS s (tenant, id, owner, fence) VALUES (w.tenant, w.id, w.owner, w.fence)
                ON CONFLICT (id, tenant) DO UPDATE SET owner = w.owner, fence = w.fence
                WHERE s.fence IS NULL OR CASE WHEN s.owner = w.owner THEN s.fence <= w.fence ELSE NOT EXISTS (
                    SELECT FROM agent_runtime_owners WHERE name = s.owner AND expires > agent_runtime_now()) END
                RETURNING seq INTO head;
            IF FOUND THEN
                heads[w.n] := head;
            ELSE
                SELECT owner INTO holder FROM agent_runtime_sessions WHERE id = w.id AND tenant = w.tenant;
                holders[w.n] := holder;
            END IF;
            CONTINUE;
        END IF;

        target := NULL;
        IF w.last > 0 THEN
            UPDATE agent_runtime_sessions SET seq = w.last, updated = w.updated, status = w.status, parent = w.parent
                WHERE id = w.id AND tenant = w.tenant AND owner = w.owner AND fence = w.fence AND seq = w.after
                RETURNING serial, w.after INTO target, head;
            appended[w.n] := target;
        END IF;
        IF target IS NULL THEN
            SELECT serial, seq INTO target, head FROM agent_runtime_sessions
                WHERE id = w.id AND tenant = w.tenant AND owner = w.owner AND fence = w.fence FOR UPDATE;
            -- Records that were refused a moment ago must not look stored.
            CONTINUE WHEN NOT FOUND OR w.last > 0 AND head = w.after;
        END IF;
        heads[w.n] := head;

        IF w.kind = 'append' THEN
            IF w.checkpoint IS NOT NULL AND (head = w.after OR head > w.after AND w.last = 0) THEN
                INSERT INTO agent_runtime_checkpoints VALUES (target, w.checkpoint)
                    ON CONFLICT (session) DO UPDATE SET data = excluded.data;
            END IF;
        ELSIF w.kind = 'release' AND head > 0 THEN
            UPDATE agent_runtime_sessions SET owner = '', fence = NULL WHERE id = w.id AND tenant = w.tenant;
        ELSE
            DELETE FROM agent_runtime_sessions WHERE id = w.id AND tenant = w.tenant;
            deleted := deleted || target;
        END IF;
    END LOOP;

    INSERT INTO agent_runtime_blocks
        SELECT appended[n], first_seq, data FROM unnest(block_writes, block_firsts, blocks) AS b(n, first_seq, data)
        WHERE appended[n] IS NOT NULL;
    IF deleted IS NOT NULL THEN
        DELETE FROM agent_runtime_blocks WHERE session = ANY (deleted);
        DELETE FROM agent_runtime_checkpoints WHERE session = ANY (deleted);
    END IF;
    IF cardinality(charge_writes) > 0 THEN
        INSERT INTO agent_runtime_usage AS u
            SELECT tenants[n], day, sum(input), sum(cached), sum(output), sum(reasoning), sum(total)
            FROM unnest(charge_writes, charge_days, inputs, cacheds, outputs, reasonings, totals)
                AS c(n, day, input, cached, output, reasoning, total)
            WHERE appended[n] IS NOT NULL GROUP BY 1, 2 ORDER BY 1, 2
            ON CONFLICT (tenant, day) DO UPDATE SET
                input = u.input + excluded.input, cached = u.cached + excluded.cached, output = u.output + excluded.output,
                reasoning = u.reasoning + excluded.reasoning, total = u.total + excluded.total;
    END IF;
END
$$;
