import { expect, test } from 'vitest';
import { newSchema } from '../support/app.ts';
import { catalogOf, migrateWith, oldSchema, SAMPLE } from '../support/upgrades.ts';

/** An upgrade builds its indexes outside any transaction, which no library expects of a transaction's connection. */
export function upgradeConformance(backend) {
  // It uses neither `tx` nor the instance.
  if (backend.isJoined) return;

  test('an upgrade on one connection ends as a new schema does, while other transactions queue for it', async () => {
    const db = backend.connect(1);
    const [upgraded, fresh] = [await oldSchema(SAMPLE, db, backend), newSchema(backend)];
    await Promise.all([migrateWith(db, upgraded, SAMPLE), migrateWith(db, fresh, SAMPLE)]);
    expect(await catalogOf(upgraded, backend)).toEqual(await catalogOf(fresh, backend));
  });
}
