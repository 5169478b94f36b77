import { setImmediate as nextTurn } from 'node:timers/promises';
import type { Database, Slot } from '../store/db/database.ts';
import type { Routed } from '../routing/create-job.ts';

/** So that a group's statement stays well within its deadline. */
const MAX_EVENTS = 500;
const MAX_BYTES = 4 * 1024 * 1024;

interface Group<Answer> {
  readonly members: Routed[];
  readonly answers: Promise<readonly Answer[]>;
  bytes: number;
}

/**
 * Serves deliveries of one source with one transaction, for work that runs no handler. A group is those that arrive
 * while its first waits for a slot, so a lone delivery is served at once.
 */
export class Groups<Answer> {
  readonly #db: Database;
  readonly #serve: (slot: Slot<unknown>, members: readonly Routed[]) => Promise<readonly Answer[]>;
  /** By source. */
  readonly #open = new Map<string, Group<Answer>>();

  /** `serve` gives its answers in the members' order. */
  constructor(db: Database, serve: (slot: Slot<unknown>, members: readonly Routed[]) => Promise<readonly Answer[]>) {
    this.#db = db;
    this.#serve = serve;
  }

  join(member: Routed): Promise<Answer> {
    const { source, body } = member.event;
    const group = this.#open.get(source) ?? this.#begin(source);
    const index = group.members.push(member) - 1;
    group.bytes += body.length;
    if (group.members.length === MAX_EVENTS || group.bytes > MAX_BYTES) this.#open.delete(source);
    return group.answers.then((answers) => answers[index] as Answer);
  }

  #begin(source: string): Group<Answer> {
    const members: Routed[] = [];
    const close = () => this.#open.get(source) === group && this.#open.delete(source);
    const serve = (slot: Slot<unknown>) => {
      close();
      return this.#serve(slot, members);
    };
    // Requests that have arrived already are read in this turn of the event loop.
    const answers = nextTurn()
      .then(() => this.#db.withSlot(serve))
      .finally(close);
    const group: Group<Answer> = { members, answers, bytes: 0 };
    this.#open.set(source, group);
    return group;
  }
}
