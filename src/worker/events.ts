import type { Attempts } from '../attempt/attempts.ts';
import { createJob, describeStored } from '../attempt/create-job.ts';
import type { Routes } from '../attempt/routes.ts';
import type { Provider } from '../providers/provider.ts';
import type { Database } from '../store/database.ts';
import { type EventRow, leaseDueEvents, rawEventOf } from '../store/events.ts';
import type { Chore } from './lane.ts';

const MAX_CONCURRENCY = 4;

export interface EventChoreParts {
  readonly db: Database;
  readonly sources: ReadonlyMap<string, Provider>;
  readonly routes: Routes;
  readonly attempts: Attempts;
  readonly leaseMs: number;
  readonly onFailed: () => void;
}

/** Runs `pending` events that are due, and only those that this process has a handler for. */
export function eventChore({ db, sources, routes, attempts, leaseMs, onFailed }: EventChoreParts): Chore<EventRow> {
  return {
    name: 'events',
    // At least half of the connections stay free for deliveries, which have a provider waiting.
    concurrency: Math.max(1, Math.min(MAX_CONCURRENCY, Math.floor(db.slots / 2))),

    async take(limit, drainStart) {
      const patterns = routes.patterns();
      return patterns.length > 0
        ? db.run(leaseDueEvents({ patterns, limit, leaseMs, postponedBefore: drainStart }))
        : [];
    },

    async run(row) {
      const event = rawEventOf(row);
      const provider = sources.get(event.source) as Provider;
      const outcome = await attempts.run(createJob('worker', event, provider, routes, describeStored(event, provider)));
      if (outcome.kind === 'settled' && outcome.state.status === 'failed') onFailed();
    },
  };
}
