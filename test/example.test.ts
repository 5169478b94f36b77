import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { times } from './support/app.ts';
import { databaseUrl, newDatabase, pgBackend } from './support/backends.ts';
import { node, ROOT } from './support/processes.ts';
import { invoicePaid, post, SECRET } from './support/stripe.ts';

test.runIf(databaseUrl)('the Express example waits for the account, credits it once, and shuts down', async () => {
  const DATABASE_URL = await newDatabase();
  const { sql } = pgBackend({}, DATABASE_URL);
  await sql(readFileSync(join(ROOT, 'examples/express/schema.sql'), 'utf8'));
  const server = node(['examples/express/server.js'], {
    env: { DATABASE_URL, STRIPE_WEBHOOK_SECRET: SECRET, PORT: '0' },
  });
  const [url] = await server.printed(/http:\S+/);
  const event = invoicePaid();

  expect((await post(url, event)).body).toEqual({ error: 'retry_later' });
  await sql("INSERT INTO accounts VALUES ('cus_1')");
  await times(10, () => post(url, event));
  await server.printed(/Receipt/);

  const { code, output } = await server.kill('SIGTERM');
  expect([code, output.match(/Receipt/g).length]).toEqual([0, 1]);
  expect(await sql('SELECT balance FROM accounts')).toEqual([{ balance: '5000' }]);
});
