import type { Route } from '../routing/route.ts';

/** A lease is sized to take about this long, which is all that it adds to the wait of other types and tenants. */
const LEASE_MS = 100;
const MAX_EVENTS = 32;

/** A handler counts as slow until some sixty of its events have shown otherwise. */
const FIRST_GUESS_MS = 1000;
const WEIGHT_OF_LATEST = 0.05;

/**
 * Decides how many events share a lease. A trip to the database for each lease costs about as much as a quick handler, so
 * such a handler's events are leased several at a time. They then run one after another, each in its own transaction.
 */
export class LeaseSizes {
  readonly #averageMs = new Map<Route, number>();

  sizeFor(route: Route, concurrency: number): number {
    // An event can overtake those of an earlier lease, which is not done where their order may be counted on.
    if (route.batch > 1 || route.lock || route.latest || concurrency === 1) return route.batch;
    return Math.max(1, Math.min(MAX_EVENTS, Math.floor(LEASE_MS / this.#averageOf(route))));
  }

  noteEvent(route: Route, tookMs: number): void {
    this.#averageMs.set(route, (1 - WEIGHT_OF_LATEST) * this.#averageOf(route) + WEIGHT_OF_LATEST * tookMs);
  }

  #averageOf(route: Route): number {
    return this.#averageMs.get(route) ?? FIRST_GUESS_MS;
  }
}
