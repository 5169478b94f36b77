import { execFile } from 'node:child_process';
import { randomBytes } from 'node:crypto';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { describe, expect, test } from 'vitest';
import { times } from '../support/app.ts';
import { databaseUrl, newDatabase, pgBackend } from '../support/backends.ts';
import { node, ROOT } from '../support/processes.ts';
import { invoicePaid, read, signed } from '../support/stripe.ts';

const EXAMPLE = join(ROOT, 'examples/platform');

/** Every tenant gets the same event id and invoice id. */
const payment = (fields = {}) => invoicePaid({ id: 'evt_1', livemode: true, ...fields });

async function startPlatform() {
  const DATABASE_URL = await newDatabase();
  const { sql } = pgBackend({}, DATABASE_URL);
  await sql(readFileSync(join(EXAMPLE, 'schema.sql'), 'utf8'));
  const SECRETS_KEY = randomBytes(32).toString('hex');
  const env = { DATABASE_URL, SECRETS_KEY, STRIPE_CONNECT_SECRET: 'whsec_connect', PORT: '0' };
  const server = node([join(EXAMPLE, 'server.js')], { env });
  const [url] = await server.printed(/http:\S+\/webhooks/);
  return {
    server,
    sql,
    addTenant(tenant, secret = `whsec_${tenant}`) {
      const options = { env: { ...process.env, ...env } };
      const ended = promisify(execFile)(process.execPath, [join(EXAMPLE, 'secrets.js'), tenant], options);
      ended.child.stdin?.end(`${secret}\n`);
      return ended;
    },
    /** Resolves to the reply's gist, such as `completed`, `duplicate`, `once` or `invalid_signature`. */
    async send(path, secret, event = payment()) {
      const { body, replayed } = await read(fetch(`${url}/${path}`, signed(event, { secret })));
      return replayed ? 'duplicate' : (body.reason ?? body.status ?? body.error);
    },
    /** Stops the server, and checks that exactly these tenants got one credit and one receipt each. */
    async expectPaidOnce(tenants) {
      await expect.poll(() => sql("SELECT FROM hookonce.messages WHERE status <> 'sent'")).toEqual([]);
      const { code, output } = await server.kill('SIGTERM');
      expect(code, output).toBe(0);
      expect(output).not.toMatch(/whsec_\w/);
      expect(await sql('SELECT * FROM ledger ORDER BY tenant')).toEqual(
        tenants.map((tenant) => ({ tenant, invoice: 'in_1', cents: '5000' })),
      );
      const receipts = [...output.matchAll(/^Receipt: (.*)/gm)].map(([, json]) => JSON.parse(json));
      expect(receipts.map(({ tenant, invoice }) => [tenant, invoice]).sort()).toEqual(
        tenants.map((tenant) => [tenant, 'in_1']),
      );
      expect(new Set(receipts.map(({ idempotencyKey }) => idempotencyKey)).size).toBe(tenants.length);
    },
  };
}

describe.runIf(databaseUrl)('the platform example', () => {
  test('pays each tenant once, on its own secret only, and takes a new tenant while it runs', async () => {
    const { addTenant, send, expectPaidOnce } = await startPlatform();
    await Promise.all([addTenant('acme'), addTenant('bolt')]);
    expect(await send('stripe/bolt', 'whsec_acme')).toBe('invalid_signature');
    expect(await send('stripe/cask', 'whsec_cask')).toBe('invalid_signature');

    await times(12, (index) => (index % 2 ? send('stripe/acme', 'whsec_acme') : send('stripe/bolt', 'whsec_bolt')));
    expect(await send('stripe/acme', 'whsec_acme')).toBe('duplicate');
    expect(await send('stripe/bolt', 'whsec_bolt')).toBe('duplicate');
    expect(await send('stripe/acme', 'whsec_acme', payment({ id: 'evt_2' }))).toBe('once');

    await addTenant('cask');
    expect(await send('stripe/cask', 'whsec_cask')).toBe('completed');
    await expectPaidOnce(['acme', 'bolt', 'cask']);
  });

  test('pays each connected account once, and none for a test event', async () => {
    const { send, expectPaidOnce } = await startPlatform();
    const connect = (fields) => send('connect', 'whsec_connect', payment(fields));
    expect(await connect({ account: 'acct_1' })).toBe('completed');
    expect(await connect({ account: 'acct_2' })).toBe('completed');
    expect(await connect({ account: 'acct_1' })).toBe('duplicate');
    expect(await connect({ account: 'acct_3', livemode: false })).toBe('mode');
    await expectPaidOnce(['acct_1', 'acct_2']);
  });

  test("stores no readable secret, and refuses a shared one or a connected account's name", async () => {
    const { addTenant, sql } = await startPlatform();
    await addTenant('acme');
    await expect(addTenant('bolt', 'whsec_acme')).rejects.toThrow('tenants_secret_hash_key');
    await expect(addTenant('acct_1')).rejects.toThrow('tenants_name_check');
    const stored = await sql("SELECT name, position('acme' IN secret_box || secret_hash) AS at FROM tenants");
    expect(stored).toEqual([{ name: 'acme', at: 0 }]);
  });
});
