-- A group commit as one statement, so that no lock is ever held while a replica is awaited.
-- The arguments are five tables, as columns. Returns the positions of the writes that lost.
CREATE OR REPLACE FUNCTION commit_group(
    names text[], expected bigint[], revisions bigint[], actions text[], epochs bigint[],
    steps bigint[], sizes bigint[], times float8[], tallies bytea[], latest_times float8[],
    vigils bytea[], silent_times float8[], patiences float8[],

    chunk_names text[], chunk_epochs bigint[], chunk_starts bigint[], chunk_steps bigint[],
    chunk_kept_with bigint[], chunk_blobs bigint[], chunks bytea[],

    checkpoint_names text[], checkpoint_steps bigint[], configs text[], first_configs text[],
    insights text[], expired_steps bigint[], checkpoint_blobs bigint[], checkpoint_snapshots bytea[],

    tag_names text[], tags text[], tag_steps bigint[], tag_times float8[], tag_blobs bigint[],
    tag_snapshots bytea[],

    alarm_names text[], alarm_actions text[], kinds text[], alarm_steps bigint[],
    alarm_times float8[], peaks float8[]
) RETURNS int[] LANGUAGE plpgsql AS $$
DECLARE
    w record;
    lost text[] := '{}';
    positions int[] := '{}';
    deleted text[] := '{}';
    created int := 0;
    life bigint;
    event bigint;
BEGIN
    -- Rows are locked in order of name, and the counter last, so groups cannot deadlock.
    FOR w IN
        SELECT * FROM unnest(
            names, expected, revisions, actions, epochs, steps, sizes, times, tallies,
            latest_times, vigils, silent_times, patiences
        ) WITH ORDINALITY AS t (
            name, expected, revision, action, epoch, step, size, time, tally,
            latest_t, vigil, silent_at, patience, i
        )
        ORDER BY name COLLATE "C"
    LOOP
        IF w.action = 'check' THEN
            PERFORM FROM sessions WHERE name = w.name AND revision = w.revision;
        ELSIF w.expected IS NULL THEN
            INSERT INTO sessions VALUES (
                w.name, w.revision, '', '', w.epoch, w.step, w.size, w.time, w.tally,
                w.latest_t, w.vigil, w.silent_at, w.patience
            ) ON CONFLICT DO NOTHING;
            created := created + FOUND::int;
        ELSE
            UPDATE sessions SET revision = w.revision, epoch = w.epoch, step = w.step,
                size = w.size, updated_at = w.time, tally = w.tally, latest_t = w.latest_t,
                vigil = w.vigil, silent_at = w.silent_at, patience = w.patience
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
    SELECT * FROM unnest(
        chunk_names, chunk_epochs, chunk_starts, chunk_steps, chunk_kept_with, chunk_blobs, chunks
    ) AS t (name, epoch, start, step, kept_with, blob, data)
    WHERE name NOT IN (SELECT unnest(lost));

    FOR w IN
        SELECT * FROM unnest(
            checkpoint_names, checkpoint_steps, configs, first_configs, insights, expired_steps,
            checkpoint_blobs, checkpoint_snapshots
        ) AS t (name, step, config, first_config, insight, expired, blob, snapshot)
        WHERE name NOT IN (SELECT unnest(lost))
    LOOP
        DELETE FROM checkpoints WHERE name = w.name;
        INSERT INTO checkpoints VALUES (w.name, w.step, w.first_config, w.blob, w.snapshot);
        UPDATE sessions SET config = w.config, insight = w.insight WHERE name = w.name
        RETURNING epoch INTO life;
        DELETE FROM journal
        WHERE name = w.name AND epoch = life AND step <= w.expired AND kept_with <= w.expired;
    END LOOP;

    FOR w IN
        SELECT * FROM unnest(tag_names, tags, tag_steps, tag_times, tag_blobs, tag_snapshots)
            AS t (name, tag, step, time, blob, snapshot)
        WHERE name NOT IN (SELECT unnest(lost))
    LOOP
        DELETE FROM snapshots WHERE name = w.name AND tag = w.tag;
        IF w.snapshot IS NOT NULL THEN
            INSERT INTO snapshots VALUES (w.name, w.tag, w.step, w.time, w.blob, w.snapshot);
        END IF;
    END LOOP;

    IF deleted <> '{}' THEN
        DELETE FROM sessions WHERE name = ANY (deleted);
        DELETE FROM checkpoints WHERE name = ANY (deleted);
        DELETE FROM journal WHERE name = ANY (deleted);
        DELETE FROM snapshots WHERE name = ANY (deleted);
    END IF;

    -- The counter stays locked to the end, so events become visible in the order of their numbers.
    FOR w IN
        SELECT * FROM unnest(alarm_names, alarm_actions, kinds, alarm_steps, alarm_times, peaks)
            AS t (name, action, kind, step, time, peak)
        WHERE name NOT IN (SELECT unnest(lost))
    LOOP
        IF w.action <> 'peak' AND event IS NULL THEN
            SELECT events INTO event FROM kafserve FOR UPDATE;
        END IF;
        IF w.action = 'begin' THEN
            event := event + 1;
            INSERT INTO alarms VALUES (event, w.name, w.kind, w.step, w.time, w.peak, 0);
        ELSIF w.action = 'peak' THEN
            UPDATE alarms SET peak = w.peak
            WHERE session = w.name AND kind = w.kind AND end_event = 0;
        ELSE
            UPDATE alarms SET end_event = event + 1, ended_step = w.step, ended_t = w.time,
                peak = coalesce(w.peak, peak)
            WHERE session = w.name AND kind = w.kind AND end_event = 0;
            event := event + FOUND::int;
        END IF;
    END LOOP;
    IF event IS NOT NULL OR created <> cardinality(deleted) THEN
        UPDATE kafserve SET sessions = sessions + created - cardinality(deleted),
            events = coalesce(event, events);
    END IF;

    -- What a check saw may be on no standby yet, and only a commit that wrote waits for them.
    IF current_setting('synchronous_standby_names') <> '' THEN
        PERFORM pg_logical_emit_message(true, 'kafserve', '');
    END IF;
    -- Not names: the reply is sent before the commit, so it must fit the socket's buffer.
    RETURN positions;
END $$;

CREATE OR REPLACE FUNCTION hold_or_free_blob() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    IF TG_OP = 'DELETE' THEN
        INSERT INTO loose_blobs VALUES (OLD.blob, 0);
    ELSE
        DELETE FROM loose_blobs WHERE blob = NEW.blob AND held_until > 0;
        IF NOT FOUND THEN
            RAISE 'a large value took too long to store';
        END IF;
    END IF;
    RETURN NULL;
END $$
