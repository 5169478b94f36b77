import type { Outcome, Runtime } from '../attempt/job.ts';
import { rerunConflicts } from '../attempt/rerun.ts';
import type { Routed } from '../routing/create-job.ts';
import type { Slot } from '../store/db/database.ts';
import type { Transaction } from '../store/db/transaction.ts';
import { beginWork, type TransactionSettings } from '../store/db/transaction-settings.ts';
import { type Arrival, type Stored, storeEvents } from '../store/events/arrivals.ts';
import { byEventId, PENDING, skipped } from '../store/events/event.ts';

/** So that each statement stays well within its deadline. */
const EVENTS_PER_STATEMENT = 1000;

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
  const arrivals = routed.map(({ event, route, routedAt }, index): Arrival & { index: number } => ({
    event,
    state: typeof route === 'string' ? skipped(route) : PENDING,
    arrivedAt: routedAt,
    index,
  }));
  arrivals.sort(byEventId);

  async function store({ run, commit }: Transaction<unknown>): Promise<Outcome[]> {
    const outcomes: Outcome[] = [];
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
