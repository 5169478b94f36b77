import { MAX_BATCH, MAX_BATCH_BYTES } from '../schedule/scheduler.ts';
import type { Route } from '../attempt/job.ts';
import type { Routes } from '../routing/routes.ts';
import type { EventsWanted, LeasedEvent } from '../store/events/queue.ts';

type LeaseMore = (wanted: Pick<EventsWanted, 'patterns' | 'limit' | 'maxBytes'>) => Promise<LeasedEvent[]>;

/** Gives each event a place of the worker's, and where its handler has `batch`, fills that place with more due events. */
export async function formBatches(
  firsts: readonly LeasedEvent[],
  routes: Routes,
  leaseMore: LeaseMore,
): Promise<LeasedEvent[][]> {
  const places: LeasedEvent[][] = [];
  const batchesOf = new Map<Route, LeasedEvent[][]>();
  for (const row of firsts) {
    const route = routes.find(row.source, row.type);
    const batches = (route && batchesOf.get(route)) ?? [];
    // Only one place could have the lock, and all the events of the others would be put back.
    const mates = batches.find((batch) => row.waitsFor !== null && batch[0]?.waitsFor === row.waitsFor);
    if (route && mates && mates.length < Math.min(route.batch, MAX_BATCH)) {
      mates.push(row);
      continue;
    }
    const place = [row];
    places.push(place);
    if (route && route.batch > 1) batchesOf.set(route, [...batches, place]);
  }

  for (const [route, batches] of batchesOf) {
    const size = Math.min(route.batch, MAX_BATCH);
    const leased = batches.flat();
    // Only these very types, since a wildcard would also match events that a more specific handler runs.
    const patterns = leased.map(({ source, type }) => ({ source, type, prefix: false }));
    const limit = batches.length * size - leased.length;
    const more = limit > 0 ? await leaseMore({ patterns, limit, maxBytes: MAX_BATCH_BYTES }) : [];
    for (const batch of batches) batch.push(...more.splice(0, size - batch.length));
  }
  return places;
}
