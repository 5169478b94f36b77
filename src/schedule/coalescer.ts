import { setImmediate as nextTurn } from 'node:timers/promises';
import type { Database, Slot } from '../store/db/database.ts';
import type { Priority } from '../store/db/semaphore.ts';
import type { RawEvent } from '../store/events/event.ts';

/** So that a group's statement stays well within its deadline. */
const MAX_EVENTS = 500;
const MAX_BYTES = 4 * 1024 * 1024;

/** Gives its answers in the members' order. */
type Serve<Member, Answer> = (slot: Slot<unknown>, members: readonly Member[]) => Promise<readonly Answer[]>;

interface Group<Member, Answer> {
  readonly members: Member[];
  readonly answers: Promise<readonly Answer[]>;
  bytes: number;
}

/**
 * Serves events of one source with one transaction, for work that runs no handler. A group is those that arrive while
 * its first waits for a connection: hookonce never delays a request to fill a group.
 */
export class Coalescer<Member extends { readonly event: RawEvent }, Answer> {
  readonly #withSlot: (members: Member[], close: () => void) => Promise<readonly Answer[]>;
  /** By source. */
  readonly #open = new Map<string, Group<Member, Answer>>();

  constructor(db: Database, serve: Serve<Member, Answer>, priority?: Priority) {
    this.#withSlot = (members, close) =>
      db.withSlot((slot) => {
        close();
        return serve(slot, members);
      }, priority);
  }

  add(member: Member): Promise<Answer> {
    const { source, body } = member.event;
    const group = this.#open.get(source) ?? this.#openGroup(source);
    const index = group.members.push(member) - 1;
    group.bytes += body.length;
    if (group.members.length === MAX_EVENTS || group.bytes > MAX_BYTES) this.#open.delete(source);
    return group.answers.then((answers) => answers[index] as Answer);
  }

  #openGroup(source: string): Group<Member, Answer> {
    const close = () => this.#open.get(source) === group && this.#open.delete(source);
    // Requests that have arrived already are read in this turn of the event loop.
    const members: Member[] = [];
    const answers = nextTurn()
      .then(() => this.#withSlot(members, close))
      .finally(() => {
        close();
        // A Map's discarded table may still refer to the group, and would keep its payloads from being collected young.
        members.length = 0;
      });
    const group: Group<Member, Answer> = { members, answers, bytes: 0 };
    this.#open.set(source, group);
    return group;
  }
}
