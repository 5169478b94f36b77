// Which rows an erasure is about. It cannot be undone, so it does not guess.
import { changesOf, tenantOf } from '../attempt/earlier-records.ts';
import { invalidOption } from '../common/check.ts';
import { HookonceError } from '../common/errors.ts';
import { fullName, SUBJECT_KINDS } from '../common/subjects.ts';
import { DEFAULT_TENANT } from '../common/tenant.ts';
import * as sql from '../store/admin/erasure.ts';
import { isAboutTenants, moveEvent } from '../store/events/cut-overs.ts';
import type { EraseParts } from './erase.ts';

/** The full name of a number. Throws unless all events that have it are one customer's, or got it from the option `subjects`. */
export async function exactName({ db, sources }: EraseParts, id: string, tenant: string): Promise<string> {
  const meanings = [
    { kind: 'own', name: fullName('', { id, kind: 'own' }) },
    ...[...sources.keys()].flatMap((source) =>
      SUBJECT_KINDS.map((kind) => ({ kind, name: fullName(source, { id, kind }) })),
    ),
  ];
  const [total, ...counts] = await db.run(sql.countBySubject([id, ...meanings.map(({ name }) => name)], tenant));
  const person = meanings.find(({ kind }, index) => (kind === 'own' || kind === 'customer') && counts[index] === total);
  if (person) return person.name;
  const names = meanings.filter((_, index) => counts[index]).map(({ name }) => JSON.stringify(name));
  const fix =
    names.length > 0 ? `Say which you mean: ${names.join(' or ')}` : 'Give the id of the customer or the order';
  throw invalidOption('erase', `the number ${id} is not only a customer's id, so it could erase someone else. ${fix}.`);
}

interface OwnRows {
  readonly rows: readonly sql.SubjectRow[];
  readonly unknownTenant: readonly { readonly source: string; readonly id: string }[];
}

/**
 * A row from before its source had tenants belongs to the tenant that its event has now. Only its payload tells which, so it is
 * moved there first. Otherwise a redelivery would be stored for a person to judge, and so would every event with one of its keys.
 */
export async function findOwnRows(
  parts: EraseParts,
  found: readonly sql.SubjectRow[],
  tenant: string,
  by: sql.Erasure,
): Promise<OwnRows> {
  const { db, sources } = parts;
  const rows: sql.SubjectRow[] = [];
  const unknownTenant: OwnRows['unknownTenant'][number][] = [];
  for (const row of found) {
    const provider = sources.get(row.source);
    const earlier =
      row.isBeforeTenants && provider && provider.tenancy !== 'none' && (await db.run(sql.readEarlierEvent(row)));
    // With no provider to read the payload, as when only SQL callers know the source, nothing tells whose an earlier row is.
    const storedOwner = row.isBeforeTenants && row.sourceHasTenants ? undefined : row.tenant;
    const owner = earlier ? tenantOf(provider, earlier) : storedOwner;
    if ((owner ?? DEFAULT_TENANT) !== tenant) {
      if (owner === undefined && !row.wasErased) unknownTenant.push({ source: row.source, id: row.id });
    } else if (!earlier || row.tenant === tenant || row.isPending || by.isDryRun) {
      rows.push(row);
    } else {
      await settle(parts, row.source, tenant);
      const changes = new Set([...earlier.cutOvers, ...changesOf(provider).filter(isAboutTenants)]);
      const hasMoved = await db.run(moveEvent(earlier, { ...row, tenant }, [...changes]));
      rows.push(hasMoved ? { ...row, tenant } : row);
    }
  }
  // The tenant may have had a row for the same event.
  const byKey = new Map(rows.map((row) => [JSON.stringify([row.tenant, row.source, row.id]), row]));
  return { rows: [...byKey.values()], unknownTenant };
}

/** A process that knows of no tenants would not find a row that has moved, and would run its event again. */
async function settle({ cutOvers, timeoutMs }: EraseParts, source: string, tenant: string): Promise<void> {
  if ((await cutOvers.settle(source, tenant, timeoutMs)) !== false) return;
  const problem = `A process that lacks the tenants of "${source}" is still running one of its events.`;
  throw new HookonceError('outdated_setup', `${problem} Erase again once that has ended.`);
}
