import { describe, expect, test } from 'vitest';
import { MIGRATIONS } from '../../src/store/migrations/index.ts';
import { migrationScript } from '../../src/store/migrations/script.ts';
import { consumer, createApp } from '../support/app.ts';
import { databaseUrl, defaultBackend, pgBackend } from '../support/backends.ts';
import { faultProxy } from '../support/proxy.ts';
import {
  catalogOf,
  freshCatalog,
  migrateWith,
  oldSchema,
  SAMPLE,
  schemaBeforeBuild,
  waiterFor,
} from '../support/upgrades.ts';

// What takes seconds, such as waits for a table and crashes, is in test/chaos/upgrades.test.ts.

const { sql, connect, script } = defaultBackend;

test('an upgrade from format 1 ends as a new schema does', async () => {
  const schema = await oldSchema(MIGRATIONS);
  await consumer({ schema }).hooks.migrate();
  expect(await catalogOf(schema)).toEqual(await freshCatalog(MIGRATIONS));
});

describe.runIf(databaseUrl)('on a server', () => {
  test('a build blocks no write, and a second process leaves it alone', async () => {
    const { schema, writer } = await schemaBeforeBuild();
    const first = migrateWith(connect(1), schema, SAMPLE);
    const builder = await waiterFor(writer, 'CONCURRENTLY');
    await script(`SET LOCAL lock_timeout = 1; INSERT INTO ${schema}.events VALUES ('quick')`);
    await expect(migrateWith(connect(1), schema, SAMPLE, 1)).rejects.toMatchObject({
      code: 'timeout',
      message: expect.stringMatching(
        `build the index events_by_shard.*pid ${writer.pid} \\("slow handler"\\).*pid ${builder}.*pg_terminate_backend`,
      ),
    });
    await writer.end();
    await first;
    expect(await catalogOf(schema)).toEqual(await freshCatalog(SAMPLE));
  });

  test.each([
    ['migrate()', (schema) => migrateWith(connect(1), schema, SAMPLE)],
    ['migrationSql', (schema) => script(migrationScript(schema, 1, SAMPLE))],
  ])('after a build was killed, %s replaces the invalid index', async (_, finish) => {
    const { schema, writer } = await schemaBeforeBuild();
    const killed = migrateWith(connect(1), schema, SAMPLE).catch((error) => error);
    await sql('SELECT pg_terminate_backend($1)', [await waiterFor(writer, 'CONCURRENTLY')]);
    expect(await killed).toMatchObject({ code: 'database_unavailable' });
    await writer.end();
    await finish(schema);
    expect(await catalogOf(schema)).toEqual(await freshCatalog(SAMPLE));
  });

  test("migrationSql leaves the user's own index of the same name", async () => {
    const schema = await oldSchema(SAMPLE);
    await script(`CREATE TABLE ${schema}.mine (id int); CREATE INDEX events_by_shard ON ${schema}.mine (id)`);
    await expect(script(migrationScript(schema, 1, SAMPLE))).rejects.toThrow(/already exists/);
  });

  test('start, drain and migrate make no setting at top level, where RDS Proxy would pin the connection', async () => {
    const [app, proxy] = [await createApp(), await faultProxy()];
    const { hooks } = app.twin({ backend: pgBackend({}, proxy.url) });
    for (const call of [hooks.migrate, hooks.drain, hooks.start, hooks.stop]) await call();
    const topLevel = proxy.requests.map((request) => request.replaceAll(/DO \$\$.*?\$\$/gs, ''));
    expect(topLevel.filter((request) => /set_config|SET LOCAL/i.test(request))).toEqual([]);
  });
});
