import { setTimeout as sleep } from 'node:timers/promises';
import { within } from '../common/deadline.ts';
import { hasCode, ignore } from '../common/errors.ts';
import { errorFields } from '../common/log.ts';
import type { RunContext } from '../common/run-context.ts';
import { type StoredEventParts, StoredEvents } from '../schedule/stored-events.ts';
import type { Alert } from '../store/admin/alerts.ts';
import { databaseTime } from '../store/db/query.ts';
import { checkMigrated } from '../store/migrations/migrate.ts';
import { alertExpiryTask, alertTask } from './alerts.ts';
import { countingTask } from './counting.ts';
import { closeCounts } from './group-alerts.ts';
import { Heartbeat } from './heartbeat.ts';
import { type MessageTaskParts, messageTask } from './messages.ts';
import { waitOutPause } from './pauses.ts';
import { Poller, type Task } from './poller.ts';
import { unhandledTask } from './unhandled.ts';
import { unrunnableTask } from './unrunnable.ts';

/** A dead worker's work is taken over after its lease: `timeoutMs` and a margin, but never more than this. */
const MAX_LEASE_MS = 30_000;
const LEASE_MARGIN_MS = 5000;
const DEFAULT_CONCURRENCY = 4;

/** A drain keeps trying for this long to get locks that are in other hands. */
const LOCK_WAIT_MS = 2000;
const LOCK_POLL_MS = 100;

const STOP_REPORT_WAIT_MS = 1000;

export interface WorkerOptions {
  /**
   * How many events run at once, at most one fewer than the pool has connections.
   * Default: 4, and one more each for handlers of several types and for tenants.
   * Fewer on a small pool, so that deliveries keep about half.
   */
  readonly concurrency?: number;
}

export interface DrainOptions extends WorkerOptions {
  /** Start no more work after this long. Work that is running then is awaited, for up to `timeoutMs`. */
  readonly budgetMs?: number;
}

export interface WorkerParts extends Omit<StoredEventParts & MessageTaskParts, 'leaseMs' | 'onAlertStored'> {
  readonly pruning: Task<true>;
  readonly onAlert: ((alert: Alert) => unknown) | undefined;
}

type PollerName =
  'events' | 'heartbeat' | 'messages' | 'alerts' | 'alertExpiry' | 'unhandled' | 'unrunnable' | 'pruning' | 'counting';

/** The background work of one consumer. It finds all of it by the state of rows, so any number can run at once. */
export class Worker {
  readonly #parts: WorkerParts;
  readonly #pollers: Readonly<Record<PollerName, Poller<unknown>>>;
  /** What ends each `start`, `drain` and `deliverAlerts` that is under way. */
  readonly #ends = new Set<AbortController>();
  readonly #events: StoredEvents;
  readonly #messages: ReturnType<typeof messageTask>;
  readonly #heartbeat: Heartbeat;
  #started: Promise<void> | undefined;
  #isChecked = false;
  /** How many calls of `stop` are under way. */
  #stops = 0;
  /** Callers of `deliverAlerts` share one loop, or a flood of failed deliveries would poll once for each. */
  #alertLoop: Promise<void> | undefined;
  #hasNewAlerts = false;

