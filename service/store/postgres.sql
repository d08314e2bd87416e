-- A group commit as one statement, so that no lock is ever held while a replica is awaited.
-- The arguments are four tables, as columns. Returns the positions of the writes that lost.
CREATE OR REPLACE FUNCTION commit_writes(
    names text[], expected bigint[], revisions bigint[], actions text[], epochs bigint[],
    steps bigint[], sizes bigint[], times float8[], tallies bytea[],

    chunk_names text[], chunk_starts bigint[], chunk_steps bigint[], chunk_kept_with bigint[],
    chunks bytea[],

    checkpoint_names text[], checkpoint_steps bigint[], configs text[], first_configs text[],
    checkpoint_snapshots bytea[], expired_steps bigint[],

    tag_names text[], tags text[], tag_steps bigint[], tag_times float8[], tag_snapshots bytea[]
) RETURNS int[] LANGUAGE plpgsql AS $$
DECLARE
    w record;
    lost text[] := '{}';
    positions int[] := '{}';
    deleted text[] := '{}';
    created int := 0;
BEGIN
    -- Rows are locked in order of name, and the counter last, so groups cannot deadlock.
    FOR w IN
        SELECT * FROM unnest(names, expected, revisions, actions, epochs, steps, sizes, times, tallies)
        WITH ORDINALITY AS t (name, expected, revision, action, epoch, step, size, time, tally, i)
        ORDER BY name COLLATE "C"
    LOOP
        IF w.action = 'check' THEN
            PERFORM FROM sessions WHERE name = w.name AND revision = w.revision;
        ELSIF w.expected IS NULL THEN
            INSERT INTO sessions
            VALUES (w.name, w.revision, '', w.epoch, w.step, w.size, w.time, w.tally)
            ON CONFLICT DO NOTHING;
            created := created + FOUND::int;
        ELSE
            UPDATE sessions SET revision = w.revision, epoch = w.epoch, step = w.step,
                size = w.size, updated_at = w.time, tally = w.tally
            WHERE name = w.name AND revision = w.expected;
        END IF;
        IF NOT FOUND THEN
            lost := lost || w.name;
            positions := positions || w.i::int;
        ELSIF w.action = 'erase' THEN
            DELETE FROM journal WHERE name = w.name;
        ELSIF w.action = 'delete' THEN
            deleted := deleted || w.name;
        END IF;
    END LOOP;

    INSERT INTO journal
    SELECT * FROM unnest(chunk_names, chunk_starts, chunk_steps, chunk_kept_with, chunks)
        AS t (name, start, step, kept_with, data)
    WHERE name NOT IN (SELECT unnest(lost));

    FOR w IN
        SELECT * FROM unnest(
            checkpoint_names, checkpoint_steps, configs, first_configs, checkpoint_snapshots,
            expired_steps
        ) AS t (name, step, config, first_config, snapshot, expired)
        WHERE name NOT IN (SELECT unnest(lost))
    LOOP
        DELETE FROM checkpoints WHERE name = w.name;
        INSERT INTO checkpoints VALUES (w.name, w.step, w.first_config, w.snapshot);
        UPDATE sessions SET config = w.config WHERE name = w.name;
        DELETE FROM journal WHERE name = w.name AND step <= w.expired AND kept_with <= w.expired;
    END LOOP;

    FOR w IN
        SELECT * FROM unnest(tag_names, tags, tag_steps, tag_times, tag_snapshots)
            AS t (name, tag, step, time, snapshot)
        WHERE name NOT IN (SELECT unnest(lost))
    LOOP
        DELETE FROM snapshots WHERE name = w.name AND tag = w.tag;
        IF w.snapshot IS NOT NULL THEN
            INSERT INTO snapshots VALUES (w.name, w.tag, w.step, w.time, w.snapshot);
        END IF;
    END LOOP;

    IF deleted <> '{}' THEN
        DELETE FROM sessions WHERE name = ANY (deleted);
        DELETE FROM checkpoints WHERE name = ANY (deleted);
        DELETE FROM journal WHERE name = ANY (deleted);
        DELETE FROM snapshots WHERE name = ANY (deleted);
    END IF;
    IF created <> cardinality(deleted) THEN
        UPDATE kafserve SET sessions = sessions + created - cardinality(deleted);
    END IF;
    -- Not names: the reply is sent before the commit, so it must fit the socket's buffer.
    RETURN positions;
END $$
