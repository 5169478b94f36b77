/** So that the statement which finishes a batch stays well within its deadline. */
export const MAX_BATCH_BYTES: number = 4 * 1024 * 1024;

export interface Entry {
  /** The entries of one batch have the same. */
  readonly tenant: string;
  /** No two transactions hold one of these at once. The entries of one batch share them. */
  readonly locks: readonly string[];
  /** Only entries with the same `batchKey` share a transaction, and never two that have a `uniqueKeys` item in common. */
  readonly batchKey: unknown;
  readonly uniqueKeys: readonly string[];
  readonly bytes: number;
  /** Set for the worker's entries, which run in this many transactions at most, and in one for each `batchKey`. */
  readonly workerCapacity?: number | undefined;
  maxBatch: number;
  /** Lets the entry start although a lock is held. Such a run is a probe: it takes no lock, and runs no handler. */
  wantsProbe?: boolean | undefined;
  /** Set for a probe: the lock that is held. */
  probeFor?: string | undefined;
  isRunning?: boolean;
}

/** Decides which entries can start, and in which batches. It has no clock and does no I/O. */
export class Queue<E extends Entry> {
  /**
   * Each in order of arrival, running entries included. The worker's go first, since their leases are running out.
   * Not Sets, whose discarded tables keep deleted entries, payloads and all, from the young-generation collector.
   */
  readonly #entries: readonly [E[], E[]] = [[], []];
  readonly #heldLocks = new Set<string>();
  readonly #isPaused: (entry: E) => boolean;
  readonly #workerBatchKeys = new Set<unknown>();
  /** The tenant of each running transaction. */
  readonly #runningTenants: string[] = [];
  readonly #maxForOneTenant: (() => number | undefined) | undefined;

  /** `isPaused` gives any further reason for which an entry must not start now. */
  constructor(isPaused: (entry: E) => boolean, maxForOneTenant?: () => number | undefined) {
    this.#isPaused = isPaused;
    this.#maxForOneTenant = maxForOneTenant;
  }

  add(entry: E): void {
    this.#entries[isWorkers(entry) ? 0 : 1].push(entry);
  }

  delete(entry: E): void {
    const entries = this.#entries[isWorkers(entry) ? 0 : 1];
    const index = entries.indexOf(entry);
    if (index >= 0) entries.splice(index, 1);
  }

  /** A lock of the entry's that a running transaction holds. */
  heldLock(entry: E): string | undefined {
    return entry.locks.find((lock) => this.#heldLocks.has(lock));
  }

  /** Whether the entry lacks nothing but a connection. */
  isReady(entry: E): boolean {
    const { isRunning, workerCapacity: capacity, batchKey } = entry;
    const running = this.#workerBatchKeys;
    if (isRunning || (capacity !== undefined && (running.size >= capacity || running.has(batchKey)))) return false;
    return (entry.wantsProbe || this.heldLock(entry) === undefined) && !this.#isPaused(entry);
  }

  /** The first entry that is ready. If there are tenants, it is from one of those that have the least running. */
  first(): E | undefined {
    let [best, least]: [E | undefined, number | undefined] = [undefined, this.#maxForOneTenant?.()];
    let lastTenant: string | undefined;
    let running = 0;
    for (const entries of this.#entries) {
      for (const entry of entries) {
        if (least !== undefined && entry.tenant !== lastTenant) {
          lastTenant = entry.tenant;
          running = this.#runningTenants.filter((tenant) => tenant === lastTenant).length;
        }
        if (running >= (least ?? 1) || !this.isReady(entry)) continue;
        if (running === 0) return entry;
        [best, least] = [entry, running];
      }
    }
    return best;
  }

  /**
   * Starts the first entry that is ready, with as many others as may share its transaction. Nothing is delayed to fill a
   * batch. Call `end` when the transaction is over: entries that were not deleted then wait again, in their old order.
   */
  start(): { batch: E[]; end: () => void } | undefined {
    const first = this.first();
    if (!first) return undefined;
    const batch = first.maxBatch === 1 ? [first] : this.#batchWith(first);
    for (const entry of batch) entry.probeFor = this.heldLock(entry);
    const locks = first.probeFor === undefined ? batch.flatMap((entry) => entry.locks) : [];
    const mark = (isRunning: boolean) => {
      for (const entry of batch) entry.isRunning = isRunning;
      for (const lock of locks) this.#heldLocks[isRunning ? 'add' : 'delete'](lock);
      if (isWorkers(first)) this.#workerBatchKeys[isRunning ? 'add' : 'delete'](first.batchKey);
      if (isRunning) this.#runningTenants.push(first.tenant);
      else this.#runningTenants.splice(this.#runningTenants.indexOf(first.tenant), 1);
    };
    mark(true);
    return { batch, end: () => mark(false) };
  }

  #batchWith(first: E): E[] {
    const batch: E[] = [];
    const keys = new Set<string>();
    const isFree = !this.heldLock(first);
    let limit = first.maxBatch;
    let bytes = 0;
    for (const entry of this.#entries[isWorkers(first) ? 0 : 1]) {
      const isAlike =
        entry.batchKey === first.batchKey && entry.tenant === first.tenant && !this.heldLock(entry) === isFree;
      if (!isAlike || entry.maxBatch <= batch.length || !this.isReady(entry)) continue;
      if (entry.uniqueKeys.some((key) => keys.has(key))) continue;
      for (const key of entry.uniqueKeys) keys.add(key);
      limit = Math.min(limit, entry.maxBatch);
      bytes += entry.bytes;
      if (batch.push(entry) === limit || bytes > MAX_BATCH_BYTES) break;
    }
    return batch;
  }
}

const isWorkers = (entry: Entry) => entry.workerCapacity !== undefined;
