import { BY_INDEX } from '../001-initial/plans.ts';

// `grouped_as` is null until an alert has been compared with those before it.
const alertColumns = `ALTER TABLE {schema}.alerts ADD grouped_as text COLLATE "C", ADD logged_at timestamptz`;

const alertIndexes = [
  `CREATE INDEX alerts_to_group ON {schema}.alerts (id) WHERE grouped_as IS NULL`,
  `CREATE INDEX alerts_to_log ON {schema}.alerts (id) WHERE logged_at IS NULL`,
];

// The causes of recent failures, and how many failures of each have had an alert of their own.
const failureCauses = `
CREATE TABLE {schema}.failure_causes (
  id         text COLLATE "C" PRIMARY KEY,
  subject    text COLLATE "C" NOT NULL,
  pattern    text NOT NULL,
  alerted    integer NOT NULL,
  first_seen timestamptz NOT NULL DEFAULT clock_timestamp(),
  last_seen  timestamptz NOT NULL DEFAULT clock_timestamp()
)`;

/**
 * Lists the distinct `columns` of the next `p_rows` overdue rows, apart from those that a worker has a lease on. A mark
 * says where the next call goes on, so a large backlog is read in parts. An index on `columns` would save that, but
 * building one blocks every write to the table.
 */
const listOverdue = (table: string, columns: string) => `
CREATE FUNCTION {schema}.list_overdue_${table}(p_overdue_ms float8, p_rows integer)
RETURNS json LANGUAGE plpgsql ${BY_INDEX} SET enable_sort = off AS $$
DECLARE
  mark constant text := 'overdue ${table} read until';
  read_until timestamptz := coalesce((SELECT at FROM {schema}.marks WHERE name = mark), '-infinity');
  due_before constant timestamptz := now() - p_overdue_ms * interval '1 millisecond';
  answer json;
BEGIN
  SELECT coalesce(json_agg(to_jsonb(grouped) - '{rows,latest,is_leased}'::text[]) FILTER (WHERE is_leased IS NOT TRUE), '[]'),
    CASE WHEN sum(rows) >= p_rows THEN max(latest) END
  INTO answer, read_until FROM (
    SELECT ${columns}, count(*) AS rows, max(due_at) AS latest, bool_or(leased_until > now()) AS is_leased FROM (
      SELECT ${columns}, due_at, leased_until FROM {schema}.${table}
      WHERE status = 'pending' AND due_at > read_until AND due_at <= due_before
      ORDER BY due_at FETCH FIRST (p_rows) ROWS WITH TIES) part
    GROUP BY ${columns}) grouped;
  IF read_until IS NULL THEN
    DELETE FROM {schema}.marks WHERE name = mark;
  ELSE
    INSERT INTO {schema}.marks (name, at) VALUES (mark, read_until) ON CONFLICT (name) DO UPDATE SET at = excluded.at;
  END IF;
  RETURN answer;
END $$`;

export const ALERTS: readonly string[] = [
  alertColumns,
  ...alertIndexes,
  failureCauses,
  listOverdue('events', 'source, type'),
  listOverdue('messages', 'kind'),
];