  constructor(parts: WorkerParts) {
    const { db, log, routes, timeoutMs, pruning, onAlert } = parts;
    const leaseMs = Math.min(timeoutMs + LEASE_MARGIN_MS, MAX_LEASE_MS);
    const onAlertStored = () => this.#pollers.alerts.wake();
    const taskParts = { ...parts, leaseMs, onAlertStored, wake: (work: PollerName) => this.#pollers[work].wake() };
    const poller = (task: Task<unknown>) => new Poller(task, log);
    const abilities = () => ({ handlers: routes.handlers(), kinds: [...parts.senders.keys()] });
    this.#parts = parts;
    this.#events = new StoredEvents(taskParts);
    this.#messages = messageTask(taskParts);
    this.#heartbeat = new Heartbeat(db, abilities);
    this.#pollers = {
      events: poller(this.#events),
      heartbeat: poller(this.#heartbeat),
      messages: poller(this.#messages),
      alerts: poller(alertTask(db, log, onAlert)),
      alertExpiry: poller(alertExpiryTask(db, onAlert)),
      unhandled: poller(unhandledTask(db, routes, onAlertStored)),
      unrunnable: poller(unrunnableTask(db, abilities, onAlertStored)),
      pruning: poller(pruning),
      counting: poller(countingTask(db)),
    };
  }

  /** Started, and past its check of the schema. */
  get isRunning(): boolean {
    return this.#started !== undefined && this.#isChecked;
  }

  start(options: WorkerOptions): Promise<void> {
    this.#started ??= this.#serve(options);
    return this.#started;
  }

  /** Also waits for `otherWork`. The alerts of deliveries and backfills that end meanwhile stay stored. */
  async stop(otherWork: Promise<unknown>): Promise<void> {
    this.#stops++;
    try {
      await Promise.all([this.#stopPollers(), otherWork]);
    } finally {
      this.#stops--;
    }
  }

  /** Resolves to whether it has left nothing that is due. `ready` is a write that could hide due rows by locking them. */
  async drain({ budgetMs, ...options }: DrainOptions, ready: Promise<void>): Promise<boolean> {
    const { db, senders } = this.#parts;
    const local = performance.now();
    const failuresBefore = this.#failures();
    const end = this.#newEnd();
    const budget = budgetMs === undefined ? undefined : setTimeout(() => end.abort(), budgetMs);
    try {
      await ready;
      await checkMigrated(db);
      const drainStart = { database: await db.run(databaseTime), local };
      let context: RunContext = { ...this.#context(end, options), drainStart };
      for (let giveUpAt: number | undefined; ; await sleep(LOCK_POLL_MS)) {
        const isLastRound = giveUpAt !== undefined && performance.now() >= giveUpAt;
        const isDone = !(await this.#events.isRefusedDuring(() => this.#drainPollers(context)));
        if (end.signal.aborted) return false;
        giveUpAt ??= performance.now() + LOCK_WAIT_MS;
        if (!isDone && !isLastRound) continue;
        if (budgetMs !== undefined) {
          const resumedAt = await waitOutPause(db, [...senders.keys()], context, local + budgetMs);
          if (end.signal.aborted) return false;
          if (resumedAt) {
            context = { ...context, resumedAt };
            continue;
          }
        }
        if (await closeCounts(db)) await this.#pollers.alerts.drain(context);
        return isDone && !end.signal.aborted && this.#failures() === failuresBefore;
      }
    } finally {
      clearTimeout(budget);
      this.#ends.delete(end);
    }
  }

  /** For work that this process has committed. After a retry, a row may have been due for long. */
  wake(work: 'events' | 'messages', why: 'added' | 'retried' = 'added'): void {
    (work === 'events' ? this.#events : this.#messages).expectRows(why === 'added');
    this.#pollers[work].wake();
  }

  /** Works whether or not the worker is started, and never rejects: an alert stays stored until it is delivered. */
  async deliverAlerts(): Promise<void> {
    // A receiver with no `onAlert` leaves the alert to a worker, which may have one.
    if (!this.#parts.onAlert || this.#stops > 0) return;
    this.#hasNewAlerts = true;
    this.#pollers.alerts.wake();
    this.#alertLoop ??= this.#loopOverAlerts();
    await this.#alertLoop;
  }

  /** The same for a process that may be about to exit, and so cannot wait for a count to come due. */
  async deliverAlertsAndCounts(): Promise<void> {
    const { db, onAlert } = this.#parts;
    await this.deliverAlerts();
    if (onAlert && (await closeCounts(db).catch(ignore))) await this.deliverAlerts();
  }

  async #loopOverAlerts(): Promise<void> {
    const end = this.#newEnd();
    try {
      while (this.#hasNewAlerts && !end.signal.aborted) {
        this.#hasNewAlerts = false;
        await this.#pollers.alerts.drain(this.#context(end, {}));
      }
    } catch (error) {
      this.#parts.log.error(errorFields(error), 'Alerts could not be read. They will be delivered later.');
    }
    this.#ends.delete(end);
    this.#alertLoop = undefined;
  }

  async #stopPollers(): Promise<void> {
    const started = this.#started;
    this.#started = undefined;
    for (const end of this.#ends) end.abort();
    this.#ends.clear();
    await Promise.allSettled([started, this.#pollers.heartbeat.settled()]);
    // Before the wait for running work, since receivers must not leave events to a worker that takes no more.
    const reported = started && !this.#started ? this.#heartbeat.reportStopped() : undefined;
    await this.#alertLoop;
    for (const poller of Object.values(this.#pollers)) await poller.settled();
    if (reported) await within(STOP_REPORT_WAIT_MS, reported);
  }

  async #serve(options: WorkerOptions): Promise<void> {
    const { db } = this.#parts;
    const end = this.#newEnd();
    const context = this.#context(end, options);
    this.#isChecked = false;
    const checkOnce = async () => {
      if (!this.#isChecked) await checkMigrated(db);
      this.#isChecked = true;
    };
    try {
      await checkOnce();
      // So that receivers count on this worker as soon as `start` has resolved. The poller reports a failure.
      await this.#heartbeat.run(true, context).catch(ignore);
    } catch (error) {
      // An outage passes by itself, and the pollers report it. Anything else needs a person.
      if (!hasCode(error, 'database_unavailable')) {
        if (this.#ends.delete(end)) this.#started = undefined;
        throw error;
      }
    }
    for (const poller of Object.values(this.#pollers)) void poller.serve(context, checkOnce);
  }

  /** Runs all pollers at once. Events create messages and alerts, so repeat until a round finds no work. */
  async #drainPollers(context: RunContext): Promise<void> {
    const pollers = Object.values(this.#pollers);
    const isBusy = () => pollers.some((poller) => poller.isBusyFor(context));
    for (let hadWork = true; hadWork; ) {
      const rounds = pollers.map((poller) => poller.drain(context, isBusy));
      await Promise.allSettled(rounds);
      hadWork = (await Promise.all(rounds)).includes(true);
    }
  }

  /** Upkeep does not count, or a broken archive would keep every drain from being done. */
  #failures(): number {
    return this.#pollers.events.failures + this.#pollers.messages.failures;
  }

  #newEnd(): AbortController {
    const end = new AbortController();
    this.#ends.add(end);
    return end;
  }

  #context(end: AbortController, { concurrency }: WorkerOptions): RunContext {
    const { db, log, routes, cutOvers } = this.#parts;
    if (concurrency !== undefined && concurrency > db.handlerSlots) {
      log.warn(
        { concurrency, used: db.handlerSlots },
        "The pool is too small for the worker's concurrency. Raise its max.",
      );
    }
    const half = Math.max(1, Math.min(DEFAULT_CONCURRENCY, Math.floor(db.handlerSlots / 2)));
    // What is kept for types and tenants that have nothing running comes on top, so that a busy one loses nothing by it.
    const byDefault = half > 1 ? half + Number(routes.typeCount() > 1) + Number(cutOvers.hasTenants) : half;
    return { signal: end.signal, concurrency: Math.min(concurrency ?? byDefault, db.handlerSlots) };
  }
}
