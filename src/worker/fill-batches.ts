import { MAX_BATCH } from '../attempt/batches.ts';
import type { Route } from '../attempt/job.ts';
import type { Routes } from '../attempt/routes.ts';
import { ignore } from '../common/errors.ts';
import type { LeasedEvent, TypePattern } from '../store/event-queue.ts';

type Lease = (patterns: readonly TypePattern[], limit: number) => Promise<LeasedEvent[]>;

/**
 * Adds due events to each item whose handler has `batch`, up to that number. They are of the types that the items have
 * already, since a wildcard would also match events that a more specific handler runs.
 */
export async function fillBatches(items: readonly LeasedEvent[][], routes: Routes, lease: Lease): Promise<void> {
  const itemsOf = new Map<Route, LeasedEvent[][]>();
  for (const item of items) {
    const { source, type } = item[0] as LeasedEvent;
    const route = routes.find(source, type);
    if (route && route.batch > 1) itemsOf.set(route, [...(itemsOf.get(route) ?? []), item]);
  }
  for (const [{ batch }, batches] of itemsOf) {
    const patterns = batches.flat().map(({ source, type }) => ({ source, type, prefix: false }));
    const room = Math.min(batch, MAX_BATCH) - 1;
    // What is leased already must still run, and a lasting problem is reported at the next look.
    const rows = (await lease(patterns, batches.length * room).catch(ignore)) ?? [];
    for (const item of batches) item.push(...rows.splice(0, room));
  }
}
