-- Every format keeps this table, so that any release can tell a newer one.
CREATE TABLE sprag_format (version integer NOT NULL);

-- The row with the empty key is the namespace's fence: its stamp names the current writer.
CREATE TABLE sprag_rows (
    namespace text COLLATE "C" NOT NULL,
    key bytea NOT NULL,
    stamp bytea NOT NULL,
    value bytea NOT NULL,
    PRIMARY KEY (namespace, key)
);

-- The number of one of a namespace's advisory locks.
CREATE FUNCTION sprag_lock(ns text, slot integer) RETURNS bigint LANGUAGE sql STABLE AS $$
    SELECT hashtextextended(ns, ('sprag_rows'::regclass::oid::bigint << 16) + slot)
$$;

-- A writer that has been replaced must not read its successor's rows as if they were its own.
CREATE FUNCTION sprag_check_fence(ns text, fence bytea) RETURNS void LANGUAGE plpgsql STABLE AS $$
BEGIN
    IF fence IS NOT NULL
        AND NOT EXISTS (SELECT FROM sprag_rows WHERE namespace = ns AND key = '' AND stamp = fence)
    THEN
        RAISE EXCEPTION 'another process has taken it over';
    END IF;
END $$;

CREATE FUNCTION sprag_get(ns text, fence bytea, wanted bytea) RETURNS SETOF sprag_rows LANGUAGE plpgsql STABLE AS $$
BEGIN
    PERFORM sprag_check_fence(ns, fence);
    RETURN QUERY SELECT * FROM sprag_rows WHERE namespace = ns AND key = wanted;
END $$;

-- A cursor, so that a limit in bytes stops the index scan and not just the reply.
CREATE FUNCTION sprag_scan(
    ns text, fence bytea, low bytea, high bytea, descending boolean, rows_left bigint, bytes_left bigint
) RETURNS SETOF sprag_rows LANGUAGE plpgsql STABLE AS $$
DECLARE
    walk refcursor;
    item sprag_rows;
BEGIN
    PERFORM sprag_check_fence(ns, fence);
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

-- Judges and applies a batch. The checks and writes of all its commits come end to end, and `check_ends` and
-- `write_ends` say where each commit's stop. A check with no `high` is of one key.
CREATE FUNCTION sprag_apply(
    ns text, slots integer[], exclusive boolean[],
    stamps bytea[], check_ends integer[], write_ends integer[],
    lows bytea[], highs bytea[], expected bytea[],
    keys bytea[], vals bytea[]
) RETURNS boolean[] LANGUAGE plpgsql AS $$
DECLARE
    verdicts boolean[] := '{}';
    holds boolean;
    first_check integer := 1;
    first_write integer := 1;
BEGIN
    -- Row locks would miss absent keys. The slots are sorted, so batches cannot deadlock.
    FOR i IN 1 .. cardinality(slots) LOOP
        IF exclusive[i] THEN
            PERFORM pg_advisory_xact_lock(sprag_lock(ns, slots[i]));
        ELSE
            PERFORM pg_advisory_xact_lock_shared(sprag_lock(ns, slots[i]));
        END IF;
    END LOOP;

    FOR i IN 1 .. cardinality(stamps) LOOP
        holds := NOT EXISTS (
            SELECT FROM unnest(
                lows[first_check:check_ends[i]], highs[first_check:check_ends[i]], expected[first_check:check_ends[i]]
            ) AS c (low, high, wanted)
            WHERE c.wanted IS DISTINCT FROM CASE
                WHEN c.high IS NULL THEN (SELECT stamp FROM sprag_rows WHERE namespace = ns AND key = c.low)
                ELSE (
                    SELECT sha256(coalesce(string_agg(int4send(length(key)) || key || stamp, '' ORDER BY key), ''))
                    FROM sprag_rows WHERE namespace = ns AND key >= c.low AND key < c.high
                )
            END
        );
        IF holds THEN
            WITH writes AS (
                SELECT * FROM unnest(keys[first_write:write_ends[i]], vals[first_write:write_ends[i]]) AS w (key, value)
            ), deleted AS (
                DELETE FROM sprag_rows
                WHERE namespace = ns AND key = ANY (ARRAY(SELECT key FROM writes WHERE value IS NULL))
            )
            INSERT INTO sprag_rows SELECT ns, key, stamps[i], value FROM writes WHERE value IS NOT NULL
            ON CONFLICT (namespace, key) DO UPDATE SET stamp = excluded.stamp, value = excluded.value;
        END IF;
        verdicts := verdicts || holds;
        first_check := check_ends[i] + 1;
        first_write := write_ends[i] + 1;
    END LOOP;
    RETURN verdicts;
END $$;
