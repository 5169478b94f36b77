import { setImmediate as nextTurn } from 'node:timers/promises';
import { within } from '../common/deadline.ts';
import type { Slot } from '../store/db/database.ts';
import { SHARED_MS } from '../attempt/claim-run-finish.ts';
import type { Blocked, Job, Outcome, Place, Route, Runtime } from '../attempt/job.ts';
import type { LockQueue } from './queue.ts';
import { PRIORITY, runAlone, runTogether } from '../attempt/run-attempt.ts';

/** Each event holds up to three locks, for which PostgreSQL has a table of fixed size. */
export const MAX_BATCH = 100;

/** So that the statement which finishes a batch stays well within its deadline. */
export const MAX_BATCH_BYTES: number = 4 * 1024 * 1024;

/**
 * How much longer the worker keeps an event that may have spoilt a batch. Put back before its run alone, it would spoil
 * another, with no attempt counted. This outlasts a shared transaction.
 */
const SUSPECT_PATIENCE_MS = 5000;

interface Member {
  readonly job: Job;
  /** Its `place` and its locks, each for one transaction at a time. The place is first: its own batch is no rival. */
  readonly needs: readonly string[];
  patientUntil: number;
  /** The largest batch that it may join. A batch that fails lowers this, until what fails is alone. */
  limit: number;
  /** It may have spoilt a batch. */
  isSuspect?: boolean;
  /** Resolves when the transaction that it is in has ended. */
  running?: Promise<void>;
  readonly resolve: (outcome: Outcome | Blocked) => void;
  readonly reject: (error: unknown) => void;
}

/**
 * The events of one handler that has `batch`. Each asks for a slot as any event does, and whichever gets one takes along
 * those that are waiting. So a lone event starts at once, and batches grow only as far as the load makes them.
 */
export class Batches {
  readonly #runtime: Runtime;
  readonly #route: Route;
  readonly #locks: LockQueue;
  /** All that have no outcome yet, in the order in which they came. */
  readonly #members = new Set<Member>();

  constructor(runtime: Runtime, route: Route, locks: LockQueue) {
    this.#runtime = runtime;
    this.#route = route;
    this.#locks = locks;
  }

  /** An event that a lock still holds back at `patientUntil`, by `performance.now()`, is `blocked`. */
  run(job: Job, patientUntil: number): Promise<Outcome | Blocked> {
    return new Promise((resolve, reject) => {
      const needs = job.place ? [job.place.name, ...job.keys.locks] : job.keys.locks;
      const member: Member = {
        job,
        needs,
        patientUntil,
        limit: Math.min(this.#route.batch, MAX_BATCH),
        resolve,
        reject,
      };
      this.#members.add(member);
      void this.#pursue(member);
    });
  }

  async #pursue(member: Member): Promise<void> {
    // Requests that have arrived already are read in this turn of the event loop.
    await nextTurn();
    while (this.#members.has(member)) {
      const lock = this.#heldAgainst(member);
      const { patientUntil } = member;
      if (member.running) await member.running;
      else if (lock === undefined) await this.#askForSlot(member);
      else if (performance.now() >= patientUntil) this.#settle(member, { kind: 'blocked', lock });
      else await within(patientUntil - performance.now(), this.#locks.lineFor(lock) as Promise<unknown>);
    }
  }

  /** Resolves as soon as there is a slot, since the batch that starts in it may not include `member`. */
  #askForSlot(member: Member): Promise<void> {
    return new Promise((answered) => {
      const use = async (slot: Slot<unknown>) => {
        answered();
        if (this.#canStart(member)) await this.#start(slot, this.#gather(member.job.place));
      };
      this.#runtime.db.withHandlerSlot(use, PRIORITY[member.job.by]).catch((error: unknown) => {
        if (!member.running) this.#fail(member, error);
        answered();
      });
    });
  }

  #heldAgainst({ needs }: Member): string | undefined {
    return needs.find((name) => this.#locks.lineFor(name));
  }

  #canStart(member: Member): boolean {
    return this.#members.has(member) && !member.running && this.#heldAgainst(member) === undefined;
  }

  /** All claims of a batch are read before any handler runs, so two events with one `once` or `latest` key stay apart. */
  #gather(place: Job['place']): Member[] {
    const batch: Member[] = [];
    const keys = new Set<string>();
    let limit = MAX_BATCH;
    let bytes = 0;
    for (const member of this.#members) {
      const { job } = member;
      const key = job.keys.once ?? job.keys.latest?.key;
      if (job.place !== place || member.limit <= batch.length || !this.#canStart(member)) continue;
      if (key !== undefined && keys.has(key)) continue;
      if (key !== undefined) keys.add(key);
      limit = Math.min(limit, member.limit);
      bytes += job.event.body.length;
      if (batch.push(member) === limit || bytes > MAX_BATCH_BYTES) break;
    }
    return batch;
  }

  #start(slot: Slot<unknown>, batch: readonly Member[]): Promise<void> {
    const ended = this.#attempt(slot, batch)
      .catch((error: unknown) => {
        for (const member of batch) this.#fail(member, error);
      })
      .then(() => {
        for (const member of batch) member.running = undefined;
      });
    const needs = batch.flatMap((member) => member.needs);
    const running = this.#locks.join(needs, ended);
    for (const member of batch) member.running = running;
    return running;
  }

  /** A member that gets no outcome here goes on waiting, in its old place in the line. */
  async #attempt(slot: Slot<unknown>, batch: readonly Member[]): Promise<void> {
    const jobs = batch.map(({ job }) => job);
    const start = performance.now();
    const result =
      jobs.length === 1
        ? [await runAlone(this.#runtime, slot, jobs[0] as Job)]
        : await runTogether(this.#runtime, slot, this.#route, jobs);
    if (Array.isArray(result)) {
      for (const [index, outcome] of result.entries()) this.#settle(batch[index] as Member, outcome);
      for (const member of batch.slice(result.length)) member.limit = result.length;
      if (jobs[0]?.place) this.#giveBack(jobs[0].place);
    } else if (result.suspect) {
      // Those before it have run well, and are not put at risk a second time.
      const index = jobs.indexOf(result.suspect);
      for (const member of batch.slice(0, index)) member.limit = index;
      // If all are slow, those after it would otherwise find that out one by one.
      const wasSlow = performance.now() - start > SHARED_MS;
      if (wasSlow) for (const member of batch.slice(index)) member.limit = Math.max(1, index);
      suspect(batch[index] as Member, 1);
    } else {
      for (const member of batch) suspect(member, Math.ceil(batch.length / 2));
    }
  }

  /** The worker's leases are running out. This follows only a transaction that got something done. */
  #giveBack(place: Place): void {
    for (const member of this.#members) {
      const isLate = member.job.place === place && (place.end.aborted || performance.now() >= member.patientUntil);
      if (isLate) this.#settle(member, { kind: 'blocked', lock: place.name });
    }
  }

  #settle(member: Member, outcome: Outcome | Blocked): void {
    if (this.#members.delete(member)) member.resolve(outcome);
  }

  #fail(member: Member, error: unknown): void {
    if (this.#members.delete(member)) member.reject(error);
  }
}

function suspect(member: Member, limit: number): void {
  member.limit = limit;
  if (member.job.place && !member.isSuspect) member.patientUntil += SUSPECT_PATIENCE_MS;
  member.isSuspect = true;
}
