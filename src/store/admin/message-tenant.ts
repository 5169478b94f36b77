import { type Query, query } from '../db/query.ts';

const UUID = /^[\da-f]{8}(?:-[\da-f]{4}){3}-[\da-f]{12}$/i;

/** Answers `null` if no message has that id. No two tenants' messages share one. */
export function tenantOfMessage(id: string): Query<string | null> {
  return query(
    'SELECT to_json(tenant)::text FROM {schema}.messages WHERE id = $1::text::uuid',
    UUID.test(id) ? id : null,
  );
}
