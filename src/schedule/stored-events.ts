import type { Attempts } from './attempts.ts';
import { createJob, describeStored, jobThatCannotRun, routeEvent } from '../routing/create-job.ts';
import type { Place } from '../attempt/job.ts';
import { crashVerdict, type Quarantine } from './quarantine.ts';
import type { Routes } from '../routing/routes.ts';
import { errorFields, type Logger } from '../common/log.ts';
import type { Provider } from '../providers/provider.ts';
import type { Database } from '../store/db/database.ts';
import {
  EVENT_LEASE_MS,
  type LeasedEvent,
  leaseDueEvents,
  markEventAlone,
  putEventBack,
} from '../store/events/queue.ts';
import { rawEventOf } from '../store/events/event.ts';
import type { BusyLocks } from '../worker/busy-locks.ts';
import { formBatches } from '../worker/form-batches.ts';
import type { Chore } from '../worker/poller.ts';

export interface EventChoreParts {
  readonly db: Database;
  readonly log: Logger;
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
  const { db, log, sources, routes, attempts, quarantine, busyLocks, onAlertStored } = parts;
  const leaseMs = Math.min(parts.leaseMs, EVENT_LEASE_MS);
  let places = 0;

  async function attempt(row: LeasedEvent, place: Place): Promise<void> {
    const event = rawEventOf(row);
    const provider = sources.get(event.source) as Provider;
    const verdict = crashVerdict(row);
    // What kills a worker may be the mere reading of the event.
    const job = verdict
      ? jobThatCannotRun('worker', routeEvent(routes, event, provider), verdict)
      : await createJob('worker', routeEvent(routes, event, provider, describeStored(event, provider)));

    const busy = busyLocks.find(job.keys.locks, place);
    if (busy !== undefined) return void (await db.run(putEventBack(event, busy), 'urgent'));
    const outcome = await busyLocks.use(job.keys.locks, place, () => attempts.run({ ...job, place }));
    if (outcome.kind === 'blocked') {
      // Last, so that however many locks are in other hands, the events behind them get their turn.
      await db.run(putEventBack(event, outcome.lock, outcome.lock === place.name ? 'same' : 'last'), 'urgent');
    }
    if (outcome.kind === 'settled' && outcome.state.status === 'failed') onAlertStored();
  }

  return {
    name: 'events',

    /** An item is the events for one of the worker's places: one event, or a batch. */
    async take(limit, shift) {
      const patterns = routes.patterns();
      if (patterns.length === 0 || quarantine.isOccupied) return [];
      const terms = { busyLocks: busyLocks.list(shift), leaseMs, postponedBefore: shift.drainStart?.database };
      const firsts = await db.run(leaseDueEvents({ ...terms, patterns, limit }));
      // What is leased already must run, whatever becomes of the rest.
      return formBatches(firsts, routes, async (more) => {
        if (firsts.length < limit) return [];
        return db.run(leaseDueEvents({ ...terms, ...more })).catch((error: unknown) => {
          log.warn(errorFields(error), 'The worker could not fill its batches, and runs the events that it has.');
          return [];
        });
      });
    },

    async run(rows, { end }) {
      const place = { name: `place ${++places}`, end };
      const runs = rows.map((row) => {
        const markAlone = () => db.run(markEventAlone(row, leaseMs), 'urgent');
        return quarantine.run(row, end, markAlone, () => attempt(row, place));
      });
      await Promise.allSettled(runs);
      await Promise.all(runs);
    },
  };
}
