import { setTimeout as sleep } from 'node:timers/promises';
import { within } from '../common/deadline.ts';
import type { StoredState } from '../store/events.ts';
import type { Job, Outcome, Runtime } from './job.ts';
import { runAttempt, whileRunning } from './run-attempt.ts';

/** How long a copy waits for the attempt that is running. */
const PATIENCE_MS = 1000;
const FIRST_PAUSE_MS = 20;
const MAX_PAUSE_MS = 200;

interface Flight {
  /** Resolves when the handler starts, with the event's record if it has one. */
  readonly running: Promise<StoredState | null>;
  readonly outcome: Promise<Outcome>;
}

/**
 * The attempts of this process. Copies of one event share an attempt, so however many arrive they use one connection
 * between them. This only saves work: between processes, and in the end, the database decides.
 */
export class Attempts {
  readonly #runtime: Runtime;
  readonly #flights = new Map<string, Flight>();

  constructor(runtime: Runtime) {
    this.#runtime = runtime;
  }

  run(job: Job): Promise<Outcome> {
    const key = JSON.stringify([job.event.source, job.event.id]);
    const flight = this.#flights.get(key);
    if (!flight) return this.#lead(key, job);
    // The worker's event may have come due because that very attempt has just failed, so it looks for itself.
    return job.by === 'worker' ? runAttempt(this.#runtime, job) : follow(flight);
  }

  /** Resolves when the attempts that are under way now have ended. */
  async settled(): Promise<void> {
    await Promise.allSettled([...this.#flights.values()].map((flight) => flight.outcome));
  }

  #lead(key: string, job: Job): Promise<Outcome> {
    let onRun: (stored: StoredState | null) => void = () => {};
    const running = new Promise<StoredState | null>((resolve) => {
      onRun = resolve;
    });
    const outcome = untilNotBusy(() => runAttempt(this.#runtime, job, onRun)).finally(() => this.#flights.delete(key));
    this.#flights.set(key, { running, outcome });
    return outcome;
  }
}

/** Waits for an attempt in another process by asking again, with no connection held in between. */
async function untilNotBusy(attempt: () => Promise<Outcome>): Promise<Outcome> {
  let outcome = await attempt();
  const giveUpAt = performance.now() + PATIENCE_MS;
  for (let pauseMs = FIRST_PAUSE_MS; outcome.kind === 'busy'; pauseMs = Math.min(pauseMs * 2, MAX_PAUSE_MS)) {
    const leftMs = giveUpAt - performance.now();
    if (leftMs <= 0) break;
    await sleep(Math.min(pauseMs, leftMs));
    outcome = await attempt();
  }
  return outcome;
}

/** Patience counts from the handler's start: until the claim, the event may yet turn out to be finished. */
async function follow({ running, outcome }: Flight): Promise<Outcome> {
  const impatient = running.then(async (stored) => {
    const meanwhile = whileRunning(stored);
    return meanwhile.kind === 'busy' ? ((await within(PATIENCE_MS, outcome)) ?? meanwhile) : meanwhile;
  });
  const shared = await Promise.race([outcome, impatient]);
  return shared.kind === 'settled' ? { kind: 'duplicate', state: shared.state } : shared;
}
