import { hasCode } from '../common/errors.ts';
import { errorFields } from '../common/log.ts';
import type { Alert } from '../store/alerts.ts';
import { checkMigrated } from '../store/migrate.ts';
import { databaseTime } from '../store/query.ts';
import { alertChore } from './alerts.ts';
import { type EventChoreParts, eventChore } from './events.ts';
import { Lane } from './lane.ts';
import { type MessageChoreParts, messageChore } from './messages.ts';

/** A dead worker's work is taken over after its lease: `timeoutMs` and a margin, but never more than this. */
const MAX_LEASE_MS = 30_000;
const LEASE_MARGIN_MS = 5000;

export interface WorkerParts extends Omit<EventChoreParts & MessageChoreParts, 'leaseMs' | 'onFailed'> {
  readonly onAlert: ((alert: Alert) => unknown) | undefined;
}

/** The background work of one consumer. It finds all of it by the state of rows, so any number can run at once. */
export class Worker {
  readonly #parts: WorkerParts;
  readonly #messages: Lane<unknown>;
  readonly #alerts: Lane<unknown>;
  /** In the order in which one makes work for the next. */
  readonly #lanes: readonly Lane<unknown>[];
  #service: { readonly stop: AbortController; readonly started: Promise<void> } | undefined;

  constructor(parts: WorkerParts) {
    const { db, log, timeoutMs, onAlert } = parts;
    const leaseMs = Math.min(timeoutMs + LEASE_MARGIN_MS, MAX_LEASE_MS);
    const choreParts = { ...parts, leaseMs, onFailed: () => this.#alerts.wake() };
    this.#parts = parts;
    this.#messages = new Lane<unknown>(messageChore(choreParts), log);
    this.#alerts = new Lane<unknown>(alertChore(db, log, onAlert), log);
    this.#lanes = [new Lane<unknown>(eventChore(choreParts), log), this.#messages, this.#alerts];
  }

  start(): Promise<void> {
    if (!this.#service) {
      const stop = new AbortController();
      this.#service = { stop, started: this.#serve(stop) };
    }
    return this.#service.started;
  }

  async stop(): Promise<void> {
    const service = this.#service;
    this.#service = undefined;
    service?.stop.abort();
    await Promise.allSettled([service?.started]);
    for (const lane of this.#lanes) await lane.settled();
  }

  async drain(): Promise<void> {
    const { db } = this.#parts;
    await checkMigrated(db);
    const drainStart = await db.run(databaseTime);
    for (const lane of this.#lanes) await lane.drain(drainStart);
  }

  wakeMessages(): void {
    this.#messages.wake();
  }

  /** Works whether or not the worker is started, and never rejects: an alert stays stored until it is delivered. */
  async deliverAlerts(): Promise<void> {
    const { log, onAlert } = this.#parts;
    // A receiver with no `onAlert` leaves the alert to a worker, which may have one.
    if (!onAlert) return;
    await this.#alerts.drain().catch((error: unknown) => {
      log.error(errorFields(error), 'Alerts could not be read. The worker will deliver them.');
    });
  }

  async #serve(stop: AbortController): Promise<void> {
    const { db } = this.#parts;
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
        if (this.#service?.stop === stop) this.#service = undefined;
        throw error;
      }
    }
    for (const lane of this.#lanes) void lane.serve(stop.signal, checkOnce);
  }
}
