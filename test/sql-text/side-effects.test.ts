import { expect, test } from 'vitest';
import { isPlainRead, mayTakeSessionState } from '../../src/sql-text/side-effects.ts';

test.each([
  ['SELECT count(*), coalesce(max("a"), 0) FROM b WHERE c IN (1) AND EXISTS (SELECT 1)', true],
  [`SELECT 'update(x)', "delete" FROM a -- insert`, true],
  ['WITH a AS (SELECT 1) SELECT * FROM a, unnest($1) AS b (c)', true],
  ['SELECT credit(1)', false],
  ['SELECT billing.count(1)', false],
  ['SELECT "Credit"(1)', false],
  ["SELECT nextval('a')", false],
  ['SELECT 1 FROM a FOR UPDATE', false],
  ['SELECT 1 FROM a FOR KEY SHARE', false],
  ['SELECT 1 INTO a', false],
  ['WITH a AS (DELETE FROM b RETURNING 1) SELECT 1', false],
  ['SELECT 1; TRUNCATE a', false],
  ['', false],
])('%j is a plain read: %s', (sql, isRead) => {
  expect(isPlainRead(sql)).toBe(isRead);
});

test.each([
  ['INSERT INTO billing.ledger (a, b) VALUES (now(), 1) ON CONFLICT (a) DO NOTHING', false],
  ["SELECT pg_advisory_xact_lock(1), set_config('a.b', 'c', true)", false],
  ['SELECT pg_try_advisory_lock(1)', true],
  ['SELECT lock_customer(1)', true],
  ['PREPARE a AS SELECT 1', true],
  ['DO $$ BEGIN END $$', true],
])('%j may take session state: %s', (sql, may) => {
  expect(mayTakeSessionState(sql)).toBe(may);
});
