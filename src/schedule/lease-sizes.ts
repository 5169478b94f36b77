import type { Route } from '../routing/route.ts';

/** A lease is sized to take about this long, since other types and tenants wait for it. */
const LEASE_MS = 100;
const MAX_EVENTS = 32;

/** A tenant waits for one lease of each tenant ahead of it, so leases shrink to keep all those turns within about this long. */
const ALL_TURNS_MS = 1000;

/** A body of this size counts as a whole lease, or one quick handler could hold all the bytes that a worker may lease. */
const LEASE_BYTES = 256 * 1024;

/** A handler counts as slow until some sixty of its events have shown otherwise. */
const FIRST_GUESS_MS = 1000;
const WEIGHT_OF_LATEST = 0.05;

/**
 * Decides how many events share a lease. A trip to the database for each lease costs about as much as a quick handler, so
 * such a handler's events are leased several at a time. They then run one after another, each in its own transaction.
 */
export class LeaseSizes {
  readonly #averageMs = new Map<Route, number>();

  /** `tenants` is how many have events that are due. */
  sizeFor(route: Route, concurrency: number, tenants: number): number {
    // An event can overtake those of an earlier lease, which is not done where their order may be counted on.
    if (route.batch > 1 || route.lock || route.latest || concurrency === 1) return route.batch;
    const leaseMs = Math.min(LEASE_MS, (ALL_TURNS_MS * concurrency) / tenants);
    return Math.max(1, Math.min(MAX_EVENTS, Math.floor(leaseMs / this.#averageOf(route))));
  }

  noteEvent(route: Route, tookMs: number, bytes: number): void {
    const costMs = Math.max(tookMs, (LEASE_MS * bytes) / LEASE_BYTES);
    this.#averageMs.set(route, (1 - WEIGHT_OF_LATEST) * this.#averageOf(route) + WEIGHT_OF_LATEST * costMs);
  }

  #averageOf(route: Route): number {
    return this.#averageMs.get(route) ?? FIRST_GUESS_MS;
  }
}
