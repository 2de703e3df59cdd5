"""The chat database's format. Released steps are never edited: a change is a new step."""

MIGRATIONS: tuple[tuple[str, str], ...] = (
    (
        "chats, turns and documents",
        """
        CREATE TABLE reviews (
            id TEXT PRIMARY KEY,
            title TEXT NOT NULL,
            questions_json TEXT NOT NULL,
            each_file INTEGER NOT NULL,
            recipe TEXT NOT NULL,  -- the same job has the same recipe, and is resumed
            created REAL NOT NULL
        );

        CREATE TABLE chats (
            id TEXT PRIMARY KEY,
            title TEXT NOT NULL DEFAULT '',
            system TEXT,
            grounding TEXT,
            draft TEXT NOT NULL DEFAULT '',
            head INTEGER,  -- the last turn of the current branch
            created REAL NOT NULL,
            updated REAL NOT NULL,
            deleted REAL,  -- set while the deletion can still be undone
            review TEXT REFERENCES reviews  -- such a chat stays out of the chat list
        );
        CREATE INDEX chats_by_review ON chats (review) WHERE review IS NOT NULL;
        CREATE INDEX chats_by_date ON chats (deleted, updated);

        CREATE TABLE turns (
            id INTEGER PRIMARY KEY AUTOINCREMENT,
            chat TEXT NOT NULL REFERENCES chats ON DELETE CASCADE,
            parent INTEGER,
            number INTEGER NOT NULL,  -- its place in its branch, from 1
            question TEXT NOT NULL,
            text TEXT NOT NULL DEFAULT '',
            thinking TEXT NOT NULL DEFAULT '',
            finish TEXT,
            error TEXT,
            withdrawn TEXT,
            dropped INTEGER NOT NULL DEFAULT 0,
            visited INTEGER NOT NULL DEFAULT 0,
            tokenizer TEXT,
            packed_tokens BLOB NOT NULL DEFAULT x'',  -- little-endian int32
            excerpts_json TEXT NOT NULL DEFAULT '[]',
            reply_json TEXT,
            created REAL NOT NULL
        );
        CREATE INDEX turns_by_chat ON turns (chat);

        -- Trigrams find parts of words, and words of languages that are written without spaces.
        CREATE VIRTUAL TABLE turn_search USING fts5 (
            question, text, content = turns, content_rowid = id, tokenize = trigram
        );
        CREATE TRIGGER turn_added AFTER INSERT ON turns BEGIN
            INSERT INTO turn_search (rowid, question, text) VALUES (new.id, new.question, new.text);
        END;
        CREATE TRIGGER turn_removed AFTER DELETE ON turns BEGIN
            INSERT INTO turn_search (turn_search, rowid, question, text)
            VALUES ('delete', old.id, old.question, old.text);
        END;
        CREATE TRIGGER turn_changed AFTER UPDATE OF question, text ON turns BEGIN
            INSERT INTO turn_search (turn_search, rowid, question, text)
            VALUES ('delete', old.id, old.question, old.text);
            INSERT INTO turn_search (rowid, question, text) VALUES (new.id, new.question, new.text);
        END;

        CREATE TABLE documents (
            id INTEGER PRIMARY KEY AUTOINCREMENT,
            content_hash TEXT NOT NULL UNIQUE,  -- of the file's digest and what was read from it
            digest TEXT NOT NULL,
            receipt_json TEXT NOT NULL,
            pages_json TEXT NOT NULL
        );
        CREATE TABLE attachments (
            id INTEGER PRIMARY KEY AUTOINCREMENT,  -- also the order in the prompt
            chat TEXT NOT NULL REFERENCES chats ON DELETE CASCADE,
            name TEXT NOT NULL,
            path BLOB NOT NULL,  -- as the file system spells it
            document INTEGER REFERENCES documents,
            failure TEXT,
            locked INTEGER NOT NULL DEFAULT 0,
            UNIQUE (chat, name)
        );
        CREATE INDEX attachments_by_document ON attachments (document);

        -- A row of a review. With no reply, edit or failure, it has yet to be asked.
        CREATE TABLE cells (
            id INTEGER PRIMARY KEY AUTOINCREMENT,
            chat TEXT NOT NULL REFERENCES chats ON DELETE CASCADE,
            question TEXT NOT NULL,
            document TEXT,  -- NULL for all the documents together
            failure TEXT,
            reply_json TEXT,
            answered REAL,
            edit TEXT
        );
        CREATE INDEX cells_by_chat ON cells (chat);

        -- Which saved cache blocks hold a chat's text, so that deleting the text can delete them.
        CREATE TABLE held_blocks (
            chat TEXT NOT NULL REFERENCES chats ON DELETE CASCADE,
            block TEXT NOT NULL,
            reach INTEGER NOT NULL,  -- the last attachment that it may depend on
            PRIMARY KEY (chat, block)
        ) WITHOUT ROWID;
        CREATE INDEX held_blocks_by_name ON held_blocks (block);
        """,
    ),
)
