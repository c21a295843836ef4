-- A writer of format 1 takes itself for the only one, and cannot go on without these.
DROP FUNCTION IF EXISTS sprag_apply, sprag_get, sprag_scan, sprag_check_fence, sprag_lock;

-- Timers, inboxes and mail are queues, whose scans walk every deleted row that has not been vacuumed.
ALTER TABLE sprag_rows SET (autovacuum_vacuum_scale_factor = 0.02, autovacuum_vacuum_threshold = 10000);

-- What sets a namespace's advisory locks and its channel apart from those of others.
CREATE FUNCTION sprag_realm(ns text) RETURNS bigint LANGUAGE sql STABLE AS $$
    SELECT hashtextextended(ns, 'sprag_rows'::regclass::oid::bigint)
$$;

-- A cursor, so that a limit in bytes stops the index scan and not just the reply.
CREATE FUNCTION sprag_scan(
    ns text, low bytea, high bytea, descending boolean, rows_left bigint, bytes_left bigint
) RETURNS SETOF sprag_rows LANGUAGE plpgsql STABLE AS $$
DECLARE
    walk refcursor;
    item sprag_rows;
BEGIN
    IF descending THEN
        OPEN walk NO SCROLL FOR
            SELECT * FROM sprag_rows WHERE namespace = ns AND key >= low AND key < high ORDER BY key DESC;
    ELSE
        OPEN walk NO SCROLL FOR
            SELECT * FROM sprag_rows WHERE namespace = ns AND key >= low AND key < high ORDER BY key;
    END IF;
    WHILE rows_left > 0 AND bytes_left >= 0 LOOP
        FETCH walk INTO item;
        EXIT WHEN NOT FOUND;
        RETURN NEXT item;
        rows_left := rows_left - 1;
        bytes_left := bytes_left - length(item.key) - length(item.value);
    END LOOP;
    CLOSE walk;
END $$;

-- Judges and applies a batch, in one statement, so that a node that freezes holds no lock. Checks, writes and rings
-- each come with the number of their proposal, and a check with no `high` is of one key. It returns the numbers of the
-- proposals that are refused, or NULL if the fence is gone.
CREATE FUNCTION sprag_judge(
    ns text, new_stamp bytea, fence bytea, locks bigint[], alone boolean[],
    checkers integer[], lows bytea[], highs bytea[], expected bytea[],
    writers integer[], keys bytea[], vals bytea[],
    ringers integer[], topics bigint[]
) RETURNS integer[] LANGUAGE plpgsql AS $$
DECLARE
    realm bigint := sprag_realm(ns);
    refused integer[];
BEGIN
    PERFORM CASE WHEN l.alone THEN pg_advisory_xact_lock(realm # l.id) ELSE pg_advisory_xact_lock_shared(realm # l.id) END
    FROM unnest(locks, alone) AS l (id, alone);

    IF fence IS NOT NULL AND NOT EXISTS (SELECT FROM sprag_rows WHERE namespace = ns AND key = fence) THEN
        RETURN NULL;
    END IF;

    refused := ARRAY(
        SELECT DISTINCT c.proposal FROM unnest(checkers, lows, highs, expected) AS c (proposal, low, high, wanted)
        WHERE c.wanted IS DISTINCT FROM CASE
            WHEN c.high IS NULL THEN (SELECT stamp FROM sprag_rows WHERE namespace = ns AND key = c.low)
            ELSE (
                SELECT sha256(coalesce(string_agg(int4send(length(key)) || key || stamp, '' ORDER BY key), ''))
                FROM sprag_rows WHERE namespace = ns AND key >= c.low AND key < c.high
            )
        END
    );

    IF cardinality(keys) > 0 THEN
        WITH writes AS MATERIALIZED (
            SELECT DISTINCT ON (w.key) w.key, w.value FROM unnest(writers, keys, vals) AS w (proposal, key, value)
            WHERE w.proposal <> ALL (refused) ORDER BY w.key, w.proposal DESC
        ), deleted AS (
            DELETE FROM sprag_rows WHERE namespace = ns AND key = ANY (ARRAY(SELECT key FROM writes WHERE value IS NULL))
        )
        INSERT INTO sprag_rows SELECT ns, key, new_stamp, value FROM writes WHERE value IS NOT NULL
        ON CONFLICT (namespace, key) DO UPDATE SET stamp = excluded.stamp, value = excluded.value;
    END IF;

    IF cardinality(topics) > 0 THEN
        PERFORM pg_notify('sprag_' || to_hex(realm), r.topic::text)
        FROM unnest(ringers, topics) AS r (proposal, topic) WHERE r.proposal <> ALL (refused);
    END IF;
    RETURN refused;
END $$;
