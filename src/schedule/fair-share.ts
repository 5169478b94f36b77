import { backgroundTimer } from '../common/deadline.ts';

/** A group whose attempt has failed gives way for as long as that attempt took, and for at least this long. */
const MIN_GIVE_WAY_MS = 1000;

/** A search for other groups reads past the whole backlog, so one that finds none waits 50 times as long as it took. */
const SEARCH_PAUSE = { factor: 50, minMs: 100, maxMs: 1000 };

export interface Usage<Item> {
  readonly capacity: number;
  /** How many groups the worker can handle: `Infinity` if it has a wildcard. */
  readonly groups: number;
  /** The group of each item that is using the capacity now. */
  readonly running: () => readonly string[];
  /** Leases the oldest items that are due. */
  readonly lease: (limit: number, exceptGroups: readonly string[]) => Promise<Item[]>;
  /** Asks for another call of `take`. */
  readonly wake: () => void;
}

/**
 * Decides what the worker leases next, so that one group (a type of event, or a kind of message) cannot starve the
 * others. Work is taken oldest first, but about a quarter of the capacity is kept for groups that have nothing running.
 */
export class FairShare {
  readonly #givesWayUntil = new Map<string, number>();
  #nextSearchAt = 0;
  #wakeTimer: NodeJS.Timeout | undefined;

  noteFailure(group: string, tookMs: number): void {
    this.#givesWayUntil.set(group, performance.now() + Math.max(tookMs, MIN_GIVE_WAY_MS));
  }

  /** The caller starts each item before it asks for the next. */
  async *take<Item>(usage: Usage<Item>): AsyncIterable<Item> {
    for (const [group, until] of this.#givesWayUntil) if (until <= performance.now()) this.#givesWayUntil.delete(group);
    const failed = [...this.#givesWayUntil.keys()];
    if (failed.length > 0 && sharedRoom(usage) > 0) yield* await this.#search(usage, failed);
    const limit = sharedRoom(usage);
    const oldest = limit > 0 ? await usage.lease(limit, []) : [];
    yield* oldest;
    if (oldest.length >= limit) yield* await this.#search(usage, []);
  }

  /** Leases one item of a group that has nothing running, and is not in `except`. */
  async #search<Item>({ capacity, groups, running, lease, wake }: Usage<Item>, except: string[]): Promise<Item[]> {
    const exceptGroups = [...new Set([...running(), ...except])];
    if (running().length >= capacity || exceptGroups.length >= groups) return [];
    const start = performance.now();
    clearTimeout(this.#wakeTimer);
    if (start < this.#nextSearchAt) {
      this.#wakeTimer = backgroundTimer(wake, this.#nextSearchAt - start + 1);
      return [];
    }
    const items = await lease(1, exceptGroups);
    const { factor, minMs, maxMs } = SEARCH_PAUSE;
    if (items.length === 0) this.#nextSearchAt = start + Math.min(minMs + factor * (performance.now() - start), maxMs);
    return items;
  }
}

/** The free capacity, less what is kept for groups that have nothing running. */
function sharedRoom({ capacity, groups, running }: Usage<unknown>): number {
  const idleGroups = groups - Math.max(1, new Set(running()).size);
  return capacity - running().length - Math.max(0, Math.min(idleGroups, Math.round(capacity / 4), capacity - 1));
}
