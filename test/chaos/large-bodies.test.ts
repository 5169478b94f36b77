import { describe, expect, test } from 'vitest';
import { createApp } from '../support/app.ts';
import { databaseUrl } from '../support/backends.ts';
import { node } from '../support/processes.ts';
import { SECRET } from '../support/stripe.ts';

const LINE = JSON.stringify({ quantity: 1, description: 'a line of a very long invoice, and one of many like it' });

// Parsed, 10 MiB of `{}` take over 200 MB, so the heap has room for a single parse.
describe.runIf(databaseUrl)('bodies of 10 MiB, with a heap of 256 MB', () => {
  test.each([
    ['a delivery of empty objects and a big integer', { item: '{}' }],
    ['16 stored events of a long string, at concurrency 16', { count: 16, deferred: true }],
    ['16 stored events of small objects, at concurrency 16', { count: 16, deferred: true, item: LINE }],
  ])('%s', async (_, scene) => {
    const { count = 1 } = scene;
    const app = await createApp();
    const env = { DATABASE_URL: databaseUrl, SCHEMA: app.schema, SECRET, SCENE: JSON.stringify(scene) };
    const { ended } = node(['--max-old-space-size=256', 'test/fixtures/large-bodies.js'], { env });
    expect(await ended).toEqual({ code: 0, output: '200\n'.repeat(count) });
    expect(await app.balance()).toBe(5000 * count);
    const results = await app.sql(`SELECT DISTINCT status, result FROM ${app.schema}.events`);
    expect(results).toEqual([{ status: 'completed', result: '"12345678901234567890"' }]);
  });
});
