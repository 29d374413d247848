"""The tables, and how the keyword index encodes what BM25 needs."""

APPLICATION_ID = int.from_bytes(b"EcoM")
VERSION = 1

SCHEMA = f"""
PRAGMA application_id = {APPLICATION_ID};
PRAGMA user_version = {VERSION};

CREATE TABLE nodes (
    seq INTEGER PRIMARY KEY,  -- the order of adding; never used again
    id TEXT NOT NULL UNIQUE,
    parent_id TEXT,
    score NUMERIC NOT NULL,
    source TEXT NOT NULL,
    count INTEGER NOT NULL,
    created_at INTEGER NOT NULL,
    updated_at INTEGER NOT NULL,
    last_access INTEGER NOT NULL,
    key TEXT,
    title TEXT,
    tags TEXT NOT NULL,
    content TEXT NOT NULL  -- last, so that reading another column never walks through it
);
CREATE INDEX children ON nodes (parent_id) WHERE parent_id IS NOT NULL;
CREATE UNIQUE INDEX keys ON nodes (source, key) WHERE key IS NOT NULL;

CREATE TABLE totals (
    nodes INTEGER NOT NULL, length INTEGER NOT NULL, last_seq INTEGER NOT NULL,
    indexings INTEGER NOT NULL  -- with `nodes`, this tells whether `words` has changed
);
INSERT INTO totals VALUES (0, 0, 0, 0);

CREATE VIRTUAL TABLE words USING fts5 (
    tokens, tokenize = "ascii tokenchars '+#~'", detail = none, columnsize = 0
);
CREATE VIRTUAL TABLE postings USING fts5vocab (words, instance);

CREATE TABLE vectors (
    seq INTEGER PRIMARY KEY, model TEXT NOT NULL, digest BLOB NOT NULL, vector BLOB NOT NULL
);
CREATE INDEX texts ON vectors (digest);
CREATE TABLE changes (number INTEGER PRIMARY KEY AUTOINCREMENT, seq INTEGER NOT NULL UNIQUE);

CREATE TABLE removed (id TEXT PRIMARY KEY) WITHOUT ROWID;
CREATE TABLE synced (
    vault TEXT NOT NULL, id TEXT NOT NULL, path TEXT NOT NULL, name TEXT NOT NULL, revision INTEGER NOT NULL,
    link TEXT, digest TEXT NOT NULL, score NUMERIC NOT NULL, tags TEXT NOT NULL, parent_id TEXT,
    PRIMARY KEY (vault, id)
) WITHOUT ROWID;
"""

# A row of `words` has the rowid `seq << 24 | importance << 16 | length`, and a term that occurs n > 1 times
# is the token `term~n`. A term's postings then hold all that ranking needs, with no look-up for each one.
SEQ_SHIFT = 24
IMPORTANCE_SHIFT = 16
MAX_LENGTH = 2**16 - 1


def importance(score: float) -> int:
    """Any score as a byte: 128 for 0, and halfway to either end at 5 and -5."""
    return 128 + round(127 * score / (abs(score) + 5))
