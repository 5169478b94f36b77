import { expect, test } from 'vitest';
import { createApp } from '../support/app.ts';
import { databaseUrl, isCitus } from '../support/backends.ts';
import { caller } from './support.ts';

const FOR_ANY_SERVER = ['array_nulls = off', 'quote_all_identifiers = on'];

const FOR_ONE_SERVER = [
  `standard_conforming_strings = off; SET bytea_output = escape; SET search_path = ''; SET transform_null_equals = on`,
  `DateStyle = 'SQL, DMY'; SET IntervalStyle = sql_standard; SET TimeZone = 'Asia/Kolkata'; SET extra_float_digits = -15`,
  `default_transaction_isolation = 'read uncommitted'; SET session_replication_role = replica`,
  'default_transaction_isolation = serializable; SET synchronous_commit = off',
];

test.runIf(databaseUrl).each([...FOR_ANY_SERVER, ...(isCitus ? [] : FOR_ONE_SERVER)])(
  'the SQL functions pay once after SET %s',
  async (setting) => {
    const app = await createApp();
    const sql = await caller(app);
    await sql.query(`SET ${setting}`);
    async function pay() {
      if (await sql.call(`once('{credit,in_1}')`)) await sql.query(app.creditSql());
      await sql.call(`outbox_add('receipt', '1', 'in_1')`);
    }
    const answers = [await sql.call(`store('stripe', 'b', 'invoice.paid', '{}')`)];
    for (const id of ['a', 'b', 'a', 'b']) answers.push(await sql.handle(id, pay, { more: ', confirmed => NULL' }));
    expect(answers).toEqual(['stored', 'run', 'run', 'duplicate', 'duplicate']);
    expect([await app.balance(), await app.messages()]).toMatchObject([5000, [{ event_id: 'a', cut_overs: null }]]);
  },
);
