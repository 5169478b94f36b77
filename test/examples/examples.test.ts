import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, onTestFinished, test } from 'vitest';
import { times } from '../support/app.ts';
import { databaseUrl, newDatabase, pgBackend } from '../support/backends.ts';
import { ENTRY_POINTS } from '../support/entry-points.ts';
import { node, ROOT } from '../support/processes.ts';
import { refuseReceipts } from '../support/refuse-receipts.ts';
import { findProgram, startPgBouncer } from '../support/servers.ts';
import { invoicePaid, post, SECRET } from '../support/stripe.ts';
import { lambda, nestjs, nextjs } from './install.ts';

const NEXT = {
  folder: nextjs,
  command: 'node_modules/next/dist/bin/next start --hostname localhost',
  serverless: true,
};
const GATEWAY = join(ROOT, 'test/examples/gateway.js');

const EXAMPLES = {
  Express: { command: 'examples/express/server.js' },
  'Express with Knex': { command: 'examples/express-knex/server.cjs' },
  Fastify: { command: 'examples/fastify/server.js' },
  Hono: { command: 'examples/hono/server.js' },
  Lambda: { folder: lambda, program: GATEWAY, command: 'index.cjs', serverless: true, needsCron: true },
  'NestJS on Express': { folder: nestjs, command: 'dist/main.js' },
  'NestJS on Fastify': { folder: nestjs, command: 'dist/main-fastify.js' },
  'NestJS with rawBody and a controller': { folder: nestjs, command: 'dist/controller.js rawBody' },
  'Next.js, app router': NEXT,
  'Next.js, pages router': { ...NEXT, path: '/api/stripe', needsCron: true },
};

async function pooled(url) {
  const program = findProgram('pgbouncer', '/usr/sbin');
  if (!program) return url;
  const pooler = await startPgBouncer(program, url);
  onTestFinished(() => pooler.remove());
  return pooler.url;
}

/** Starts an example on an empty database. A serverless one reaches it through PgBouncer. */
async function launch({ folder, program, command, serverless, path = '/webhooks/stripe' }) {
  const cwd = await folder?.();
  const direct = await newDatabase();
  const { sql } = pgBackend({}, direct);
  await sql(readFileSync(join(ROOT, 'examples/express/schema.sql'), 'utf8'));
  await sql("INSERT INTO accounts VALUES ('cus_1')");
  const env = {
    DATABASE_URL: serverless ? await pooled(direct) : direct,
    STRIPE_WEBHOOK_SECRET: SECRET,
    CRON_SECRET: 'for-tests-only',
    PORT: '0',
    NODE_ENV: 'production',
    NEXT_TELEMETRY_DISABLED: '1',
  };
  const server = node([program ?? [], command.split(' ')].flat(), { cwd, env });
  const [origin] = await server.printed(/http:\/\/\S+:\d+(?=\D)/);
  return { ...server, sql, origin, url: origin + path };
}

