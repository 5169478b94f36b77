import type { Group, LeaseAnswer } from '../store/db/leases.ts';

/** Past this many, a group is forgotten after its turn, to make room for those that a listing has yet to reach. */
const MAX_GROUPS = 20_000;

/** What fairness goes by. `type` is a type of event, or a kind of message. */
export interface Share {
  readonly tenant: string;
  readonly type: string;
}

export interface DueGroup<G> extends Share {
  readonly group: G;
  /** Tells it from the other groups of its tenant and type. */
  readonly name: string;
  /** Those of its oldest rows, as far as they are known. There is one at least. */
  dueAts: readonly number[];
  /** By `performance.now()`. */
  pausedUntil: number;
}

/** The groups in which a worker expects rows that are due. This is only a hint: what it misses, the next listing finds. */
export class DueGroups<G extends Group> {
  /** In the order of the tenants' turns. */
  readonly #byTenant = new Map<string, DueGroup<G>[]>();
  readonly #countByType = new Map<string, number>();
  #count = 0;

  get isFull(): boolean {
    return this.#count >= MAX_GROUPS;
  }

  types(): Iterable<string> {
    return this.#countByType.keys();
  }

  /** Each tenant's groups, starting with the tenant that has waited longest for a turn. */
  inTurn(): Iterable<readonly DueGroup<G>[]> {
    return this.#byTenant.values();
  }

  add(group: G, type: string, name: string): void {
    const { tenant, dueAt } = group;
    const own = this.#byTenant.get(tenant) ?? [];
    let due = own.find((one) => one.type === type && one.name === name);
    if (!due) {
      due = { tenant, type, name, group, dueAts: [dueAt], pausedUntil: 0 };
      this.#byTenant.set(tenant, [...own, due]);
      this.#changeCount(type, 1);
    }
    if (dueAt < (due.dueAts[0] as number)) due.dueAts = [dueAt, ...due.dueAts.slice(0, 9)];
    due.pausedUntil = endOf(group.pausedMs);
  }

  /** Takes in what a lease found, and ends the tenant's turn. */
  update(due: DueGroup<G>, { dueAts, pausedMs, typePausedMs }: LeaseAnswer<unknown>): void {
    due.dueAts = dueAts;
    due.pausedUntil = endOf(pausedMs);
    const isKept = dueAts.length > 0 && !this.isFull;
    if (!isKept) this.#changeCount(due.type, -1);
    const own = this.#byTenant.get(due.tenant)?.filter((one) => isKept || one !== due) ?? [];
    this.#byTenant.delete(due.tenant);
    if (own.length > 0) this.#byTenant.set(due.tenant, own);
    if (typePausedMs) this.#pauseType(due.type, endOf(typePausedMs));
  }

  #pauseType(type: string, until: number): void {
    for (const own of this.#byTenant.values()) {
      for (const due of own) if (due.type === type) due.pausedUntil = Math.max(due.pausedUntil, until);
    }
  }

  #changeCount(type: string, by: number): void {
    const count = (this.#countByType.get(type) ?? 0) + by;
    if (count > 0) this.#countByType.set(type, count);
    else this.#countByType.delete(type);
    this.#count += by;
  }
}

const endOf = (pausedMs: number | undefined) => (pausedMs ? performance.now() + pausedMs : 0);
