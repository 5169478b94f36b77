import { setTimeout as sleep } from 'node:timers/promises';
import { hasCode } from '../common/errors.ts';
import { errorFields } from '../common/log.ts';
import type { Alert } from '../store/admin/alerts.ts';
import { checkMigrated } from '../store/migrations/migrate.ts';
import { databaseTime } from '../store/db/query.ts';
import { alertChore } from './alerts.ts';
import { BusyLocks } from './busy-locks.ts';
import { countingChore } from './counting.ts';
import { type EventChoreParts, eventChore } from '../schedule/stored-events.ts';
import { type Chore, Lane, type Shift } from './poller.ts';
import { type MessageChoreParts, messageChore } from './messages.ts';
import { unhandledChore } from './unhandled.ts';

/** A dead worker's work is taken over after its lease: `timeoutMs` and a margin, but never more than this. */
const MAX_LEASE_MS = 30_000;
const LEASE_MARGIN_MS = 5000;
const DEFAULT_CONCURRENCY = 4;

/** A drain waits about 2 s for locks that are in other hands. */
const LOCK_WAITS = 20;
const LOCK_WAIT_MS = 100;

export interface WorkerOptions {
  /**
   * How many events run at once, at most one fewer than the pool has connections.
   * Default: 4, or fewer so that half of those stay free for deliveries.
   */
  readonly concurrency?: number;
}

export interface DrainOptions extends WorkerOptions {
  /** Start no more work after this long. Work that is running then is awaited, for up to `timeoutMs`. */
  readonly budgetMs?: number;
}

export interface WorkerParts
  extends Omit<EventChoreParts & MessageChoreParts, 'busyLocks' | 'leaseMs' | 'onAlertStored'> {
  readonly pruning: Chore<true>;
  readonly onAlert: ((alert: Alert) => unknown) | undefined;
}

type LaneName = 'events' | 'messages' | 'alerts' | 'unhandled' | 'pruning' | 'counting';

/** The background work of one consumer. It finds all of it by the state of rows, so any number can run at once. */
export class Worker {
  readonly #parts: WorkerParts;
  readonly #lanes: Readonly<Record<LaneName, Lane<unknown>>>;
  /** What ends each shift that is under way. */
  readonly #ends = new Set<AbortController>();
  readonly #busyLocks = new BusyLocks();
  #started: Promise<void> | undefined;

  constructor(parts: WorkerParts) {
    const { db, log, routes, timeoutMs, pruning, onAlert } = parts;
    const leaseMs = Math.min(timeoutMs + LEASE_MARGIN_MS, MAX_LEASE_MS);
    const onAlertStored = () => this.wake('alerts');
    const choreParts = { ...parts, busyLocks: this.#busyLocks, leaseMs, onAlertStored };
    const lane = (chore: Chore<unknown>) => new Lane(chore, log);
    this.#parts = parts;
    this.#lanes = {
      events: lane(eventChore(choreParts)),
      messages: lane(messageChore(choreParts)),
      alerts: lane(alertChore(db, log, onAlert)),
      unhandled: lane(unhandledChore(db, routes, onAlertStored)),
      pruning: lane(pruning),
      counting: lane(countingChore(db)),
    };
  }

  start(options: WorkerOptions): Promise<void> {
    this.#started ??= this.#serve(options);
    return this.#started;
  }

  async stop(): Promise<void> {
    const started = this.#started;
    this.#started = undefined;
    for (const end of this.#ends) end.abort();
    this.#ends.clear();
    await Promise.allSettled([started]);
    await this.settled();
  }

  async settled(): Promise<void> {
    for (const lane of Object.values(this.#lanes)) await lane.settled();
  }

  /** Resolves to whether it has left nothing that is due. `ready` is a write that could hide due rows by locking them. */
  async drain({ budgetMs, ...options }: DrainOptions, ready: Promise<void>): Promise<boolean> {
    const { db } = this.#parts;
    const local = performance.now();
    const end = this.#newEnd();
    const budget = budgetMs === undefined ? undefined : setTimeout(() => end.abort(), budgetMs);
    try {
      await ready;
      await checkMigrated(db);
      const shift = { ...this.#shift(end, options), drainStart: { database: await db.run(databaseTime), local } };
      for (let waits = 0; ; waits++) {
        const { refusals } = this.#busyLocks;
        this.#busyLocks.forgetRefusals();
        await this.#drainLanes(shift);
        const isBlocked = this.#busyLocks.refusals > refusals;
        if (end.signal.aborted || !isBlocked || waits === LOCK_WAITS) return !end.signal.aborted && !isBlocked;
        await sleep(LOCK_WAIT_MS);
      }
    } finally {
      clearTimeout(budget);
      this.#ends.delete(end);
    }
  }

  wake(lane: LaneName): void {
    this.#lanes[lane].wake();
  }

  /** Works whether or not the worker is started, and never rejects: an alert stays stored until it is delivered. */
  async deliverAlerts(): Promise<void> {
    const { log, onAlert } = this.#parts;
    // A receiver with no `onAlert` leaves the alert to a worker, which may have one.
    if (!onAlert) return;
    await this.#lanes.alerts.drain(this.#shift(new AbortController(), {})).catch((error: unknown) => {
      log.error(errorFields(error), 'Alerts could not be read. The worker will deliver them.');
    });
  }

  async #serve(options: WorkerOptions): Promise<void> {
    const { db } = this.#parts;
    const end = this.#newEnd();
    const shift = this.#shift(end, options);
    let checked = false;
    const checkOnce = async () => {
      if (!checked) await checkMigrated(db);
      checked = true;
    };
    try {
      await checkOnce();
    } catch (error) {
      // An outage passes by itself, and the lanes report it. Anything else needs a person.
      if (!hasCode(error, 'database_unavailable')) {
        if (this.#ends.delete(end)) this.#started = undefined;
        throw error;
      }
    }
    for (const lane of Object.values(this.#lanes)) void lane.serve(shift, checkOnce);
  }

  /** Side by side, to share a budget. One makes work for another, so only a round in which none had any is the last. */
  async #drainLanes(shift: Shift): Promise<void> {
    for (let hadWork = true; hadWork; ) {
      const rounds = Object.values(this.#lanes).map((lane) => lane.drain(shift));
      await Promise.allSettled(rounds);
      hadWork = (await Promise.all(rounds)).includes(true);
    }
  }

  #newEnd(): AbortController {
    const end = new AbortController();
    this.#ends.add(end);
    return end;
  }

  #shift(end: AbortController, { concurrency }: WorkerOptions): Shift {
    const { db, log } = this.#parts;
    if (concurrency !== undefined && concurrency > db.handlerSlots) {
      log.warn(
        { concurrency, used: db.handlerSlots },
        "The pool is too small for the worker's concurrency. Raise its max.",
      );
    }
    const byDefault = Math.max(1, Math.min(DEFAULT_CONCURRENCY, Math.floor(db.handlerSlots / 2)));
    return { end: end.signal, concurrency: Math.min(concurrency ?? byDefault, db.handlerSlots) };
  }
}