describe.runIf(databaseUrl)('each example', () => {
  test.each(Object.entries(EXAMPLES))('%s credits once under concurrent duplicates', async (_, example) => {
    const { url, origin, sql, printed, kill } = await launch(example);
    // Past the 100 kB that Express and NestJS allow by default.
    const events = await times(3, () => invoicePaid({ note: '🧾'.repeat(27_500) }));

    const replies = await times(30, (index) => post(url, events[index % 3]));
    expect(replies.filter(({ status }) => status !== 200 && status !== 409)).toEqual([]);
    expect(replies.filter(({ status, replayed }) => status === 200 && !replayed)).toHaveLength(3);
    expect(await post(url, events[0])).toMatchObject({ status: 200, body: { status: 'completed' }, replayed: true });
    expect(await sql('SELECT balance FROM accounts')).toEqual([{ balance: '15000' }]);

    const stranger = invoicePaid({ data: { object: { id: 'in_2', customer: 'cus_2', amount_paid: 5000 } } });
    expect((await post(url, stranger)).body).toEqual({ error: 'retry_later' });

    if (example.needsCron) {
      const cron = await fetch(`${origin}/cron`, { headers: { authorization: 'Bearer for-tests-only' } });
      expect(await cron.json()).toEqual({ done: true });
    }
    await printed(/(?:Receipt.*){3}/s);
    const { code, output } = await kill('SIGTERM');
    expect(output.match(/Receipt/g)).toHaveLength(3);
    // NestJS and Next.js end by the signal, or with its code.
    expect(example.folder ? [0, 143, null] : [0], output).toContain(code);
  });

  const ONE_FOR_EACH_LIBRARY = [
    'Express',
    'Express with Knex',
    'Fastify',
    'Hono',
    'Lambda',
    'NestJS on Express',
    'Next.js, app router',
  ];
  test.each(ONE_FOR_EACH_LIBRARY)('%s undoes the credit of an attempt that fails', async (name) => {
    const { url, sql } = await launch(EXAMPLES[name]);
    expect((await post(url, invoicePaid())).body).toEqual({ status: 'completed' });
    await refuseReceipts(sql);
    expect((await post(url, invoicePaid())).body).toEqual({ error: 'handler_failed' });
    expect(await sql('SELECT balance FROM accounts')).toEqual([{ balance: '5000' }]);
  });

  test.each([
    ['NestJS on Express', { folder: nestjs, command: 'dist/controller.js express' }, /In NestJS.*rawBody: true/],
    ['NestJS on Fastify', { folder: nestjs, command: 'dist/controller.js fastify' }, /on Fastify.*toFastifyPlugin/],
    ['Next.js, app router', { ...NEXT, path: '/parsed' }, /raw body\. Pass the Request.*clone\(\)\. {/],
    ['Next.js, pages router', { ...NEXT, path: '/api/parsed' }, /raw body\. In this Next\.js.*bodyParser: false/],
  ])('%s: a parsed body gets 500, and the log has the fix', async (_, example, fix) => {
    const { url, printed } = await launch(example);
    expect(await post(url, invoicePaid())).toMatchObject({ status: 500, body: { error: 'body_already_parsed' } });
    expect((await printed(/hookonce: .*\n/))[0]).toMatch(fix);
  });

  test('Lambda has counted a duplicate when it is frozen, and outlives the loss of its connection meanwhile', async () => {
    const { url, sql, kill } = await launch({ ...EXAMPLES.Lambda, serverless: false });
    const [first, second] = [invoicePaid(), invoicePaid()];
    await post(url, first);
    await post(url, first);
    void kill('SIGSTOP');
    expect(await sql('SELECT duplicates FROM hookonce.events')).toEqual([{ duplicates: 1 }]);
    const others =
      'FROM pg_stat_activity WHERE usename = user AND datname = current_database() AND pid <> pg_backend_pid()';
    expect(await sql(`SELECT DISTINCT state ${others}`)).toEqual([{ state: 'idle' }]);
    await sql(`SELECT pg_terminate_backend(pid) ${others}`);

    void kill('SIGCONT');
    // The pool may hand the dead connection out before it hears of the loss.
    expect([200, 503]).toContain((await post(url, second)).status);
    expect((await post(url, second)).status).toBe(200);
    expect(await sql('SELECT balance FROM accounts')).toEqual([{ balance: '10000' }]);
  });

  test('Next.js bundles every entry point, and takes no package along that the app does not use', async () => {
    const { origin } = await launch(NEXT);
    const entries = await (await fetch(`${origin}/entries`)).json();
    expect(Object.keys(entries)).toEqual(ENTRY_POINTS);
    expect(entries.hookonce).toContain('createConsumer');
    expect((await fetch(`${origin}/cron`)).status).toBe(401);

    // Source maps name what was bundled, and traces what a deploy would copy.
    const built = join(await nextjs(), '.next/server');
    const paths = readdirSync(built, { recursive: true })
      .filter((file) => /\.(?:js\.map|nft\.json)$/.test(file))
      .map((file) => JSON.parse(readFileSync(join(built, file), 'utf8')))
      .flatMap((list) => [list, ...(list.sections ?? []).map(({ map }) => map)])
      .flatMap(({ sources, files }) => sources ?? files ?? []);
    expect(paths).toContainEqual(expect.stringContaining('hookonce/dist/adapters/lambda.js'));
    const unwanted =
      /hookonce\/dist\/cli\/|node_modules\/(?:@electric-sql|%40electric-sql|commander|jiti|nodemailer)\//;
    expect(paths.filter((path) => unwanted.test(path))).toEqual([]);
  });
});
