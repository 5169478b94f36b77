import { migrationSql } from '../../src/index.ts';
import { SCHEMA } from './shop.ts';

// All here goes by the catalog, so that it works for every version of the schema.

/** `migrationSql` writes the history of migrations itself. */
async function tablesIn(db) {
  const { rows } = await db.query(
    `SELECT c.oid::regclass::text AS table,
       json_agg(json_build_object('name', quote_ident(attname), 'isTime', atttypid = 'timestamptz'::regtype) ORDER BY attnum) AS columns
     FROM pg_class c JOIN pg_attribute ON attrelid = c.oid AND attnum > 0 AND NOT attisdropped AND attgenerated = ''
     WHERE relnamespace = $1::regnamespace AND relkind = 'r' AND relname <> 'hookonce_migrations'
     GROUP BY c.oid ORDER BY c.oid`,
    [SCHEMA],
  );
  return rows;
}

/** Moves every stored time from `start` on, as if `start` had been `to`. No trigger should take that for a change. */
export async function moveTimes(db, start, to) {
  for (const { table, columns } of await tablesIn(db)) {
    await db.query(`ALTER TABLE ${table} DISABLE TRIGGER USER`);
    for (const { name } of columns.filter(({ isTime }) => isTime)) {
      await db.query(`UPDATE ${table} SET ${name} = ${name} - ($1 - $2::timestamptz) WHERE ${name} >= $1`, [start, to]);
    }
    await db.query(`ALTER TABLE ${table} ENABLE TRIGGER USER`);
  }
}

/** Makes a table's leases run out `now`, or `later` than the story's end. */
export async function endLeases(db, table, when) {
  const text = `UPDATE ${SCHEMA}.${table} SET leased_until = now() + $1::interval WHERE leased_until IS NOT NULL`;
  await db.query(text, [{ now: '0', later: '10 minutes' }[when]]);
}

/** A migration could lose a column that holds nothing else, and no test would notice. */
const BLANK = [null, '0', 'false', '[]'];

/** The schema and its rows, as plain SQL. Triggers are off for the rows, which already include what those wrote. */
export async function dump(db) {
  const parts = [migrationSql({ schema: SCHEMA })];
  for (const { table, columns } of await tablesIn(db)) {
    const names = columns.map(({ name }) => name);
    const text = `SELECT ${names.map((name) => `${name}::text`)} FROM ${table} ORDER BY 1, 2`;
    const { rows } = await db.query({ text, rowMode: 'array' });
    const unused = names.filter((_, index) => rows.every((row) => BLANK.includes(row[index])));
    if (unused.length > 0) throw new Error(`No row of ${table} uses ${unused}. Add one in test/released/story.ts.`);
    parts.push(`ALTER TABLE ${table} DISABLE TRIGGER USER;
INSERT INTO ${table} (${names.join(', ')}) OVERRIDING SYSTEM VALUE VALUES
${rows.map((row) => `(${row.map(literalOf).join(', ')})`).join(',\n')};
ALTER TABLE ${table} ENABLE TRIGGER USER;
`);
  }
  const { rows } = await db.query(
    'SELECT sequencename, last_value FROM pg_sequences WHERE schemaname = $1 AND last_value IS NOT NULL ORDER BY 1',
    [SCHEMA],
  );
  const sequences = rows.map((row) => `SELECT setval('${SCHEMA}.${row.sequencename}', ${row.last_value});\n`);
  return [...parts, sequences.join('')].join('\n');
}

/** In printable ASCII, which no editor or checkout changes. */
function literalOf(text) {
  if (text === null) return 'NULL';
  const escaped = text
    .replace(/['\\]/g, '$&$&')
    .replace(/[^ -~]/gu, (character) => `\\U${character.codePointAt(0).toString(16).padStart(8, '0')}`);
  return `${escaped.includes('\\') ? 'E' : ''}'${escaped}'`;
}
