import { subjectsText } from '../../common/subjects.ts';
import { type Query, query, textArray } from '../db/query.ts';
import type { EarlierEvent } from '../events/cut-overs.ts';
import type { EventKey } from '../events/event.ts';
import { erasedKey, isBeforeTenants } from '../migrations/002-tenants/fragments.ts';
import { mayBeOfTenant } from '../migrations/002-tenants/subjects.ts';

export interface SubjectRow extends EventKey {
  readonly type: string;
  /** Tells the row from another that gets its key later. */
  readonly receivedAt: string;
  readonly wasErased: boolean;
  /** It is the default tenant's only because it is from before its source had tenants. */
  readonly isBeforeTenants: boolean;
  /** A cut-over that gave its source tenants is on record. */
  readonly sourceHasTenants: boolean;
  readonly isPending: boolean;
  /** The key for which it was skipped, in its erased form. */
  readonly onceKey: string | null;
  /** The SHA-256 of each id that it has or had, in hex. */
  readonly idHashes: readonly string[];
}

type Name = Pick<EventKey, 'source' | 'id'>;

const namesText = (events: readonly EventKey[]) =>
  JSON.stringify(events.map(({ tenant, source, id }) => ({ tenant, source, id })));

/** A subject's events that may be that tenant's, in the order in which rows are locked. */
export function findSubjectRows(subject: string, tenant: string): Query<SubjectRow[]> {
  return query(
    `SELECT coalesce(json_agg(json_build_object(
       'tenant', tenant, 'source', source, 'id', id, 'type', type, 'wasErased', (actions @> '[{"action":"erase"}]') IS TRUE,
       'isBeforeTenants', tenant = '' AND ${isBeforeTenants()},
       'sourceHasTenants', source IN (SELECT c.source FROM {schema}.cut_overs c WHERE 'tenants' = ANY (changes)),
       'isPending', status = 'pending', 'receivedAt', received_at,
       'onceKey', CASE WHEN reason = 'once' THEN CASE left(skipped_for, 1) WHEN '#' THEN skipped_for ELSE ${erasedKey('skipped_for')} END END,
       'idHashes', ARRAY(SELECT encode(sha256(convert_to(e.id, 'UTF8')), 'hex') UNION SELECT encode(alias, 'hex')
         FROM {schema}.find_aliases(e.tenant, e.source, e.id) alias)
     ) ORDER BY source, id), '[]')::text
     FROM {schema}.find_events_about($2::text, $1::text::bigint[]) e`,
    subjectsText([subject]),
    tenant,
  );
}

/** For each name, how many of the events that may be that tenant's have it. */
export function countBySubject(names: readonly string[], tenant: string): Query<number[]> {
  return query(
    `WITH about AS MATERIALIZED (SELECT tenant, source, cut_overs, subjects FROM {schema}.events WHERE subjects && $1::text::bigint[])
     SELECT json_agg((SELECT count(*) FROM about WHERE hash = ANY (subjects) AND ${mayBeOfTenant('$2::text')}) ORDER BY position)::text
     FROM unnest($1::text::bigint[]) WITH ORDINALITY AS given(hash, position)`,
    subjectsText(names),
    tenant,
  );
}

export function readEarlierEvent({ tenant, source, id }: EventKey): Query<EarlierEvent | null> {
  return query('SELECT {schema}.read_earlier_event($1::text, $2::text, $3::text)::text', tenant, source, id);
}

export interface Erasure {
  /** Where the request came from. */
  readonly origin: string;
  readonly isDryRun: boolean;
}

export function eraseEvents(
  tenant: string,
  events: readonly EventKey[],
  by: Erasure,
): Query<{ count: number; pending: Name[] }> {
  const call = 'SELECT {schema}.erase_events($1::text, $2::text::json, $3::text, $4::text::boolean)';
  return query(call, tenant, namesText(events), by.origin, by.isDryRun);
}

export interface ErasedMessages {
  readonly erased: readonly { readonly id: string; readonly kind: string; readonly isNew: boolean }[];
  readonly pending: readonly string[];
}

/** The messages of these events and, with `subject`, those that name it and have no event. */
export function eraseMessages(
  tenant: string,
  events: readonly EventKey[],
  subject: string | undefined,
  by: Erasure,
): Query<ErasedMessages> {
  const call = 'SELECT {schema}.erase_messages($1::text, $2::text::json, $3::text, $4::text, $5::text::boolean)';
  return query(call, tenant, namesText(events), subject, by.origin, by.isDryRun);
}

/** A `once` key has no source. */
interface StoredKey {
  readonly source: string | null;
  readonly key: string;
}

export function findKeysToErase(tenant: string, rows: readonly SubjectRow[], subject: string): Query<StoredKey[]> {
  return query(
    'SELECT {schema}.find_keys_to_erase($1::text, $2::text::json, $3::text::json, $4::text)',
    tenant,
    JSON.stringify(rows.flatMap(({ source, idHashes }) => idHashes.map((hash) => `${source} ${hash}`))),
    JSON.stringify(rows.flatMap(({ onceKey }) => onceKey ?? [])),
    subject,
  );
}

export function eraseKey(tenant: string, { source, key }: StoredKey): Query<null> {
  return query('SELECT {schema}.erase_key($1::text, $2::text, $3::text)', tenant, source, key);
}

/** Events that may be that tenant's, of which it cannot be told whom they are about. An imported id has nothing to erase. */
export function countWithoutSubjects(tenant: string): Query<number> {
  return query(
    `SELECT count(*)::text FROM {schema}.events WHERE subjects IS NULL AND ${mayBeOfTenant('$1::text')}
       AND NOT (status = 'completed' AND attempts = 0 AND payload IS NULL AND errors = '[]')`,
    tenant,
  );
}

export const lockAllAlerts: Query<{ readonly id: string; readonly alert: string }[]> = query(
  `SELECT coalesce(json_agg(json_build_object('id', id::text, 'alert', alert)), '[]')::text
   FROM (SELECT * FROM {schema}.alerts ORDER BY id FOR UPDATE) alerts`,
);

/** A cause holds hashes of an error's words. */
export function deleteCauses(subjects: readonly string[]): Query<null> {
  return query(
    `DELETE FROM {schema}.failure_causes WHERE subject = ANY (${textArray('$1')})`,
    JSON.stringify(subjects),
  );
}
