import type { Migration } from '../migration.ts';
import { ALERTS } from './alerts.ts';
import { COUNTS } from './counts.ts';
import { LATE_STORES } from './late-stores.ts';
import { LEASE_EVENTS } from './lease-events.ts';
import { LEASE_MESSAGES } from './lease-messages.ts';
import { WORKERS } from './workers.ts';

// The functions that these replace stay, since the previous release calls them during a rolling deploy.
export const scheduling: Migration = {
  name: 'scheduling',
  breaking: false,
  statements: [...LEASE_EVENTS, ...LEASE_MESSAGES, ...WORKERS, ...ALERTS, ...COUNTS, ...LATE_STORES],
};
