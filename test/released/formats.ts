import { createHash } from 'node:crypto';
import { join } from 'node:path';
import { MIGRATIONS } from '../../src/store/migrations/index.ts';

/** A format is the schema after so many migrations. Each has a folder here. */
export const FORMATS = MIGRATIONS.map(({ name, breaking, statements }, index) => ({
  version: index + 1,
  folder: join(import.meta.dirname, `format-${index + 1}`),
  migrationHash: createHash('sha256')
    .update(JSON.stringify([name, breaking, statements]))
    .digest('hex'),
}));
