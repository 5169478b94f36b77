import { cpSync, existsSync, mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { parseArgs } from 'node:util';
import pg from 'pg';
import { gzipArchive } from '../../src/archive/index.ts';
import { findPostgres, startPostgres } from '../support/servers.ts';
import { FORMATS } from './formats.ts';
import { asJson, readRecords } from './shop.ts';
import { tellStory } from './story.ts';
import { dump } from './tables.ts';

const { values: flags } = parseArgs({ options: { overwrite: { type: 'boolean' } } });
const { version, folder, migrationHash } = FORMATS.at(-1);
const programs = findPostgres();

if (existsSync(folder) && !flags.overwrite) {
  refuse(`Format ${version} has a dump. Only if it has never been released, run this again with \`-- --overwrite\`.`);
}
if (!programs) refuse('This needs PostgreSQL, with its pg_config on the PATH.');

const draft = mkdtempSync(join(tmpdir(), 'hookonce-'));
const server = await startPostgres(programs, { settings: ['timezone=UTC'] });
const db = new pg.Pool({ connectionString: server.url });
try {
  const archived = [];
  const write = gzipArchive(join(draft, 'archive'));
  const hooks = await tellStory(db, (rows) => write(rows).then(() => archived.push(...rows)));
  const records = { migrationHash, ...(await readRecords(hooks)), archived: asJson(archived) };
  await hooks.stop();
  writeFileSync(join(draft, 'dump.sql'), await dump(db));
  writeFileSync(join(draft, 'records.json'), `${JSON.stringify(records, null, 2)}\n`);

  rmSync(folder, { recursive: true, force: true });
  cpSync(draft, folder, { recursive: true });
  console.log(`Wrote test/released/format-${version}.`);
} finally {
  await db.end();
  await server.remove();
  rmSync(draft, { recursive: true, force: true });
}

function refuse(problem) {
  console.error(problem);
  process.exit(1);
}
