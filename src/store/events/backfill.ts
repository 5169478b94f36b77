import { type Query, query } from '../db/query.ts';
import { storableName } from '../db/text.ts';
import { IS_FINISHED, type StoredDelivery } from './event.ts';

/** Starts the name of a source's mark, which holds the time of the newest event whose id has been pruned. */
const FORGOTTEN = `'forgotten '`;

const FORGOTTEN_UNTIL = `(SELECT at FROM {schema}.marks WHERE name = ${FORGOTTEN} || $1::text)`;

/** Notes that old code, which took no keys, may have handled a source's events until now. */
export function markImported(source: string): Query<null> {
  return query(
    `INSERT INTO {schema}.marks (name, at) VALUES ('imported ' || $1::text, now())
     ON CONFLICT (name) DO UPDATE SET at = excluded.at`,
    source,
  );
}

/** What a source's records cover. Times are ISO text. */
export interface Coverage {
  /** Whose `first` and `lastDelivery` these are, or `null` for anyone's. The other times are the whole source's. */
  readonly tenant: string | null;
  readonly now: string;
  /** The record that was received first. Its `occurredAt` is never the later of the two. */
  readonly first: { readonly receivedAt: string; readonly occurredAt: string } | null;
  readonly forgottenUntil: string | null;
  readonly importedAt: string | null;
  /** The last delivery that was meant for a handler. A backfilled event has no headers, and so is left out. */
  readonly lastDelivery: StoredDelivery | null;
}

export function readCoverage(source: string, tenant: string | null): Query<Coverage> {
  // The expression is that of the index, which leaves out the default tenant.
  const ofTenant = tenant === null ? 'true' : `${tenant ? "nullif(tenant, '')" : 'tenant'} = $2::text`;
  return query(
    `SELECT json_build_object(
       'tenant', $2::text, 'now', clock_timestamp(),
       'first', (
         SELECT json_build_object('receivedAt', received_at, 'occurredAt', least(occurred_at, received_at))
         FROM {schema}.events WHERE source = $1::text AND ${ofTenant} ORDER BY received_at LIMIT 1),
       'forgottenUntil', ${FORGOTTEN_UNTIL},
       'importedAt', (SELECT at FROM {schema}.marks WHERE name = 'imported ' || $1::text),
       'lastDelivery', (
         SELECT json_build_object('headers', headers, 'body', encode(payload, 'base64')) FROM (
           SELECT headers, payload FROM {schema}.events
           WHERE source = $1::text AND ${ofTenant} AND headers <> '{}'
             AND coalesce(reason, '') NOT IN ('unhandled', 'mode')
           ORDER BY received_at DESC LIMIT 1) last))::text`,
    source,
    tenant,
  );
}

export interface Records {
  /** For each key in turn, whether its event is finished, or `null` if it has no record. */
  readonly finished: readonly (boolean | null)[];
  /** From the same snapshot, so it accounts for every record that pruning has taken meanwhile. */
  readonly forgottenUntil: string | null;
}

/** With a `tenant` of `null`, any tenant's record counts. */
export interface Wanted {
  readonly tenant: string | null;
  readonly id: string;
}

/** An event that is on record only from before its source had tenants counts as on record for any of them. */
export function findRecords(source: string, wanted: readonly Wanted[]): Query<Records> {
  return query(
    `SELECT json_build_object(
       'finished', coalesce(json_agg(CASE WHEN key ->> 'tenant' IS NULL
         THEN (SELECT ${IS_FINISHED} FROM {schema}.events WHERE source = $1::text AND id = key ->> 'id' LIMIT 1)
         ELSE (SELECT ${IS_FINISHED} FROM {schema}.events
           WHERE source = $1::text AND id = key ->> 'id' AND tenant = ANY (ARRAY['', key ->> 'tenant'])
             AND (tenant = key ->> 'tenant' OR ('tenants' = ANY (cut_overs)) IS NOT TRUE)
           ORDER BY tenant DESC LIMIT 1) END ORDER BY index), '[]'),
       'forgottenUntil', ${FORGOTTEN_UNTIL})::text
     FROM json_array_elements($2::text::json) WITH ORDINALITY AS wanted(key, index)`,
    source,
    JSON.stringify(wanted.map(({ tenant, id }) => ({ tenant, id: storableName(id) }))),
  );
}
