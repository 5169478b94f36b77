// The examples in the docs of release 0.1, read from the git history, on today's build.
import { mkdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { transformSync } from 'esbuild';
import { expect, onTestFinished, test } from 'vitest';
import { databaseUrl, newDatabase, pgBackend } from '../support/backends.ts';
import { node, ROOT, run, scratchFolder } from '../support/processes.ts';
import { invoicePaid, SECRET, signed } from '../support/stripe.ts';
import { argumentsOf, blocksIn, commandLines, releasedFile } from './release-0.1/docs.ts';

const TS = blocksIn('ts');
const SH = blocksIn('sh');
const JS = Object.fromEntries(Object.entries(blocksIn('js')).map(([name, code]) => [`${name}-js`, code]));

/** Compiled, but not run. Any other block needs an entry in release-0.1/checks.js, or a test of its own here. */
const LEFT_OUT = {
  'backfill-1': "needs Stripe's API",
  'backfill-2': "needs GitHub's API",
  'drivers-4': 'needs Prisma',
  'serverless-2': "needs Next.js's after()",
};

const RUN_APART = ['quick-start-1', 'testing-1'];

const SECRET_NAMES = `STRIPE_WEBHOOK_SECRET OLD_STRIPE_WEBHOOK_SECRET STRIPE_SECRET OLD_STRIPE_SECRET THIN_SECRET
  STRIPE_API_KEY PADDLE_SECRET GITHUB_SECRET GITHUB_WEBHOOK_SECRET SQUARE_SIGNATURE_KEY ACME_SECRET RESEND_API_KEY
  SMTP_USER SMTP_PASSWORD`.split(/\s+/);

const support = (file) => join(import.meta.dirname, 'release-0.1', file);
const built = (file) => import(join(ROOT, 'dist', file));

/** Inside the package, so that `hookonce` resolves to it. */
function folderWith(files) {
  mkdirSync(join(ROOT, '.scratch'), { recursive: true });
  const folder = scratchFolder(join(ROOT, '.scratch'));
  for (const [name, text] of files) writeFileSync(join(folder, name), text);
  return folder;
}

/** The block without its types, and with a way for its check to read its variables. */
function runnable(name) {
  const { code } = transformSync(TS[name] ?? JS[name], { loader: 'ts' });
  return [`${name}.mjs`, `${code}\nexport const variable = (name) => eval(name);`];
}

async function runBlocks(names, variables) {
  const DATABASE_URL = await newDatabase();
  const { hostname, port, username, password, pathname } = new URL(DATABASE_URL);
  const env = {
    ...Object.fromEntries(SECRET_NAMES.map((name) => [name, `whsec_${name}`])),
    DASHBOARD_TOKEN: '3f9c1b7e5a0d48c2967e1fb4d8a3520c',
    DATABASE_URL,
    SHARD_0_URL: DATABASE_URL,
    // For postgres.js.
    PGHOST: hostname,
    PGPORT: port,
    PGUSER: decodeURIComponent(username),
    PGPASSWORD: decodeURIComponent(password),
    PGDATABASE: pathname.slice(1),
    ...variables,
  };
  // Optimising PGlite's WebAssembly takes longer than it saves.
  const args = ['--liftoff-only', '--test-reporter=tap', support('run-blocks.js'), ...names];
  const { code, output } = await node(args, { env, cwd: folderWith(names.map(runnable)) }).ended;
  expect({ code, ran: output.match(/(?<=^Ran ).+/gm) }, output).toEqual({ code: 0, ran: names });
  return output;
}

test('every ts block compiles', async () => {
  const files = Object.entries(TS).map(([name, code]) => [`${name}.mts`, code]);
  files.push(['globals.d.ts', releasedFile('test/types/docs-globals.d.ts')]);
  const flags = '--ignoreConfig --noEmit --strict --skipLibCheck --module nodenext --target es2023 --types node';
  const args = [...flags.split(' '), ...files.map(([name]) => name)];
  const compiled = await run(join(ROOT, 'node_modules/.bin/tsc'), args, { cwd: folderWith(files) });
  expect(Object.keys(TS)).toHaveLength(57);
  expect(compiled).toEqual({ code: 0, output: '' });
});

test('each block that is left out exists', () => {
  expect(Object.keys(LEFT_OUT).filter((name) => !(name in TS))).toEqual([]);
});

test.runIf(databaseUrl)('every other block runs, and has its effect', async () => {
  const names = Object.keys({ ...TS, ...JS }).filter((name) => !(name in LEFT_OUT || RUN_APART.includes(name)));
  // The block testing-1 is a test file, which needs a process to itself.
  const [report] = await Promise.all([
    runBlocks(['testing-1']),
    runBlocks(names, { SHARD_1_URL: await newDatabase() }),
  ]);
  expect(report).toMatch(/^# pass 3\n# fail 0$/m);
});

test.runIf(databaseUrl)('the quick start credits once and prints one receipt, for two deliveries', async () => {
  const DATABASE_URL = await newDatabase();
  const { sql, script } = pgBackend({}, DATABASE_URL);
  await script(/psql "\$DATABASE_URL" -c "(.*)"/s.exec(SH['quick-start-2'])[1]);
  const server = node(['--import', support('loopback.js'), 'quick-start-1.mjs'], {
    env: { DATABASE_URL, STRIPE_WEBHOOK_SECRET: /SECRET=(\S+)/.exec(SH['quick-start-3'])[1] },
    cwd: folderWith([runnable('quick-start-1')]),
  });
  const [address] = await server.printed(/127\.0\.0\.1:\d+(?=\n)/);

  const commands = SH['quick-start-4'].replaceAll('localhost:3000', address);
  const { code, output } = await run('sh', ['-ec', commands], { env: { no_proxy: '127.0.0.1' } });
  expect([code, output.match(/HTTP\/1.1 \d+|idempotent-replayed: true|\{"\w+":.*?\}/gi)], output).toEqual([
    0,
    ['HTTP/1.1 200', '{"status":"completed"}', 'HTTP/1.1 200', expect.stringMatching(/true/), '{"status":"completed"}'],
  ]);

  await expect.poll(() => sql('SELECT status FROM hookonce.message_records')).toEqual([{ status: 'sent' }]);
  await server.printed(/Receipt/);
  expect((await server.kill()).output.match(/Receipt for \S+/g)).toEqual(['Receipt for in_1']);
  expect(await sql('SELECT balance FROM accounts')).toEqual([{ balance: '5000' }]);
});

test("the command line accepts every command's arguments", async () => {
  const { createProgram } = await built('cli/program.js');
  const reached = [];
  for (const line of commandLines()) {
    // Only parsed: some would call a vendor, or post to a fixed port.
    const disarm = (command) =>
      command.commands.length > 0 ? command.commands.forEach(disarm) : command.action(() => void reached.push(line));
    const program = createProgram({ print() {}, tell() {} });
    disarm(program);
    await program.parseAsync(argumentsOf(line), { from: 'user' });
  }
  expect(reached).toHaveLength(16);
  expect(reached).toEqual(commandLines());
});

/** Has evt_123 and evt_124 failed, evt_pending waiting, and evt_done delivered twice, with a message that waits. */
async function troubledApp() {
  const DATABASE_URL = await newDatabase();
  const backend = pgBackend({}, DATABASE_URL);
  const { createConsumer, PermanentFailure } = await built('index.js');
  const { stripe } = await built('providers/index.js');
  const sources = { stripe: stripe({ secret: SECRET }) };
  const logger = { debug() {}, info() {}, warn() {}, error() {} };
  const hooks = createConsumer({ db: backend.connect(), sources, logger, outbox: { reminder() {} } });
  onTestFinished(() => hooks.stop());
  const broken = new Set(['evt_123', 'evt_124']);
  hooks.on('stripe', 'invoice.paid', ({ event, outbox }) => {
    if (broken.delete(event.id)) throw new PermanentFailure('the ledger is closed');
    outbox.add('reminder', {}, { delayMs: 3_600_000 });
  });
  hooks.on('stripe', 'invoice.sent', { mode: 'deferred' }, () => {});
  await hooks.migrate();
  const deliver = (fields) => hooks.handle('stripe', new Request('http://localhost', signed(invoicePaid(fields))));
  for (const id of [...broken, 'evt_done', 'evt_done']) await deliver({ id });
  await deliver({ id: 'evt_pending', type: 'invoice.sent' });
  // Writes the count of duplicates.
  await hooks.stop();
  return { hooks, sql: backend.sql, env: { DATABASE_URL } };
}

const READS = {
  'events list --status failed': /evt_124.*evt_123/s,
  'events show evt_123': /the ledger is closed/,
  'events list --status pending': /evt_pending/,
  'outbox list --status pending': /reminder/,
  'stats --since 14d': /duplicate/i,
  // The fields that the runbook gives to jq.
  'events list --since 1d --limit 1000 --json': /^(?=.*"items":)(?=.*"duplicates": ?1)(?=.*"type": ?"invoice.paid")/s,
};
const RETRY_ONE = 'events retry evt_123 --wait';
const RETRY_ALL = 'events retry --status failed --type invoice.paid';

test.runIf(databaseUrl)('the commands that need only a database run', async () => {
  const lines = commandLines().filter((line) => !/^(backfill|send|race) /.test(line));
  expect(lines.toSorted()).toEqual([...Object.keys(READS), RETRY_ONE, RETRY_ALL].toSorted());
  const { hooks, sql, env } = await troubledApp();
  const hookonce = (line) => node(['dist/cli/main.js', ...argumentsOf(line)], { env }).ended;

  await Promise.all(
    Object.entries(READS).map(async ([line, pattern]) => {
      expect(await hookonce(line), line).toEqual({ code: 0, output: expect.stringMatching(pattern) });
    }),
  );
  await hooks.start();
  expect(await hookonce(RETRY_ONE)).toEqual({ code: 0, output: expect.stringMatching(/completed/) });
  // It asks first, as it did in 0.1, and there is no terminal here.
  expect(await hookonce(`${RETRY_ALL} --yes`)).toMatchObject({ code: 0 });
  await expect.poll(() => sql('SELECT DISTINCT status FROM hookonce.event_records')).toEqual([{ status: 'completed' }]);
});

test.runIf(databaseUrl)('the sql block counts the events', async () => {
  const { 'operations-1': query, ...others } = blocksIn('sql');
  expect(others).toEqual({});
  const rows = await (await troubledApp()).sql(query);
  // The events may fall on both sides of midnight.
  const total = (column) => rows.reduce((sum, row) => sum + Number(row[column]), 0);
  const columns = ['completed', 'skipped', 'failed', 'pending', 'duplicates', 'failed_attempts'];
  expect(columns.map(total)).toEqual([1, 0, 2, 1, 1, 2]);
});
