// What each worker that was seen lately can run, as JSON text.
const workers = `
CREATE TABLE {schema}.workers (
  id         text COLLATE "C" PRIMARY KEY,
  seen_until timestamptz NOT NULL,
  abilities  text NOT NULL
)`;

export const WORKERS: readonly string[] = [workers];
