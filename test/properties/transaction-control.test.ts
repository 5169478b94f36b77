import fc from 'fast-check';
import { expect, onTestFinished, test } from 'vitest';
import { transactionControlIn } from '../../src/sql-text/transaction-control.ts';
import { databaseUrl, defaultBackend } from '../support/backends.ts';
import { anyText, damaged, forAll, textFrom } from './support.ts';

// The pieces spell nothing that could change data, since all of this is run.
const TRICKY = [
  "'",
  "''",
  '\\',
  "\\'",
  '"',
  '$$',
  '$a$',
  '$é$',
  '--',
  '/*',
  '*/',
  '\n',
  '\r',
  ';',
  ' ',
  'e',
  '; COMMIT;',
];
const GAPS = [' ', ' ', '\n', '\r', '\t', '\f', '/**/', "/* ' /* ; */ */", "-- '\n", '--;\r'];

const inner = textFrom(TRICKY, 4);
const backslashed = fc.constantFrom('\\', "\\'");
const gap = fc.constantFrom(...GAPS);
const spaced = (words) => fc.tuple(words, gap).map(([text, between]) => text.replaceAll(' ', between));

const aControl = spaced(
  fc.oneof(
    fc
      .tuple(
        fc.constantFrom('COMMIT', 'end', 'Rollback', 'ABORT'),
        fc.constantFrom('', ' WORK', ' transaction'),
        fc.constantFrom('', '', ' AND CHAIN', ' and no chain', ' TO mine', ' to savepoint "mine"'),
      )
      .map((words) => words.join('')),
    fc.constantFrom('BEGIN', 'start transaction', 'SAVEPOINT mine', `PREPARE TRANSACTION '${'too long'.repeat(30)}'`),
  ),
);

/** Valid, whatever it holds. */
const aValue = fc.oneof(
  inner.map((text) => `'${text.replaceAll("'", "''").replaceAll('\\', '')}'`),
  inner.map((text) => `E'${text.replace(/['\\]/g, '\\$&')}'`),
  inner.map((text) => `$q$${text}$q$`),
  inner.map((text) => `(SELECT 1 AS "a${text.replaceAll('"', '""')}")`),
  fc.constantFrom('CASE WHEN true THEN 1 END', '(SELECT 1 AS a$$)', '(SELECT 1 AS é$a$)', '(SELECT 1 AS commit)'),
);

const QUOTES = [
  ["'"],
  ["E'", "'"],
  ["e'a'\n'", "'"],
  ["N'", "'"],
  ["U&'", "'"],
  ["name'", "'"],
  ['$$'],
  ['$a$'],
  ['1 "', '"'],
  ['1/*', '*/'],
  ['1--', '\n'],
];
const quoted = (quotes, texts) =>
  fc.tuple(fc.constantFrom(...quotes), texts).map(([[open, close = open], text]) => open + text + close);
const aDoubtfulValue = fc.oneof(
  quoted(QUOTES, inner),
  quoted(
    QUOTES.filter(([open]) => open.endsWith("'")),
    backslashed,
  ),
);

const selecting = (values) =>
  fc.tuple(gap, fc.array(values, { minLength: 1, maxLength: 2 })).map(([between, list]) => `SELECT${between}${list}`);
const scriptOf = (statements) =>
  fc
    .tuple(gap, fc.array(statements, { minLength: 1, maxLength: 3 }))
    .map(([between, list]) => list.join(`;${between}`));

const aScript = scriptOf(fc.oneof(selecting(aValue), selecting(aDoubtfulValue), aControl));
const aHiddenCommit = fc.tuple(aDoubtfulValue, aDoubtfulValue).map((values) => `SELECT ${values}; COMMIT`);

/** Gives a function that says what PostgreSQL does with some SQL inside a transaction that has the savepoint `mine`. */
async function oracle() {
  const client = await defaultBackend.connect(1).connect();
  onTestFinished(() => client.release(true));
  const succeeds = (sql) =>
    client.query(sql).then(
      () => true,
      () => false,
    );
  return async (sql, conforming) => {
    await client.query(
      `ROLLBACK; BEGIN; SET LOCAL standard_conforming_strings = ${conforming}; SAVEPOINT ours; SAVEPOINT mine`,
    );
    const valid = await succeeds(sql);
    // A savepoint outlives an error, but not its transaction.
    return { valid, ended: !(await succeeds('ROLLBACK TO ours')) };
  };
}

test.runIf(databaseUrl)('whatever is let through leaves the transaction open', async () => {
  const run = await oracle();
  await forAll(
    fc.tuple(fc.oneof(aScript, aHiddenCommit, damaged(aScript, inner)), fc.boolean()),
    async ([sql, conforming]) => {
      const { controls } = transactionControlIn(sql);
      if (controls.some(({ kind }) => kind === 'forbidden')) return;
      // Every other control is replaced, and never sent.
      const rest = controls.reduceRight(
        (text, { start, end }) => `${text.slice(0, start)}SELECT${text.slice(end)}`,
        sql,
      );
      expect((await run(rest, conforming)).ended).toBe(false);
    },
    { runs: 500 },
  );
});

test.runIf(databaseUrl)('a valid query is let through, whatever its strings and comments hold', async () => {
  const run = await oracle();
  await forAll(
    scriptOf(selecting(aValue)),
    async (sql) => {
      expect(await run(sql, true)).toEqual({ valid: true, ended: false });
      expect(transactionControlIn(sql).controls).toEqual([]);
    },
    { runs: 100 },
  );
});

test('no text after a COMMIT can hide it', () =>
  forAll(fc.oneof(anyText, textFrom(TRICKY)), (rest) => {
    expect(transactionControlIn(`COMMIT;${rest}`).controls[0].kind).toMatch(/^(?:commit|forbidden)$/);
  }));
