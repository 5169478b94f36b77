import { onTestFinished, vi } from 'vitest';
import { createConsumer } from '../../src/index.ts';
import { stripe } from '../../src/providers/index.ts';
import { defaultBackend, isCitus } from './backends.ts';
import { dropSchema, schemaName, takeSchema } from './schemas.ts';
import { read, SECRET, signed } from './stripe.ts';

export const NO_BACKOFF = { maxAttempts: 3, backoffMs: () => 0 };

/** SQL for a column's time less `interval`. Citus lets an UPDATE do such sums only in a fixed time zone. */
export const earlier = (column, interval) => `timezone('UTC', timezone('UTC', ${column}) - interval '${interval}')`;

export function newSchema(backend = defaultBackend) {
  const schema = schemaName();
  onTestFinished(() => dropSchema(backend, schema));
  return schema;
}

/** A consumer that keeps its log, its alerts and its receipts for the test to read. It has no handlers yet. */
export function consumer({ backend = defaultBackend, connections, ...options } = {}) {
  const logs = [];
  const alerts = [];
  const sent = [];
  const log = (level) => (fields, message) => logs.push({ level, message, ...fields });
  const db = options.db ?? backend.connect(connections);
  const hooks = createConsumer({
    db,
    sources: { stripe: stripe({ secret: SECRET }) },
    outbox: { receipt: async (message) => sent.push(message) },
    logger: { debug: log('debug'), info: log('info'), warn: log('warn'), error: log('error') },
    onAlert: (alert) => alerts.push(alert),
    ...options,
  });
  onTestFinished(() => hooks.stop());
  if (backend.txFor || backend.handlerOptions) {
    const { on } = hooks;
    const tx = backend.txFor?.(db);
    hooks.on = (source, type, ...rest) => {
      const [own, handler] = rest.length === 1 ? [{}, ...rest] : rest;
      on(source, type, { ...backend.handlerOptions, ...own }, tx ? (context) => handler({ ...context, tx }) : handler);
    };
  }
  const send = (init, source = 'stripe') => read(hooks.handle(source, new Request('http://localhost/', init)));
  return {
    db,
    hooks,
    logs,
    alerts,
    sent,
    send,
    deliver: (event, source) => send(signed(event), source),
    record: (event) => hooks.events.get('stripe', event.id),
    logged: () => JSON.stringify(logs),
  };
}

/** A migrated consumer in a schema of its own, with two accounts at 0. With `isFresh`, its tables have no dead rows either. */
export async function createApp({ backend = defaultBackend, isFresh, ...options } = {}) {
  const { schema, prepare } = takeSchema(backend, isFresh);
  const app = consumer({ backend, schema, ...options });
  const accounts = `${schema}.accounts`;
  const { sql, query } = backend;
  await app.hooks.migrate();
  await prepare(app.hooks);
  const isDistributed = isCitus && backend.concurrent;
  const inOneShard = isDistributed ? ` AND tenant = ''` : '';
  const creditSql = (id = 1) => `UPDATE ${accounts} SET balance = balance + 5000 WHERE id = ${id}${inOneShard}`;
  const credit = (tx, id) => query(tx, creditSql(id));
  return {
    ...app,
    schema,
    accounts,
    sql,
    creditSql,
    credit,
    /** Adds a table for handlers to write to, and resolves to its name. On Citus it is distributed by `tenant`, which it gets if need be. */
    async createTable(name, columns) {
      const table = `${schema}.${name}`;
      const needsTenant = isDistributed && !/\btenant\b/.test(columns);
      await sql(`CREATE TABLE ${table} (${columns}${needsTenant ? `, tenant text NOT NULL DEFAULT ''` : ''})`);
      if (isDistributed)
        await sql(`SELECT create_distributed_table('${table}', 'tenant', colocate_with => '${accounts}')`);
      return table;
    },
    /** Ends a WHERE on such a table, or on the accounts, so that Citus sends it to one shard. */
    inOneShard,
    /** Registers the handler for `invoice.paid`. */
    on: (...args) => app.hooks.on('stripe', 'invoice.paid', ...args),
    /** The whole job: a credit and a receipt. */
    async pay({ event, tx, outbox }) {
      await credit(tx);
      outbox.add('receipt', { event: event.id });
    },
    balance: async (id = 1) => (await sql(`SELECT balance FROM ${accounts} WHERE id = ${id}`))[0].balance,
    messages: () => sql(`SELECT * FROM ${schema}.messages ORDER BY created_at`),
    /** Lets every backoff, delay, pause and lease run out. */
    async skipAhead() {
      for (const table of ['events', 'messages']) {
        await sql(`UPDATE ${schema}.${table} SET due_at = least(due_at, now()), leased_until = ${earlier('leased_until', '1 day')}
                   WHERE status = 'pending'`);
      }
      await sql(`UPDATE ${schema}.alerts SET due_at = now()`);
      await sql(`UPDATE ${schema}.marks SET at = least(at, now()) WHERE name LIKE 'paused %'`);
    },
    /** Moves every time in a table into the past. */
    async age(table, interval) {
      const columns = await sql(`SELECT attname FROM pg_attribute
        WHERE attrelid = '${schema}.${table}'::regclass AND atttypid = 'timestamptz'::regtype`);
      const changes = columns.map(({ attname }) => `${attname} = ${earlier(attname, interval)}`);
      await sql(`UPDATE ${schema}.${table} SET ${changes}`);
    },
    /** Another consumer of the same schema with its own pool, which shares no memory with this one. */
    twin: (changes) => consumer({ backend, schema, ...options, ...changes }),
  };
}

/** A point that code under test waits at. It opens at the test's end at the latest. */
export function barrier() {
  let arrive;
  let open;
  const reached = new Promise((resolve) => {
    arrive = resolve;
  });
  const opened = new Promise((resolve) => {
    open = resolve;
  });
  onTestFinished(() => open());
  return {
    reached,
    open,
    wait() {
      arrive();
      return opened;
    },
  };
}

export const times = (count, make) => Promise.all(Array.from({ length: count }, (_, index) => make(index)));

/** Every order of `items`. */
export function orders(items) {
  if (items.length < 2) return [items];
  return items.flatMap((first, index) => orders(items.toSpliced(index, 1)).map((rest) => [first, ...rest]));
}

/** Stops the clock for timeouts, so that only a wake-up can make a worker look. PGlite needs its timers. */
export function stopPolling() {
  if (!defaultBackend.concurrent) return;
  vi.useFakeTimers({ toFake: ['setTimeout', 'clearTimeout'] });
  onTestFinished(() => vi.useRealTimers());
}

export const forever = () => new Promise(() => {});

export function fail(message = 'the handler broke') {
  throw new Error(message);
}
