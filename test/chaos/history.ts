import { createHash } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';

const MARK = 'NUMBER';

/** About 2 kB in all. Half of it compresses, as real JSON does, so the body stays in the row that an index's build reads. */
const PADDING = Array.from({ length: 14 }, (_, index) =>
  createHash('sha256').update(`${index}`).digest('hex').repeat(2),
);

function deliveryOf(id, number) {
  const object = { effect: `in_old_${number}`, way: 'tx', padding: PADDING };
  return { source: 'stripe', event: { id, type: 'once.inline.alone', created: 1_790_000_000, data: { object } } };
}

/** In turn, an event of the history again, and a new event with its `once` key. Neither may take effect. */
export const copiesFromHistory = (number, turn) => deliveryOf(turn % 2 ? `old_${number}` : `twin_${turn}`, number);

const summary = (body) => `SELECT
  (SELECT count(*) || ' events of ' || sum(octet_length(${body})) || ' bytes' FROM hookonce.events
   WHERE id LIKE 'old%' AND status = 'completed') || ', ' ||
  (SELECT count(*) FROM hookonce.once_keys WHERE event_id LIKE 'old%') || ' keys, ' ||
  (SELECT count(*) FROM hookonce.messages WHERE event_id LIKE 'old%' AND status = 'sent') || ' messages' AS text`;

/** Has release 0.1 run one event, with a `once` key and a message, and copies those three rows `count` times. */
export async function writeHistory(database, count, deliver) {
  const status = await deliver(deliveryOf(`old_${MARK}`, MARK));
  if (status !== 200) throw new Error(`Release 0.1 answered its first event with ${status}.`);
  while ((await database.sql(`SELECT FROM hookonce.messages WHERE status = 'sent'`)).length === 0) await sleep(20);

  const numbered = (text) => `replace(${text}, '${MARK}', n::text)`;
  const numbers = `generate_series(0, ${count - 1}) n`;
  await database.sql(`
    INSERT INTO hookonce.events (source, id, type, status, attempts, occurred_at, headers, body)
    SELECT source, ${numbered('id')}, type, status, attempts, occurred_at, headers,
      convert_to(${numbered(`convert_from(body, 'UTF8')`)}, 'UTF8') FROM hookonce.events, ${numbers};
    INSERT INTO hookonce.once_keys (key, source, event_id)
    SELECT ${numbered('key')}, source, ${numbered('event_id')} FROM hookonce.once_keys, ${numbers};
    INSERT INTO hookonce.messages (id, kind, key, source, event_id, status, attempts, first_tried_at, payload)
    SELECT gen_random_uuid(), kind, ${numbered('key')}, source, ${numbered('event_id')}, status, attempts, first_tried_at,
      ${numbered('payload')} FROM hookonce.messages, ${numbers};
    TRUNCATE runs, effects`);
  await database.sql('VACUUM ANALYZE hookonce.events, hookonce.once_keys, hookonce.messages');
  await database.sql('CHECKPOINT');
  const [{ text }] = await database.sql(summary('body'));
  const [{ size }] = await database.sql('SELECT pg_size_pretty(pg_database_size(current_database())) AS size');
  return { text, size };
}

export async function auditHistory(database, written) {
  const [{ text }] = await database.sql(summary('payload'));
  return text === written.text ? [] : [`${written.text} became ${text}`];
}
