import type { Found, Selection } from '../../store/admin/bulk-retry.ts';
import { COUNTING_STEP_MS } from '../../store/admin/stats.ts';
import type { Database } from '../../store/db/database.ts';
import { sumOf } from '../../store/db/tenants.ts';
import type { Terminal } from '../output/terminal.ts';
import { count, number } from '../output/text.ts';
import { ofTenant, type TenantFlags, tenantOf } from '../tenant.ts';
import { checkPeriod, type Period } from './listing.ts';

export interface RetryFlags extends Period, TenantFlags {
  readonly yes?: boolean;
  readonly json?: boolean;
}

/** Few enough that no row stays locked for long. */
const BATCH = 500;

/** Retries the rows that were counted and confirmed, and none that has come or changed since. `noun` names one. */
export async function retryMatching(
  terminal: Terminal,
  db: Database,
  selection: Selection,
  noun: string,
  flags: RetryFlags,
): Promise<void> {
  checkPeriod(flags);
  const all = await terminal.withProgress('Counting', () => findOldestFirst(db, selection, flags));
  const found = all.filter(({ row }) => !row.needsConfirmation).map(({ position }) => position);
  const matched = found.length;
  const unknownHistory = all.length - matched;
  const whose = ofTenant(tenantOf(flags));
  if (matched > 0 && !flags.yes) await terminal.confirm(`Retry ${count(matched, noun)}${whose}?`);

  let retried = 0;
  await terminal.withProgress('Retrying', async (report) => {
    for (let done = 0; done < matched; done += BATCH) {
      report(`Retrying: ${number(done)} of ${number(matched)}`);
      retried += sumOf(await db.runAll(selection.retryIfUnchanged(found.slice(done, done + BATCH))));
    }
  });

  if (flags.json) return terminal.printJson({ matched, retried, ...(unknownHistory > 0 && { unknownHistory }) });
  if (all.length === 0) return terminal.print(`No ${noun}${whose} to retry.`);
  terminal.print(`Queued ${count(retried, noun)}${whose} for the worker.`);
  if (retried < matched) terminal.print(`Left ${number(matched - retried)} alone: changed meanwhile, or in use.`);
  if (unknownHistory > 0) {
    terminal.print(
      `Left ${number(unknownHistory)} with the error unknown_history, which a retry by filter does not release.`,
      'Such an event may have taken effect already. Check each, then skip it or retry it by its id.',
    );
  }
}

async function findOldestFirst(db: Database, selection: Selection, period: Period): Promise<Found[]> {
  const rows = await db.withSlot((slot) =>
    slot.transaction(({ commit }) => commit(selection.find(period)), { stepMs: COUNTING_STEP_MS }),
  );
  return rows.reverse();
}

/** Whether any of these flags was given. */
export function isFiltered(filter: object): boolean {
  return Object.values(filter).some((value) => value !== undefined);
}
