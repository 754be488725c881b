-- What the shell prints, and the bytes of the database, must be the same on Linux and on Baklava.
-- SQLite maps a database only on the systems that it knows by name.
SELECT * FROM pragma_compile_options WHERE compile_options NOT LIKE 'MAX_MMAP_SIZE=%';
CREATE TABLE reading(id INTEGER PRIMARY KEY, place TEXT, value REAL, note BLOB);
WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 20000)
INSERT INTO reading SELECT i, 'Zürich ' || (i * 7919 % 101), i * 1e-3 / 7, zeroblob(i % 200) FROM n;
CREATE INDEX by_place ON reading(place, value);
SELECT place, count(*), avg(value), printf('%.12e', max(value)) FROM reading GROUP BY place LIMIT 5;
BEGIN;
DELETE FROM reading WHERE id % 3 = 0;
ROLLBACK;
SELECT count(*), total(value), date('2024-02-28', '+2 days'), json_object('a', 1.5) FROM reading;
-- A small cache sends the sorter, and the vacuum, to temporary files.
PRAGMA cache_size = 10;
SELECT id FROM reading ORDER BY note DESC, value LIMIT 3 OFFSET 15000;
PRAGMA journal_mode = WAL;
UPDATE reading SET value = -value WHERE id % 5 = 0;
SELECT sum(value < 0) FROM reading;
PRAGMA wal_checkpoint(TRUNCATE);
PRAGMA journal_mode = DELETE;
DELETE FROM reading WHERE id > 5000;
VACUUM;
.mode csv
.once some.csv
SELECT id, place, value FROM reading LIMIT 50;
.import some.csv imported
.backup copy.db
ATTACH 'copy.db' AS copy;
.mode box
SELECT * FROM copy.imported LIMIT 3;
.mode list
.schema
PRAGMA integrity_check;
