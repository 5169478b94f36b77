/** A group whose attempt has failed gives way for as long as that attempt took, and for at least this long. */
const MIN_GIVE_WAY_MS = 1000;

/** A search for other groups reads past the whole backlog, so one that finds none waits 20 times as long as it took. */
const SEARCH_PAUSE = { factor: 20, minMs: 100, maxMs: 2000 };

export interface Usage {
  readonly capacity: number;
  /** How many groups the worker can handle: `Infinity` if it has a wildcard. */
  readonly groups: number;
  /** The group of each item that is using the capacity now. */
  readonly running: () => readonly string[];
}

export interface Share {
  readonly limit: number;
  readonly exceptGroups: readonly string[];
  /** The part of the capacity that the leased items may use. */
  readonly capacity: number;
}

/**
 * Decides what the worker leases next, so that one group (a type of event, or a kind of message) cannot starve the
 * others. Work is taken oldest first, but up to a quarter of the capacity is kept for groups that have nothing running.
 */
export class FairShare {
  readonly #givesWayUntil = new Map<string, number>();
  #nextSearchAt = 0;

  noteFailure(group: string, tookMs: number): void {
    this.#givesWayUntil.set(group, performance.now() + Math.max(tookMs, MIN_GIVE_WAY_MS));
  }

  /** Yields what `lease` finds. The caller starts each item before it asks for the next. */
  async *take<Item>(usage: Usage, lease: (share: Share) => Promise<Item[]>): AsyncIterable<Item> {
    for (const [group, until] of this.#givesWayUntil) if (until <= performance.now()) this.#givesWayUntil.delete(group);
    if (this.#givesWayUntil.size > 0) yield* await this.#leaseOther(usage, lease);

    const running = usage.running();
    const idleGroups = usage.groups - Math.max(1, new Set(running).size);
    const capacity = Math.max(1, usage.capacity - Math.max(0, Math.min(idleGroups, Math.ceil(usage.capacity / 4))));
    const limit = capacity - running.length;
    const oldest = limit > 0 ? await lease({ limit, exceptGroups: [], capacity }) : [];
    yield* oldest;
    if (oldest.length >= limit) yield* await this.#leaseOther(usage, lease);
  }

  /** One item of a group that has nothing running, and has not just failed. */
  async #leaseOther<Item>(usage: Usage, lease: (share: Share) => Promise<Item[]>): Promise<Item[]> {
    const running = usage.running();
    const exceptGroups = [...new Set([...running, ...this.#givesWayUntil.keys()])];
    const start = performance.now();
    if (running.length >= usage.capacity || exceptGroups.length >= usage.groups || start < this.#nextSearchAt)
      return [];
    const items = await lease({ limit: 1, exceptGroups, capacity: usage.capacity });
    const { factor, minMs, maxMs } = SEARCH_PAUSE;
    if (items.length === 0) this.#nextSearchAt = start + Math.min(minMs + factor * (performance.now() - start), maxMs);
    return items;
  }
}
