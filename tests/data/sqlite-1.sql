PRAGMA application_id = 0x6d637066;
PRAGMA user_version = 1;
CREATE TABLE records (name TEXT PRIMARY KEY, expires INTEGER NOT NULL, fields INTEGER NOT NULL) WITHOUT ROWID;
CREATE TABLE fields (record TEXT NOT NULL, name TEXT NOT NULL, value TEXT NOT NULL, UNIQUE (record, name));
CREATE TABLE events (id INTEGER PRIMARY KEY, server TEXT NOT NULL, time INTEGER NOT NULL, text TEXT NOT NULL);
INSERT INTO records VALUES ('73:handle:k', 7258118400000000, 1);
INSERT INTO fields VALUES ('73:handle:k', 'type:u64', '7');
