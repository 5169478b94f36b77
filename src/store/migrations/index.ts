import { initial } from './001-initial/index.ts';
import { tenants } from './002-tenants/index.ts';
import { besidePreviousRelease } from './002-tenants/previous-release.ts';
import type { Migration } from './migration.ts';

/** Forward only: a migration's version is its position in this list, from 1. A released one is never edited. */
export const MIGRATIONS: readonly Migration[] = [initial, besidePreviousRelease(tenants)];
