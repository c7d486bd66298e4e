"""The SQL scripts that create and upgrade a project's database.

Script n takes format n to format n + 1. Released scripts never change. Archives and read-only
projects are upgraded by the same scripts, in a temporary database.
"""

_CREATE_FORMAT_1 = """
CREATE TABLE state (revision INTEGER NOT NULL);
INSERT INTO state VALUES (0);
CREATE TABLE settings (
    id INTEGER PRIMARY KEY, backbone TEXT, adapted_from TEXT, method TEXT, sensitivity REAL,
    speed REAL, time_scale TEXT, osc INTEGER, osc_host TEXT, osc_port INTEGER, osc_stream TEXT,
    midi INTEGER, midi_port TEXT, log INTEGER, log_megabytes INTEGER);
CREATE TABLE classes (
    id INTEGER PRIMARY KEY, name TEXT, colour TEXT, background INTEGER, threshold REAL,
    hold_off REAL, osc INTEGER, midi_note INTEGER, notify INTEGER, description TEXT,
    picture TEXT, meaning TEXT, sentence TEXT, attributes TEXT);
CREATE TABLE sources (
    id INTEGER PRIMARY KEY, digest TEXT, path TEXT, stored TEXT, seconds REAL, rate INTEGER,
    recording INTEGER);
CREATE TABLE clips (
    id INTEGER PRIMARY KEY,
    source_id INTEGER NOT NULL REFERENCES sources DEFERRABLE INITIALLY DEFERRED,
    start REAL, "end" REAL,
    class_id INTEGER REFERENCES classes DEFERRABLE INITIALLY DEFERRED,
    example INTEGER, origin TEXT, suggestion TEXT, confidence REAL, low_hz REAL, high_hz REAL);
CREATE INDEX clips_by_source ON clips (source_id);
CREATE INDEX clips_by_class ON clips (class_id);
"""

