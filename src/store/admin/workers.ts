import { fromNow, millisecondsSince, type Query, query } from '../db/query.ts';

export interface HandlerName {
  readonly source: string;
  /** A type, `prefix.*` or `*`. */
  readonly pattern: string;
}

/** What a worker's code can run. */
export interface Abilities {
  readonly handlers: readonly HandlerName[];
  readonly kinds: readonly string[];
}

export interface SeenWorker {
  /** `Abilities` as JSON text. */
  readonly abilities: string;
  /** For how much longer it counts as running, unless it reports again. */
  readonly msLeft: number;
}

/** Also deletes the rows of workers that died long ago. */
export function markWorkerSeen(id: string, abilities: Abilities, forMs: number): Query<null> {
  return query(
    `WITH gone AS (
       DELETE FROM {schema}.workers WHERE id IN (
         SELECT id FROM {schema}.workers WHERE seen_until < now() - interval '1 day' AND id <> $1::text
         FOR UPDATE SKIP LOCKED))
     INSERT INTO {schema}.workers (id, abilities, seen_until) VALUES ($1::text, $2::text, ${fromNow('$3')})
     ON CONFLICT (id) DO UPDATE SET abilities = excluded.abilities, seen_until = excluded.seen_until`,
    id,
    JSON.stringify(abilities),
    forMs,
  );
}

export function deleteWorker(id: string): Query<null> {
  return query('DELETE FROM {schema}.workers WHERE id = $1::text', id);
}

/** Workers with the same abilities are one item. */
export const findSeenWorkers: Query<SeenWorker[]> = query(
  `SELECT coalesce(json_agg(json_build_object('abilities', abilities, 'msLeft', -${millisecondsSince('until')})), '[]')::text
   FROM (SELECT abilities, max(seen_until) AS until FROM {schema}.workers WHERE seen_until > now() GROUP BY 1) seen`,
);
