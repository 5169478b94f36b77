import type { Outcome, Runtime } from '../attempt/job.ts';
import { rerunConflicts } from '../attempt/rerun.ts';
import type { Routed } from '../routing/create-job.ts';
import type { Slot } from '../store/db/database.ts';
import type { Transaction } from '../store/db/transaction.ts';
import { beginWork, type TransactionSettings } from '../store/db/transaction-settings.ts';
import { type Arrival, findChangedLately, type Stored, storeEvents } from '../store/events/arrivals.ts';
import { byEventId, PENDING, skipped } from '../store/events/event.ts';

/** So that each statement stays well within its deadline. */
const EVENTS_PER_STATEMENT = 1000;

/**
 * A store that has waited this long may come after its event has been stored for a reply that was due, or has run and
 * failed. It must not then count as a redelivery, which would cut a backoff short or revive a failed event.
 */
const LATE_MS = 400;

/**
 * Stores events of one source for the worker in one commit, and gives their outcomes in the same order. One that has no
 * handler is recorded as skipped, since no worker would take it. With `leaseMs`, the caller means to run them itself.
 */
export async function storeArrivals(
  { wake }: Pick<Runtime, 'wake'>,
  slot: Slot<unknown>,
  routed: readonly Routed[],
  { leaseMs, settings = beginWork }: { leaseMs?: number | undefined; settings?: TransactionSettings },
): Promise<Outcome[]> {
  const all = routed.map(({ event, route }, index): Arrival & { index: number } => ({
    event,
    state: typeof route === 'string' ? skipped(route) : PENDING,
    index,
  }));
  all.sort(byEventId);

  async function store({ run, commit }: Transaction<unknown>): Promise<Outcome[]> {
    const outcomes: Outcome[] = [];
    const now = performance.now();
    const ages = routed.some(({ routedAt }) => now - routedAt > LATE_MS) && routed.map((one) => ageOf(one, now));
    const changed = ages ? await run(findChangedLately(ages)) : [];
    for (const [index, status] of changed.entries()) {
      if (status) outcomes[index] = { kind: 'duplicate', state: { status, reason: null, result: null } };
    }
    const arrivals = all.filter(({ index }) => !changed[index]);
    for (let start = 0; start < arrivals.length; start += EVENTS_PER_STATEMENT) {
      const part = arrivals.slice(start, start + EVENTS_PER_STATEMENT);
      const isLast = start + part.length === arrivals.length;
      const answers = await (isLast ? commit : run)(storeEvents(part, leaseMs));
      for (const [index, arrival] of part.entries()) {
        const { isCopy, state }: Stored = answers?.[index] ?? { isCopy: false, state: arrival.state };
        outcomes[arrival.index] = { kind: isCopy ? 'duplicate' : 'settled', state };
      }
    }
    return outcomes;
  }

  const outcomes = await rerunConflicts(() => slot.transaction(store, { settings }));
  const isDue = (outcome: Outcome) => 'state' in outcome && outcome.state.status === 'pending';
  if (leaseMs === undefined && outcomes.some(isDue)) wake('events');
  return outcomes;
}

const ageOf = ({ event: { source, id }, routedAt }: Routed, now: number) => ({ source, id, ageMs: now - routedAt });
