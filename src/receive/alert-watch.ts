import { backgroundTimer } from '../common/deadline.ts';
import { errorFields, type Logger } from '../common/log.ts';
import { PendingSet } from '../common/pending-set.ts';
import { peekAtAlerts } from '../store/admin/alerts.ts';
import type { Database } from '../store/db/database.ts';
import { hostMayFreeze } from './frozen-hosts.ts';

/**
 * Each look restarts the idle timer of a pooled connection, which keeps the process alive. So the first pause is longer
 * than the 10 s that a `pg` pool allows by default, and a script that never ends its pool exits before any look.
 */
const FIRST_PAUSE_MS = 15_000;
const IDLE_MARGIN_MS = 5000;

/** The pause doubles. With no worker and no stored alert it grows further, so that a database can scale to zero. */
const MAX_PAUSE_MS = 60_000;
const MAX_QUIET_PAUSE_MS = 3_600_000;

/** Has a receiver with `onAlert` deliver the alerts that other processes store, and counts that come due later. */
export class AlertWatch {
  readonly #db: Database;
  readonly #log: Logger;
  readonly #deliverAlerts: () => Promise<void>;
  readonly #looks = new PendingSet();
  /** Stays set during its look. A look whose timer has been replaced or stopped sets no other. */
  #timer: NodeJS.Timeout | undefined;
  #wasStopped = false;

  constructor(db: Database, log: Logger, deliverAlerts: () => Promise<void>) {
    this.#db = db;
    this.#log = log;
    this.#deliverAlerts = deliverAlerts;
  }

  /** Resolves to whether more alerts are likely. Never rejects. */
  async look(): Promise<boolean> {
    try {
      const { areDue, areLikely } = await this.#db.run(peekAtAlerts);
      if (areDue) await this.#deliverAlerts();
      return areLikely;
    } catch (error) {
      this.#log.debug(errorFields(error), 'The stored alerts could not be checked.');
      return false;
    }
  }

  /**
   * Starts the looks before any delivery. The process may be a script, so every pause outlasts the idle timeout of any
   * `pg` pool among `pools`.
   */
  noteUse(pools: readonly unknown[]): void {
    if (this.#timer || this.#wasStopped || hostMayFreeze()) return;
    const idleMs = Math.max(0, ...pools.map((pool) => Number(Object(pool).options?.idleTimeoutMillis) || 0));
    const minMs = Math.min(Math.max(FIRST_PAUSE_MS, idleMs + IDLE_MARGIN_MS), MAX_QUIET_PAUSE_MS);
    this.keepLooking(minMs, minMs);
  }

  /** Looks after `pauseMs`, and then ever less often until `stop`. */
  keepLooking(pauseMs: number = FIRST_PAUSE_MS, minMs = 0): void {
    clearTimeout(this.#timer);
    const timer = backgroundTimer(async () => {
      const maxMs = (await this.#looks.add(this.look())) ? MAX_PAUSE_MS : MAX_QUIET_PAUSE_MS;
      if (this.#timer === timer) this.keepLooking(Math.max(minMs, Math.min(2 * pauseMs, maxMs)), minMs);
    }, pauseMs);
    this.#timer = timer;
  }

  stop(): Promise<void> {
    clearTimeout(this.#timer);
    this.#timer = undefined;
    this.#wasStopped = true;
    return this.#looks.settled();
  }
}
