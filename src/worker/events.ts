import type { Attempts } from '../attempt/attempts.ts';
import { createJob, describeStored, jobThatCannotRun, routeEvent } from '../attempt/create-job.ts';
import { crashVerdict, type Quarantine } from '../attempt/quarantine.ts';
import type { Routes } from '../attempt/routes.ts';
import type { Provider } from '../providers/provider.ts';
import type { Database } from '../store/database.ts';
import {
  EVENT_LEASE_MS,
  type LeasedEvent,
  leaseDueEvents,
  markEventAlone,
  putEventBack,
  type TypePattern,
} from '../store/event-queue.ts';
import { rawEventOf } from '../store/events.ts';
import type { BusyLocks } from './busy-locks.ts';
import { fillBatches } from './fill-batches.ts';
import type { Chore } from './lane.ts';

export interface EventChoreParts {
  readonly db: Database;
  readonly sources: ReadonlyMap<string, Provider>;
  readonly routes: Routes;
  readonly attempts: Attempts;
  readonly quarantine: Quarantine;
  readonly busyLocks: BusyLocks;
  readonly leaseMs: number;
  readonly onAlertStored: () => void;
}

/** Runs `pending` events that are due, and only those that this process has a handler for. */
export function eventChore(parts: EventChoreParts): Chore<LeasedEvent[]> {
  const { db, sources, routes, attempts, quarantine, busyLocks, onAlertStored } = parts;
  const leaseMs = Math.min(parts.leaseMs, EVENT_LEASE_MS);
  const batchOf = ({ source, type }: LeasedEvent) => routes.find(source, type)?.batch ?? 1;
  let places = 0;

  async function attempt(row: LeasedEvent, place: string, shiftEnd: AbortSignal): Promise<void> {
    const event = rawEventOf(row);
    const provider = sources.get(event.source) as Provider;
    const verdict = crashVerdict(row);
    // What kills a worker may be the mere reading of the event.
    const job = verdict
      ? jobThatCannotRun('worker', routeEvent(routes, event, provider), verdict)
      : await createJob('worker', routeEvent(routes, event, provider, describeStored(event, provider)));

    // The events of a batch share their locks.
    const busy = batchOf(row) === 1 ? busyLocks.find(job.keys.locks) : undefined;
    if (busy !== undefined) return void (await db.run(putEventBack(event, busy), 'urgent'));
    const outcome = await busyLocks.use(job.keys.locks, () => attempts.run({ ...job, place, shiftEnd }));
    // Last, so that however many locks are in other hands, the events behind them get their turn.
    if (outcome.kind === 'blocked') await db.run(putEventBack(event, outcome.lock, 'last'), 'urgent');
    if (outcome.kind === 'settled' && outcome.state.status === 'failed') onAlertStored();
  }

  return {
    name: 'events',

    /** An item is the events for one of the worker's places: one event, or a batch. */
    async take(limit, shift) {
      const patterns = routes.patterns();
      if (patterns.length === 0 || quarantine.isOccupied) return [];
      const terms = { busyLocks: busyLocks.list(shift), leaseMs, postponedBefore: shift.drainStart?.database };
      const lease = (wanted: readonly TypePattern[], most: number) =>
        db.run(leaseDueEvents({ ...terms, patterns: wanted, limit: most }));

      const firsts = await lease(patterns, limit);
      const items = firsts.map((row) => [row]);
      if (firsts.length === limit) await fillBatches(items, routes, lease);
      return items;
    },

    async run(rows, { end }) {
      const place = `place ${++places}`;
      const runs = rows.map((row) => {
        const markAlone = () => db.run(markEventAlone(row, leaseMs), 'urgent');
        return quarantine.run(row, end, markAlone, () => attempt(row, place, end));
      });
      await Promise.allSettled(runs);
      await Promise.all(runs);
    },
  };
}
