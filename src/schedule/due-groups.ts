import type { Group, LeaseAnswer } from '../store/db/leases.ts';

/** Past this many of one type, a group is forgotten after its turn, to make room for those that a listing has yet to reach. */
export const MAX_GROUPS_OF_TYPE = 20_000;

/** Under a wildcard, a tenant can make up any number of types. Past this many groups, its newest are left to a later listing. */
export const MAX_GROUPS_OF_TENANT = 500;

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
}

interface OfTenant<G> {
  readonly groups: DueGroup<G>[];
  /** The tenant with the lowest number has waited longest. */
  turn: number;
  /** Some of its groups had no room. */
  hasMore?: boolean;
}

interface OfType<G> {
  /** In the order of their tenants' turns. */
  readonly groups: Set<DueGroup<G>>;
  /** By `performance.now()`. */
  pausedUntil: number;
}

/** The groups in which a worker expects rows that are due. This is only a hint: what it misses, the next listing finds. */
export class DueGroups<G extends Group> {
  readonly #byTenant = new Map<string, OfTenant<G>>();
  readonly #byType = new Map<string, OfType<G>>();
  #turns = 0;

  get tenantCount(): number {
    return this.#byTenant.size;
  }

  isFull(type: string): boolean {
    return (this.#byType.get(type)?.groups.size ?? 0) >= MAX_GROUPS_OF_TYPE;
  }

  /**
   * The allowed groups of the tenant that has waited longest, among those that have any. A type that is paused or not allowed
   * is passed over at once, however many tenants wait for it.
   */
  nextInTurn(allowsType: (type: string) => boolean, allows: (due: DueGroup<G>) => boolean): DueGroup<G>[] {
    const now = performance.now();
    const openTypes = new Set<string>();
    let next: OfTenant<G> | undefined;
    for (const [type, { groups, pausedUntil }] of this.#byType) {
      if (pausedUntil > now || !allowsType(type)) continue;
      openTypes.add(type);
      for (const due of groups) {
        if (!allows(due)) continue;
        const own = this.#byTenant.get(due.tenant) as OfTenant<G>;
        if (!next || own.turn < next.turn) next = own;
        break;
      }
    }
    return next?.groups.filter((due) => openTypes.has(due.type) && allows(due)) ?? [];
  }

  /** A paused group is never listed, so this also shows that a pause of the type has ended. */
  add(group: G, type: string, name: string): void {
    const { tenant, dueAt } = group;
    const own = this.#byTenant.get(tenant) ?? { groups: [], turn: ++this.#turns };
    const ofType = this.#byType.get(type) ?? { groups: new Set(), pausedUntil: 0 };
    ofType.pausedUntil = 0;
    const known = own.groups.find((one) => one.type === type && one.name === name);
    if (known) {
      if (dueAt < firstDueAt(known)) known.dueAts = [dueAt, ...known.dueAts.slice(0, 9)];
      return;
    }
    const due = { tenant, type, name, group, dueAts: [dueAt] };
    own.groups.push(due);
    ofType.groups.add(due);
    this.#byTenant.set(tenant, own);
    this.#byType.set(type, ofType);
    if (own.groups.length > MAX_GROUPS_OF_TENANT) this.#makeRoom(own);
  }

  /**
   * Takes in what a lease found, and ends the tenant's turn. In a paused type, all keep their turns.
   * Returns true if it is time to list the groups that had no room.
   */
  update(due: DueGroup<G>, { dueAts, typePausedMs }: LeaseAnswer<unknown>): boolean {
    if (typePausedMs) {
      (this.#byType.get(due.type) as OfType<G>).pausedUntil = performance.now() + typePausedMs;
      return false;
    }
    const own = this.#byTenant.get(due.tenant) as OfTenant<G>;
    due.dueAts = dueAts;
    if (dueAts.length === 0 || this.isFull(due.type)) this.#forget(due);
    own.turn = ++this.#turns;
    for (const one of own.groups) {
      const { groups } = this.#byType.get(one.type) as OfType<G>;
      groups.delete(one);
      groups.add(one);
    }
    const isRunningLow = own.hasMore === true && own.groups.length < MAX_GROUPS_OF_TENANT / 10;
    if (isRunningLow) own.hasMore = false;
    return isRunningLow;
  }

  /** A type's only group is the last to go, so that one type with many groups cannot crowd out the others. */
  #makeRoom(own: OfTenant<G>): void {
    const counts = new Map<string, number>();
    for (const { type } of own.groups) counts.set(type, (counts.get(type) ?? 0) + 1);
    const spare = own.groups.filter(({ type }) => counts.get(type) !== 1);
    this.#forget((spare.length > 0 ? spare : own.groups).reduce((a, b) => (firstDueAt(b) > firstDueAt(a) ? b : a)));
    own.hasMore = true;
  }

  #forget(due: DueGroup<G>): void {
    const own = this.#byTenant.get(due.tenant) as OfTenant<G>;
    const { groups } = this.#byType.get(due.type) as OfType<G>;
    own.groups.splice(own.groups.indexOf(due), 1);
    groups.delete(due);
    if (own.groups.length === 0) this.#byTenant.delete(due.tenant);
    if (groups.size === 0) this.#byType.delete(due.type);
  }
}

export const firstDueAt = ({ dueAts }: DueGroup<unknown>): number => dueAts[0] as number;
