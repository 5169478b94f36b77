import { backgroundTimer } from '../common/deadline.ts';
import { errorFields, type Logger } from '../common/log.ts';
import { PendingSet } from '../common/pending-set.ts';
import { peekAtAlerts } from '../store/admin/alerts.ts';
import type { Database } from '../store/db/database.ts';

/**
 * The pause between an idle receiver's looks doubles. A steady short one would keep a pooled connection open, and with
 * it the process. With no worker and no stored alert the pause grows further, so that a database can scale to zero.
 */
const FIRST_PAUSE_MS = 2000;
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

  /** Looks after `pauseMs`, and then ever less often until `stop`. */
  keepLooking(pauseMs: number = FIRST_PAUSE_MS): void {
    clearTimeout(this.#timer);
    const timer = backgroundTimer(async () => {
      const maxMs = (await this.#looks.add(this.look())) ? MAX_PAUSE_MS : MAX_QUIET_PAUSE_MS;
      if (this.#timer === timer) this.keepLooking(Math.min(2 * pauseMs, maxMs));
    }, pauseMs);
    this.#timer = timer;
  }

  stop(): Promise<void> {
    clearTimeout(this.#timer);
    this.#timer = undefined;
    return this.#looks.settled();
  }
}
