import { expect, test } from 'vitest';
import { transactionControlIn } from '../../src/sql-text/transaction-control.ts';

const cases = {
  begin: [
    'BEGIN',
    'begin work;',
    'START TRANSACTION',
    'BEGIN ISOLATION LEVEL READ COMMITTED, READ WRITE',
    'BEGIN READ ONLY',
  ],
  commit: ['COMMIT', ' \n\tCoMmIt ; ', ';;END', '-- a\rcommit', '/* a /* b */ c */commit/**/work', 'END AND NO CHAIN'],
  rollback: ['ROLLBACK', 'abort transaction'],
  set: ['SET TRANSACTION ISOLATION LEVEL SERIALIZABLE', 'set local transaction read only, not deferrable'],
  'rollback to': ['ROLLBACK TO a', 'rollback work to savepoint "a b"'],
  'savepoint release': ['SAVEPOINT "begin"; RELEASE "begin"'],
  'begin commit': ['BEGIN; SELECT 1; COMMIT'],
  forbidden: [
    'COMMIT AND CHAIN',
    'ROLLBACK AND CHAIN',
    "COMMIT PREPARED 'a'",
    "PREPARE/**/TRANSACTION 'a'",
    'COMMIT\0',
    'SAVEPOINT "a""b"',
    'RELEASE 1',
  ],
  'commit|forbidden': [
    "SELECT 'a''b'; COMMIT",
    'SELECT 1 AS "a\'"; COMMIT',
    "SELECT '--'; COMMIT",
    "SELECT '/*'; COMMIT",
    "SELECT $a$ ' $b$ $a$; COMMIT",
    'SELECT 1 AS a$b$; COMMIT; SELECT 1 AS a$b$',
    'SELECT 1 AS é$b$; COMMIT; SELECT 1 AS é$b$',
    "SELECT $é$'$é$; COMMIT",
    String.raw`SELECT E'\''; COMMIT`,
    String.raw`SELECT E'a''\''; COMMIT`,
    String.raw`SELECT '\'; COMMIT`,
    String.raw`SELECT '\''; COMMIT`,
    String.raw`SELECT date'\'; COMMIT`,
    `SELECT E'a'\n'\\'', '\\'; COMMIT`,
    'SELECT 1 +-- a\n1; COMMIT',
  ],
  none: [
    'SELECT 1',
    "SELECT 'x; COMMIT'",
    'SELECT "a; commit" FROM b',
    'SELECT 1 /* /* */ ; COMMIT */ -- ; COMMIT',
    'SELECT CASE WHEN true THEN 1 END; SELECT period_end FROM commits',
    'DO $$ BEGIN PERFORM 1; END $$',
    'PREPARE a AS SELECT 1',
    String.raw`SELECT E'\'; COMMIT'`,
    String.raw`SELECT period_end FROM a WHERE b LIKE 'c\_%' ESCAPE '\'`,
  ],
};

for (const [control, texts] of Object.entries(cases)) {
  test.each(texts)(`%j is ${control}`, (sql) => {
    const kinds = transactionControlIn(sql).controls.map(({ kind }) => kind);
    expect(control.split('|')).toContain(kinds.join(' ') || 'none');
  });
}

test('a control has its place, its name as PostgreSQL reads it, and its modes', () => {
  const sql = '/* a */ begin isolation level Repeatable Read read only; SAVEPOINT One ; RELEASE "One"';
  const { controls, isScript } = transactionControlIn(sql);
  expect(controls.map(({ start, end }) => sql.slice(start, end))).toEqual([
    'begin isolation level Repeatable Read read only',
    'SAVEPOINT One',
    'RELEASE "One"',
  ]);
  expect(controls).toMatchObject([
    { isolation: 'repeatable read', isReadOnly: true },
    { name: 'one' },
    { name: 'One' },
  ]);
  expect(isScript).toBe(true);
});
