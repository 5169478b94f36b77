import { describe, expect, test } from 'vitest';
import { joinedApp, swallow, withClient } from '../drivers/joining/support.ts';
import { databaseUrl, pgBackend } from '../support/backends.ts';

const open = (options) => joinedApp(pgBackend(), options);

describe.runIf(databaseUrl)('session settings', () => {
  const tenant = `(coalesce(nullif(current_setting('app.tenant', true), ''), 'none'))`;

  test.each([
    (name) => `/* as a tenant */ SET app.tenant = '${name}'`,
    (name) => `SELECT set_config('app.tenant', lower('${name}'), false)`,
    (name, schema) => `SELECT ${schema}.set_tenant('${name}')`,
  ])('each client sees its own (%#)', async (set) => {
    const app = await open({ connections: 1 });
    await app.sql(`CREATE FUNCTION ${app.schema}.set_tenant(name text) RETURNS void LANGUAGE plpgsql
                   AS $$ BEGIN PERFORM set_config('app.tenant', name, false); END $$`);
    const asTenant = (name) =>
      withClient(app, async (client) => {
        await client.query(set(name, app.schema));
        await client.query('BEGIN');
        await client.query('COMMIT');
        await app.write(client, tenant);
        await app.write(app.db, tenant);
        await client.query('RESET app.tenant');
      });
    app.on(() => Promise.all(['a', 'b'].map(asTenant)).then(swallow));
    await app.expectCommit(['a', 'b', 'none', 'none']);
    expect((await app.db.query(`SELECT ${tenant} AS name`)).rows).toEqual([{ name: 'none' }]);
  });

  test('a transaction with a local setting rolls back on the error of a read on the pool inside it', async () => {
    const app = await open();
    app.on(async () => {
      const work = (client) => client.query(`SET LOCAL app.tenant = 'a'`).then(() => app.db.query('SELECT 1 / 0'));
      await app.own(work).catch(() => app.write(app.db, tenant));
    });
    await app.expectCommit(['none']);
  });

  test('one that a released client leaves stays, as on a pooled connection', async () => {
    const app = await open({ connections: 1 });
    app.on(() =>
      app.db
        .query(`SET app.tenant = 'a'`)
        .then(() => app.write(app.db, tenant))
        .then(swallow),
    );
    await app.expectCommit(['a']);
  });

  test('a client that is released as broken takes its settings with it', async () => {
    const app = await open({ connections: 1 });
    app.on(async () => {
      await withClient(app, (client) => client.query(`SET app.tenant = 'a'; SET ROLE pg_monitor`), true);
      await app.write(app.db, tenant);
    });
    await app.expectCommit(['none']);
    expect((await app.db.query(`SELECT ${tenant} AS name`)).rows).toEqual([{ name: 'none' }]);
  });

  test.each([
    [`DO $$ BEGIN PERFORM set_config('app.tenant', 'a', true); END $$`],
    [`DO $$ BEGIN EXECUTE $set$SET LOCAL app.tenant = 'a'$set$; END $$`],
    [`SET LOCAL app.tenant = 'a'`, `SELECT set_config('app.note', current_setting('app.tenant'), false)`],
  ])('a local one ends with its transaction: %s', async (...statements) => {
    const app = await open();
    app.on(async () => {
      await app.own(async (client) => {
        for (const text of statements) await client.query(text);
      });
      await app.write(app.db, tenant);
    });
    await app.expectCommit(['none']);
  });

  test('one for the session outranks an earlier local one', async () => {
    const app = await open();
    app.on(() =>
      withClient(app, async (client) => {
        for (const text of ['BEGIN', `SET LOCAL app.tenant = 'a'`, `SET app.tenant = 'b'`, 'COMMIT'])
          await client.query(text);
        await app.write(client, tenant);
      }),
    );
    await app.expectCommit(['b']);
  });

  test('a function that a migration has replaced is read again', async () => {
    const app = await open();
    const define = (body) =>
      app.sql(`CREATE OR REPLACE FUNCTION ${app.schema}.f() RETURNS text LANGUAGE sql AS $$ ${body} $$`);
    app.on(() =>
      app
        .own((client) => client.query(`SELECT ${app.schema}.f()`))
        .then(() => app.write(app.db, tenant))
        .then(swallow),
    );
    await define(`SELECT ''`);
    await app.expectCommit(['none']);
    await define(`SELECT set_config('app.tenant', 'a', true)`);
    await app.expectCommit(['none', 'none']);
  });
});
