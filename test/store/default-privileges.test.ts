import { expect, test } from 'vitest';
import { MIGRATIONS } from '../../src/store/migrations/index.ts';
import { migrationScript } from '../../src/store/migrations/script.ts';
import { consumer } from '../support/app.ts';
import { databaseUrl, newDatabase, pgBackend } from '../support/backends.ts';

test.runIf(databaseUrl)('an upgrade leaves functions open to all, although new ones no longer start so', async () => {
  const schema = 'upgraded';
  const backend = pgBackend({}, await newDatabase());
  await backend.sql(migrationScript(schema, 0, MIGRATIONS.slice(0, 1)));
  await backend.sql('ALTER DEFAULT PRIVILEGES REVOKE EXECUTE ON FUNCTIONS FROM PUBLIC');
  await consumer({ schema, backend }).hooks.migrate();
  const closed = await backend.sql(`SELECT proname FROM pg_proc
    WHERE pronamespace = '${schema}'::regnamespace AND NOT has_function_privilege('public', oid, 'EXECUTE')`);
  const runAsOwner = ['claim', 'complete', 'once', 'outbox_add', 'refuse_open_claim', 'store'];
  expect(closed.map(({ proname }) => proname).sort()).toEqual(runAsOwner);
});
