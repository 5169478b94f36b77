import type { Migration } from '../migration.ts';
import { CLAIMS } from './claims.ts';
import { COUNTING } from './counts.ts';
import { LEASES } from './leases.ts';
import { SETTINGS } from './settings.ts';
import { TABLES } from './tables.ts';
import { WRITES } from './writes.ts';

export const initial: Migration = {
  name: 'initial',
  breaking: false,
  statements: [...TABLES, ...SETTINGS, ...CLAIMS, ...WRITES, ...LEASES, ...COUNTING],
};
