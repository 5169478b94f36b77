import { expect, test } from 'vitest';
import { driverOf } from '../../src/drivers/driver-of.ts';
import { newSchema } from '../support/app.ts';
import { catalogOf, migrateWith, oldSchema, SAMPLE } from '../support/upgrades.ts';

const READ_ID = { text: 'SELECT txid_current()::text', values: [] };

/** An upgrade builds its indexes outside any transaction, which no library expects of a transaction's connection. */
export function upgradeConformance(backend) {
  // It uses neither `tx` nor the instance.
  if (backend.isJoined) return;

  test('an upgrade on one connection ends as a new schema does, and splits no transaction that queues for it', async () => {
    const db = backend.connect(1);
    const [upgraded, fresh] = [await oldSchema(SAMPLE, db, backend), newSchema(backend)];
    let isUpgrading = true;
    async function keepQueueing() {
      while (isUpgrading) {
        const readTwice = async ({ run }) => [await run([READ_ID], false), await run([READ_ID], false)];
        const [first, second] = await driverOf(db).transaction(readTwice, new AbortController(), 'read committed');
        expect(second).toEqual(first);
      }
    }
    const upgrade = migrateWith(db, upgraded, SAMPLE).finally(() => {
      isUpgrading = false;
    });
    await Promise.all([upgrade, keepQueueing()]);
    await migrateWith(db, fresh, SAMPLE);
    expect(await catalogOf(upgraded, backend)).toEqual(await catalogOf(fresh, backend));
  });
}
