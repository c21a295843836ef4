-- Every format keeps this table, so that any release can tell a newer one.
CREATE TABLE sprag_format (version integer NOT NULL);
INSERT INTO sprag_format VALUES (1);

-- The stamp of the row with the empty key has the namespace's last incarnation.
CREATE TABLE sprag_rows (
    namespace text COLLATE "C" NOT NULL,
    key bytea NOT NULL,
    stamp bytea NOT NULL,
    value bytea NOT NULL,
    PRIMARY KEY (namespace, key)
);
