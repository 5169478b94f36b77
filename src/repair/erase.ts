import { isNumber } from '../common/subjects.ts';
import { DEFAULT_TENANT } from '../common/tenant.ts';
import type { Provider } from '../providers/provider.ts';
import type { CutOvers } from '../schedule/cut-overs.ts';
import * as sql from '../store/admin/erasure.ts';
import { COUNTING_STEP_MS } from '../store/admin/stats.ts';
import type { Database } from '../store/db/database.ts';
import type { Query } from '../store/db/query.ts';
import { byTenant } from '../store/db/tenants.ts';
import { storableText } from '../store/db/text.ts';
import type { Attribution } from './attribution.ts';
import { eraseAlerts } from './erase-alerts.ts';
import { exactName, findOwnRows } from './erase-targets.ts';

/** Few enough that no row stays locked for long. */
const BATCH = 200;

interface EventName {
  readonly source: string;
  readonly id: string;
}

/** What an erasure did, or in a dry run would do. What an earlier one has erased is not counted again. */
export interface EraseReport {
  readonly events: number;
  readonly messages: number;
  /** `once` and `latest` keys that became hashes. */
  readonly keys: number;
  /** Stored alerts that lost their error's text. */
  readonly alerts: number;
  /** What was left because it is still `pending`. Erase again once it has finished, or has been skipped. */
  readonly pending: { readonly events: readonly EventName[]; readonly messages: readonly string[] };
  /** Stored events, of anyone, that may be this subject's although that cannot be told, as when the payload was pruned first. */
  readonly unattributed: number;
  /** Only if there are any: the subject's events from before there were tenants, which may be another tenant's and were left. */
  readonly unknownTenant?: readonly EventName[];
}

export interface EraseParts {
  readonly db: Database;
  readonly sources: ReadonlyMap<string, Provider>;
  readonly attribution: Attribution;
  readonly cutOvers: CutOvers;
  readonly timeoutMs: number;
}

/**
 * Removes what can be personal from a subject's events, and from their messages, keys and alerts. Every step is found by
 * ids that stay, so if the process dies, the same call finishes the job.
 */
export async function erase(parts: EraseParts, subject: string, tenant: string, by: sql.Erasure): Promise<EraseReport> {
  const { db, attribution, cutOvers } = parts;
  const failures = await attribution.finish();
  // Without its alias, which comes from its payload, a copy of an erased event could run again under a new id rule.
  while (await cutOvers.aliasOldRows());
  const name = isNumber(subject) ? await exactName(parts, subject, tenant) : subject;

  const counts = { events: 0, messages: 0, keys: 0, alerts: 0 };
  let found = await db.run(sql.findSubjectRows(name, tenant));
  for (;;) {
    const report = await eraseFound(parts, found, subject, tenant, by);
    for (const count of ['events', 'messages', 'keys', 'alerts'] as const) counts[count] += report[count];
    // After a cut-over, a row can get another key at any moment. The steps that come later then miss it, and its messages.
    const now = by.isDryRun ? found : await db.run(sql.findSubjectRows(name, tenant));
    if (areAllAmong(found, now)) return { ...report, ...counts, unattributed: failures + report.unattributed };
    found = now;
  }
}

function areAllAmong(rows: readonly sql.SubjectRow[], others: readonly sql.SubjectRow[]): boolean {
  const nameOf = ({ tenant, source, id, receivedAt }: sql.SubjectRow) =>
    JSON.stringify([tenant, source, id, receivedAt]);
  const names = new Set(others.map(nameOf));
  return rows.every((row) => names.has(nameOf(row)));
}

async function eraseFound(
  parts: EraseParts,
  subjectRows: readonly sql.SubjectRow[],
  subject: string,
  tenant: string,
  by: sql.Erasure,
): Promise<EraseReport> {
  const { db } = parts;
  // Some of these read a whole table.
  const run = <T>(query: Query<T>) =>
    db.withSlot((slot) => slot.transaction(({ commit }) => commit(query), { stepMs: COUNTING_STEP_MS }));
  const { rows, unknownTenant } = await findOwnRows(parts, subjectRows, tenant, by);
  const text = storableText(subject);

  let events = 0;
  const pendingEvents: EventName[] = [];
  for (const [rowTenant, batch] of batchesOf(rows)) {
    const { count, pending } = await run(sql.eraseEvents(rowTenant, batch, by));
    events += count;
    pendingEvents.push(...pending);
  }

  // After the events, so that none of them can add a message or take a key any more.
  // A number in a message could be anyone's, or an amount.
  const answers = isNumber(subject) ? [] : [await run(sql.eraseMessages(tenant, [], text, by))];
  // A row that a cut-over has moved may have left its messages and keys with the default tenant.
  const tenants = new Set([tenant, DEFAULT_TENANT]);
  for (const owner of tenants) {
    for (const [, batch] of batchesOf(rows)) answers.push(await run(sql.eraseMessages(owner, batch, undefined, by)));
  }
  const messages = answers.flatMap(({ erased }) => erased);

  let keys = 0;
  for (const owner of tenants) {
    const found = await run(sql.findKeysToErase(owner, rows, text));
    keys += found.length;
    if (!by.isDryRun) for (const key of found) await run(sql.eraseKey(owner, key));
  }

  return {
    events,
    messages: messages.filter(({ isNew }) => isNew).length,
    keys,
    alerts: await eraseAlerts(db, tenant, rows, messages, by),
    pending: { events: pendingEvents, messages: answers.flatMap(({ pending }) => pending) },
    unattributed: await run(sql.countWithoutSubjects(tenant)),
    ...(unknownTenant.length > 0 && { unknownTenant }),
  };
}

function* batchesOf(rows: readonly sql.SubjectRow[]): Generator<[string, sql.SubjectRow[]]> {
  for (const [tenant, own] of byTenant(rows, (row) => row.tenant))
    while (own.length > 0) yield [tenant, own.splice(0, BATCH)];
}