_UPGRADE_TO_FORMAT_2 = """
ALTER TABLE state ADD COLUMN write_count INTEGER NOT NULL DEFAULT 0;

-- Format 1 has no settings row until a setting changes, and saved two settings unchecked.
INSERT OR IGNORE INTO settings VALUES
    (0, 'built-in', '', 'prototypical', 0.5, 1.0, '', 0, '127.0.0.1', 9000, '', 0, '', 0, 0);
UPDATE settings SET time_scale = ''
    WHERE time_scale NOT IN ('syllables', 'hits', 'words', 'phrases');
UPDATE settings SET osc_stream = '' WHERE osc_stream NOT IN ('protolab', 'wekinator');
ALTER TABLE settings ADD COLUMN time_zone TEXT NOT NULL DEFAULT '';
ALTER TABLE settings ADD COLUMN project_uuid TEXT NOT NULL DEFAULT '';
-- Format 1 identified a project by its first class. Every reader derives the same UUID from it.
UPDATE settings SET project_uuid = coalesce(
    (SELECT printf('%032x', id) FROM classes ORDER BY id LIMIT 1), lower(hex(randomblob(16))));

ALTER TABLE classes RENAME COLUMN meaning TO weighted_phrases;
ALTER TABLE classes RENAME COLUMN sentence TO sentence_embedding;
ALTER TABLE classes ADD COLUMN validated_threshold TEXT;

CREATE TABLE recordings (
    id INTEGER PRIMARY KEY, digest TEXT, path TEXT, stored_name TEXT, duration_seconds REAL,
    sample_rate INTEGER, on_timeline INTEGER, channel_count INTEGER DEFAULT 0, file_size INTEGER,
    modified_ns INTEGER, start_time TEXT DEFAULT '', site TEXT DEFAULT '',
    time_expansion REAL DEFAULT 1.0, excerpts TEXT);
CREATE TABLE annotations (
    id INTEGER PRIMARY KEY,
    recording_id INTEGER NOT NULL REFERENCES recordings DEFERRABLE INITIALLY DEFERRED,
    start_seconds REAL, end_seconds REAL,
    class_id INTEGER REFERENCES classes DEFERRABLE INITIALLY DEFERRED,
    is_example INTEGER, origin TEXT, low_hz REAL, high_hz REAL, channel INTEGER,
    annotator TEXT DEFAULT '', notes TEXT DEFAULT '', extra_columns TEXT, detection_score REAL);
CREATE INDEX annotations_by_recording ON annotations (recording_id, class_id, start_seconds);
CREATE INDEX annotations_by_class ON annotations (class_id);
CREATE TABLE reviewed_intervals (
    id INTEGER PRIMARY KEY,
    recording_id INTEGER NOT NULL REFERENCES recordings DEFERRABLE INITIALLY DEFERRED,
    start_seconds REAL, end_seconds REAL,
    class_id INTEGER NOT NULL REFERENCES classes DEFERRABLE INITIALLY DEFERRED, channel INTEGER);
CREATE INDEX reviewed_intervals_by_recording ON reviewed_intervals (recording_id);
CREATE TABLE validations (
    id INTEGER PRIMARY KEY,
    recording_id INTEGER NOT NULL REFERENCES recordings DEFERRABLE INITIALLY DEFERRED,
    start_seconds REAL, end_seconds REAL,
    class_id INTEGER REFERENCES classes DEFERRABLE INITIALLY DEFERRED, label TEXT DEFAULT '',
    is_correct INTEGER, score REAL, sampling TEXT, run_id INTEGER, detection_id INTEGER,
    low_hz REAL, high_hz REAL, channel INTEGER, annotator TEXT DEFAULT '',
    notes TEXT DEFAULT '', extra_columns TEXT);
CREATE INDEX validations_by_recording ON validations (recording_id, class_id, start_seconds);
CREATE TABLE imported_runs (
    id INTEGER PRIMARY KEY, name TEXT, fingerprint TEXT DEFAULT '', example_ids TEXT,
    settings TEXT);

-- These three have no foreign keys: their rows outlive an undoable deletion.
CREATE TABLE scan_runs (
    id INTEGER PRIMARY KEY, name TEXT, fingerprint TEXT, example_ids TEXT, settings TEXT);
CREATE TABLE scan_coverage (
    run_id INTEGER, recording_id INTEGER, digest TEXT, scanned_seconds REAL, is_complete INTEGER,
    damaged_seconds REAL, error TEXT, PRIMARY KEY (run_id, recording_id));
CREATE TABLE detections (
    id INTEGER PRIMARY KEY, run_id INTEGER NOT NULL, recording_id INTEGER NOT NULL,
    start_seconds REAL, end_seconds REAL, class_id INTEGER, score REAL, label TEXT,
    low_hz REAL, high_hz REAL, channel INTEGER, notes TEXT DEFAULT '', extra_columns TEXT);
CREATE INDEX detections_by_recording
    ON detections (run_id, recording_id, class_id, score, start_seconds, end_seconds);
CREATE INDEX detections_by_score ON detections (run_id, class_id, score, recording_id);

INSERT INTO recordings (id, digest, path, stored_name, duration_seconds, sample_rate, on_timeline)
    SELECT id, digest, path, stored, seconds, rate, recording FROM sources;

-- An unlabelled clip with a suggestion was another detector's row.
INSERT INTO imported_runs (id, name)
    SELECT id, 'Imported suggestions' FROM clips
    WHERE class_id IS NULL AND suggestion != '' AND origin = 'imported' ORDER BY id LIMIT 1;
INSERT INTO detections
    (id, run_id, recording_id, start_seconds, end_seconds, class_id, score, label, low_hz, high_hz)
    SELECT id, (SELECT id FROM imported_runs), source_id, start, "end",
        (SELECT id FROM classes WHERE name = suggestion), confidence, suggestion, low_hz, high_hz
    FROM clips WHERE class_id IS NULL AND suggestion != '' AND origin = 'imported';
INSERT INTO annotations (
    id, recording_id, start_seconds, end_seconds, class_id, is_example, origin, low_hz, high_hz,
    detection_score)
    SELECT id, source_id, start, "end", class_id, example, origin, low_hz, high_hz,
        CASE WHEN suggestion != '' THEN confidence END
    FROM clips WHERE id NOT IN (SELECT id FROM detections)
        OR source_id IN (SELECT id FROM sources WHERE NOT recording);
INSERT INTO validations
    (id, recording_id, start_seconds, end_seconds, class_id, is_correct, score, sampling)
    SELECT clips.id, source_id, start, "end", classes.id, classes.id = class_id, confidence,
        'ranked'
    FROM clips JOIN classes ON classes.name = suggestion
    WHERE origin = 'reviewed' AND class_id IS NOT NULL;

DROP TABLE clips;
DROP TABLE sources;
"""

MIGRATIONS = [_CREATE_FORMAT_1, _UPGRADE_TO_FORMAT_2]
FORMAT_VERSION = len(MIGRATIONS)

# The columns, of any format, that hold JSON. A path is one, since it can hold undecodable bytes.
JSON_COLUMNS = frozenset({
    "meaning", "sentence", "weighted_phrases", "sentence_embedding", "attributes", "path",
    "excerpts", "extra_columns", "example_ids", "settings", "validated_threshold",
})  # fmt: skip
