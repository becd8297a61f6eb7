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

CREATE FUNCTION agent_runtime_checkpoint(target bigint, block bytea) RETURNS void LANGUAGE sql AS $$
    INSERT INTO agent_runtime_checkpoints VALUES (target, block) ON CONFLICT (session) DO UPDATE SET data = excluded.data
$$;

-- The next two functions each carry out a group of writes, given as one array
-- for each field. As single statements they hold no lock while the client thinks
-- or is paused. Writes come sorted by session, and usage is locked last and in
-- order, so two groups cannot deadlock. The settings keep that order, and make a
-- plan from when the tables were small suit them later.
--
-- For each write, heads has the session's last seq before it, or -1 if the lease
-- was not held.

-- agent_runtime_append takes the appends that have records. Blocks and charges
-- name their write by its place.
CREATE FUNCTION agent_runtime_append(
    tenants bytea[], ids bytea[], owners bytea[], fences bigint[], afters bigint[], checkpoints bytea[],
    lasts bigint[], times bigint[], statuses text[], parents bytea[],
    block_writes integer[], block_firsts bigint[], blocks bytea[],
    charge_writes integer[], charge_days bigint[],
    inputs bigint[], cacheds bigint[], outputs bigint[], reasonings bigint[], totals bigint[],
    OUT heads bigint[]
) LANGUAGE plpgsql
SET enable_seqscan = off SET enable_hashjoin = off SET enable_mergejoin = off SET enable_bitmapscan = off
SET plan_cache_mode = force_generic_plan SET jit = off
AS $$
DECLARE
    serials bigint[] := array_fill(NULL::bigint, ARRAY[cardinality(ids)]);
    w       record;
    place   integer;
BEGIN
    -- A join planned for a nearly empty table scans all of it, for every write.
    IF cardinality(ids) > 4 THEN
        SET LOCAL plan_cache_mode = force_custom_plan;
    END IF;
    FOR w IN
        UPDATE agent_runtime_sessions s SET seq = u.last, updated = u.updated, status = u.status, parent = u.parent
        FROM unnest(tenants, ids, owners, fences, afters, checkpoints, lasts, times, statuses, parents)
            WITH ORDINALITY AS u(tenant, id, owner, fence, after, checkpoint, last, updated, status, parent, n)
        WHERE s.id = u.id AND s.tenant = u.tenant AND s.owner = u.owner AND s.fence = u.fence AND s.seq = u.after
        RETURNING u.n, s.serial, u.checkpoint
    LOOP
        serials[w.n] := w.serial;
        IF w.checkpoint IS NOT NULL THEN
            PERFORM agent_runtime_checkpoint(w.serial, w.checkpoint);
        END IF;
    END LOOP;
    SET LOCAL plan_cache_mode = force_generic_plan;

    INSERT INTO agent_runtime_blocks
        SELECT serials[n], first_seq, data FROM unnest(block_writes, block_firsts, blocks) AS b(n, first_seq, data)
        WHERE serials[n] IS NOT NULL;

    IF cardinality(charge_writes) > 0 THEN
        INSERT INTO agent_runtime_usage AS u
            SELECT tenants[n], day, sum(input), sum(cached), sum(output), sum(reasoning), sum(total)
            FROM unnest(charge_writes, charge_days, inputs, cacheds, outputs, reasonings, totals)
                AS c(n, day, input, cached, output, reasoning, total)
            WHERE serials[n] IS NOT NULL GROUP BY 1, 2 ORDER BY 1, 2
            ON CONFLICT (tenant, day) DO UPDATE SET
                input = u.input + excluded.input, cached = u.cached + excluded.cached, output = u.output + excluded.output,
                reasoning = u.reasoning + excluded.reasoning, total = u.total + excluded.total;
    END IF;

    -- A head equal to after means stored, so a refused write must never report it.
    heads := afters;
    FOREACH place IN ARRAY array_positions(serials, NULL) LOOP
        heads[place] := coalesce((SELECT seq FROM agent_runtime_sessions
            WHERE id = ids[place] AND tenant = tenants[place] AND owner = owners[place] AND fence = fences[place]
                AND seq <> afters[place]), -1);
    END LOOP;
END
$$;

-- agent_runtime_lease takes every other write. For a refused acquire, holders
-- has the owner that stood in the way.
CREATE FUNCTION agent_runtime_lease(
    tenants bytea[], ids bytea[], owners bytea[], fences bigint[], afters bigint[], checkpoints bytea[], kinds text[],
    OUT heads bigint[], OUT holders bytea[]
) LANGUAGE plpgsql
SET enable_seqscan = off SET plan_cache_mode = force_generic_plan SET jit = off
AS $$
DECLARE
    w      record;
    target bigint;
    head   bigint;
BEGIN
    holders := array_fill(''::bytea, ARRAY[cardinality(ids)]);
    FOR w IN
        SELECT * FROM unnest(tenants, ids, owners, fences, afters, checkpoints, kinds)
            WITH ORDINALITY AS u(tenant, id, owner, fence, after, checkpoint, kind, n)
    LOOP
        IF w.kind = 'acquire' THEN
            INSERT INTO agent_runtime_sessions AS s (tenant, id, owner, fence) VALUES (w.tenant, w.id, w.owner, w.fence)
                ON CONFLICT (id, tenant) DO UPDATE SET owner = w.owner, fence = w.fence
                WHERE s.fence IS NULL OR CASE WHEN s.owner = w.owner THEN s.fence <= w.fence ELSE NOT EXISTS (
                    SELECT FROM agent_runtime_owners WHERE name = s.owner AND expires > agent_runtime_now()) END
                RETURNING seq INTO head;
        ELSE
            SELECT serial, seq INTO target, head FROM agent_runtime_sessions
                WHERE id = w.id AND tenant = w.tenant AND owner = w.owner AND fence = w.fence FOR UPDATE;
        END IF;
        heads[w.n] := coalesce(head, -1);

        IF w.kind = 'acquire' AND head IS NULL THEN
            holders[w.n] := (SELECT owner FROM agent_runtime_sessions WHERE id = w.id AND tenant = w.tenant);
        ELSIF w.kind = 'append' AND w.checkpoint IS NOT NULL AND head >= w.after THEN
            PERFORM agent_runtime_checkpoint(target, w.checkpoint);
        ELSIF w.kind = 'release' AND head > 0 THEN
            UPDATE agent_runtime_sessions SET owner = '', fence = NULL WHERE id = w.id AND tenant = w.tenant;
        ELSIF w.kind IN ('release', 'delete') AND head IS NOT NULL THEN
            DELETE FROM agent_runtime_sessions WHERE id = w.id AND tenant = w.tenant;
            DELETE FROM agent_runtime_blocks WHERE session = target;
            DELETE FROM agent_runtime_checkpoints WHERE session = target;
        END IF;
    END LOOP;
END
$$;
