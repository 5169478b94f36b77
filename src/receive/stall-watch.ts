import { backgroundTimer } from '../common/deadline.ts';
import { errorFields, type Logger } from '../common/log.ts';
import { alertWorkerStalled } from '../store/admin/alerts.ts';
import { acquireNamedLease } from '../store/admin/marks.ts';
import { stalledForMs } from '../store/admin/stats.ts';
import type { Database } from '../store/db/database.ts';
import type { AlertWatch } from './alert-watch.ts';

const CHECK_AFTER_MS = 1000;

/** A check reads past paused and dead rows, so after a slow one the next waits 100 times as long as it took. */
const SLOW_CHECK = { ms: 100, factor: 100 };
const CHECK_NOW_EVERY_MS = 60_000;
const ALERT_EVERY_MS = 3_600_000;

/** A worker that never started cannot report itself, so a receiver looks at the backlog soon after each delivery. */
export class StallWatch {
  readonly #db: Database;
  readonly #log: Logger;
  /** Set if this consumer has `onAlert`. */
  readonly #alerts: AlertWatch | undefined;
  /** Set from a delivery until its check has ended, so that a busy receiver checks once a second at most. */
  #timer: NodeJS.Timeout | undefined;
  #checked: Promise<void> = Promise.resolve();
  #checkedNowAt = 0;
  #nextCheckAt = 0;

  constructor(db: Database, log: Logger, alerts: AlertWatch | undefined) {
    this.#db = db;
    this.#log = log;
    this.#alerts = alerts;
  }

  noteDelivery(): void {
    if (this.#timer) return;
    this.#alerts?.keepLooking();
    this.#timer = backgroundTimer(() => {
      this.#checked = this.#tryCheck().finally(() => this.#reset());
      return this.#checked;
    }, CHECK_AFTER_MS);
  }

  /** In place of `noteDelivery` where no timer would fire. A reply waits for it, so most calls do nothing. */
  async checkNow(): Promise<void> {
    if (Date.now() - this.#checkedNowAt < CHECK_NOW_EVERY_MS) return;
    this.#checkedNowAt = Date.now();
    this.#checked = this.#tryCheck();
    await this.#checked;
  }

  async stop(): Promise<void> {
    this.#reset();
    await Promise.all([this.#checked, this.#alerts?.stop()]);
  }

  #reset(): void {
    clearTimeout(this.#timer);
    this.#timer = undefined;
  }

  async #tryCheck(): Promise<void> {
    try {
      await this.#check();
      await this.#alerts?.look();
    } catch (error) {
      this.#log.debug(errorFields(error), 'The backlog could not be checked.');
    }
  }

  async #check(): Promise<void> {
    if (performance.now() < this.#nextCheckAt) return;
    const oldestDueMs = await this.#db.withSlot(async (slot) => {
      const start = performance.now();
      const ms = await slot.run(stalledForMs);
      const tookMs = performance.now() - start;
      if (tookMs > SLOW_CHECK.ms) this.#nextCheckAt = start + Math.min(SLOW_CHECK.factor * tookMs, CHECK_NOW_EVERY_MS);
      return ms;
    });
    if (oldestDueMs === 0) return;
    const raised = await this.#db.withSlot((slot) =>
      slot.transaction(async (transaction) => {
        if (!(await transaction.run(acquireNamedLease('worker_stalled', ALERT_EVERY_MS)))) return false;
        await transaction.commit(alertWorkerStalled(oldestDueMs));
        return true;
      }),
    );
    if (raised) this.#log.error({ oldestDueMs }, 'Due work is not being done. Is a worker running?');
  }
}
