import { createHash } from 'node:crypto';
import { join } from 'node:path';
import { MIGRATIONS } from '../../src/store/migrations/index.ts';

/** Migration 1 was released, and hashed, before a migration had these members. */
const onlyIfAny = (members: unknown[]) => (members.some(Boolean) ? members : []);

/** A format is the schema after so many migrations. Each has a folder here. */
export const FORMATS = MIGRATIONS.map(({ name, breaking, statements, columns, indexes, lockedTables }, index) => ({
  version: index + 1,
  folder: join(import.meta.dirname, `format-${index + 1}`),
  migrationHash: createHash('sha256')
    .update(JSON.stringify([name, breaking, statements, ...onlyIfAny([columns, indexes, lockedTables])]))
    .digest('hex'),
}));
