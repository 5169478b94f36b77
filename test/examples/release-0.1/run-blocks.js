// Runs the named blocks, which are files in the current folder, one after another. A process each would take too long.
import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import express from 'express';
import { createConsumer } from 'hookonce';
import { stripe } from 'hookonce/providers';
import pg from 'pg';
import { CHECKS, TABLES } from './checks.js';
import { servers } from './loopback.js';

const connect = () => new pg.Pool({ connectionString: process.env.DATABASE_URL });
const admin = connect();

/** What 0.1's docs-globals.d.ts declares, but for `prisma`. */
function newGlobals() {
  const pool = connect();
  const sources = { stripe: stripe({ secret: process.env.STRIPE_WEBHOOK_SECRET }) };
  const sent = [];
  const sendReceipt = async (invoice) => void sent.push(invoice);
  const outbox = { reminder: ({ payload }) => sendReceipt(payload.invoice) };
  return { app: express(), pool, sources, sent, sendReceipt, hooks: createConsumer({ db: pool, sources, outbox }) };
}

async function emptyTables() {
  const { rows } = await admin.query(`SELECT format('DELETE FROM %I.%I;', schemaname, tablename) AS statement
    FROM pg_tables WHERE schemaname IN ('public', 'billing', 'hookonce') AND tablename NOT IN ('hookonce_migrations', 'marks')`);
  await admin.query(rows.map(({ statement }) => statement).join(''));
  await admin.query("INSERT INTO accounts VALUES ('cus_1', 'cus_1', 'cus_1', 0)");
}

async function runBlock(name) {
  const { before, after } = CHECKS[name];
  await emptyTables();
  const given = newGlobals();
  Object.assign(globalThis, given);
  let scope = given;
  try {
    await given.hooks.migrate();
    await before?.(given);
    const exported = await import(pathToFileURL(join(process.cwd(), `${name}.mjs`)).href);
    scope = new Proxy({}, { get: (_, key) => (key === 'exported' ? exported : exported.variable(key)) });
    await after?.(scope);
  } finally {
    for (const server of servers.splice(0)) server.close();
    for (const consumer of new Set([scope.hooks, given.hooks])) await consumer.stop();
    await given.pool.end();
  }
}

await admin.query(TABLES);
for (const name of process.argv.slice(2)) {
  try {
    await runBlock(name);
    console.log(`Ran ${name}`);
  } catch (error) {
    console.error(`Failed ${name}:`, error);
    process.exitCode = 1;
  }
}
await admin.end();

// Some examples leave a pool open, with no name to close it by. `node:test` reports only once the process is idle.
if (!process.argv.includes('testing-1')) process.stdout.write('', () => process.exit());
