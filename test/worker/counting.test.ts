import { expect, test } from 'vitest';
import { createApp } from '../support/app.ts';
import { invoicePaid } from '../support/stripe.ts';

test('hours that keep changing are counted once in each round, and the stats stay exact', async () => {
  const app = await createApp();
  const { hooks, schema, sql } = app;
  app.on({ mode: 'deferred' }, () => {});
  for (let hour = 0; hour < 3; hour++) {
    await app.deliver(invoicePaid());
    await app.age('events', '16 hours');
  }
  // As a busy worker would, this changes an hour as soon as it is counted. It gives up in the end, so that a drain ends.
  await sql(`CREATE TABLE ${schema}.recounts (hour timestamptz)`);
  await sql(`CREATE FUNCTION ${schema}.change_again() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
    INSERT INTO ${schema}.recounts VALUES (NEW.hour);
    UPDATE ${schema}.events SET duplicates = duplicates + 1
    WHERE date_trunc('hour', received_at, 'UTC') = NEW.hour AND duplicates < 10;
    RETURN NULL; END $$`);
  await sql(`CREATE TRIGGER change_again AFTER INSERT OR UPDATE ON ${schema}.hourly_counts
    FOR EACH ROW EXECUTE FUNCTION ${schema}.change_again()`);

  for (const round of [1, 2]) {
    await hooks.drain();
    const recounts = await sql(`SELECT count(*)::int FROM ${schema}.recounts GROUP BY hour`);
    expect(recounts.map(({ count }) => count)).toEqual([round, round, round]);
    expect((await hooks.stats()).totals).toMatchObject({ completed: 3, pending: 0, duplicates: 3 * round });
  }
});
