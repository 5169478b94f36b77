import { setImmediate } from 'node:timers/promises';
import { untilAborted } from '../../common/deadline.ts';
import { inEmptyContext } from '../../guard/context.ts';
import { destinationOf, handled } from '../../guard/joining.ts';
import type { Session } from '../../guard/session.ts';
import type { Answer, Driver, Statement } from '../driver.ts';
import { checkLibrary } from '../libraries.ts';
import { addSeam, refusal } from '../seams.ts';

/** The parts of PGlite's `Transaction` that we use. Describing them keeps PGlite out of every other user's build. */
interface PGliteTransaction {
  query(sql: string, values?: unknown[], options?: object): Promise<{ rows: unknown[] }>;
  exec(sql: string, options?: object): Promise<unknown>;
  sql(parts: TemplateStringsArray, ...values: unknown[]): Promise<unknown>;
  readonly closed: boolean;
}

interface PGlite<Tx> {
  transaction<T>(work: (tx: Tx) => Promise<T>): Promise<T>;
}

const LIBRARY = { where: 'pgliteDriver', versions: 'PGlite 0.6' };

// The instance's own parsers and serializers are for its owner's queries.
const TEXT = 25;
const BYTEA = 17;
const UNCONVERTED = {
  rowMode: 'array',
  parsers: { [TEXT]: String },
  serializers: { [TEXT]: String, [BYTEA]: (bytes: Uint8Array) => `\\x${Buffer.from(bytes).toString('hex')}` },
};

/** Runs hookonce on PGlite, PostgreSQL inside the process, for demos and tests. `tx` is PGlite's `Transaction`. */
export function pgliteDriver<Tx extends PGliteTransaction>(db: PGlite<Tx>): Driver<Tx> {
  checkLibrary('pgliteDriver', db);
  joinPglite(db);
  return {
    connections: 1,
    instances: () => [db],
    async transaction(work, { signal }, isolation) {
      let opened = () => {};
      const open = new Promise<void>((resolve) => {
        opened = resolve;
      });
      const ended = db.transaction(async (tx) => {
        signal.throwIfAborted();
        opened();
        await tx.query(`SET TRANSACTION ISOLATION LEVEL ${isolation}`);
        return work({
          connection: tx,
          run: (statements) => run(tx, statements),
          guardTx: (session) => guardTx(tx, session) as Tx,
        });
      });
      // Only the wait for the connection can hang: once open, `work` itself watches the signal.
      await untilAborted(Promise.race([open, ended]), signal);
      // Yield to the event loop, or a busy worker would keep every timer from firing, even a drain's deadline.
      return ended.finally(setImmediate);
    },
  };
}

async function run(tx: PGliteTransaction, statements: readonly Statement[]): Promise<Answer[]> {
  const answers: Answer[] = [];
  for (const { text, values } of statements) {
    const { rows } = await tx.query(text, [...values], UNCONVERTED);
    answers.push((rows as Answer[][])[0]?.[0] ?? null);
  }
  return answers;
}

function guardTx(tx: PGliteTransaction, session: Session): PGliteTransaction {
  const send = <T>(sql: string, values: unknown, run: (rewritten: string) => Promise<T>) =>
    session.query(sql, (rewritten) => run(rewritten).finally(letTimersRun), { values });
  const guarded: PGliteTransaction = {
    query: (sql, values, options) => send(sql, values, (rewritten) => tx.query(rewritten, values, options)),
    exec: (sql, options) => send(sql, [], (rewritten) => tx.exec(rewritten, options)),
    sql(parts, ...values) {
      const sql = templateText(parts, values);
      return send(sql, values, (rewritten) => (rewritten === sql ? tx.sql(parts, ...values) : tx.query(rewritten)));
    },
    get closed() {
      return tx.closed;
    },
  };
  return Object.assign(guarded, {
    rollback: refusal(session, 'rollback', 'Throw to roll back.'),
    listen: refusal(session, 'listen', 'It would outlive the event. Listen on the PGlite instance.'),
  });
}

/** Sends the instance's own queries and transactions, when a handler makes them, through the event's transaction. */
function joinPglite(db: object): void {
  for (const name of ['query', 'exec', 'sql', 'transaction'] as const) {
    addSeam(LIBRARY, db, name, (_self, args, proceed) => {
      const destination = destinationOf(db);
      const onInstance = () => inEmptyContext(() => proceed(args));
      if (!destination) return proceed(args);
      if (destination instanceof Promise) return handled(destination.then(onInstance));

      const session = destination.checkOut();
      const tx = guardTx(destination.connection as PGliteTransaction, session);
      const result: Promise<unknown> =
        name === 'transaction'
          ? session.transaction(() => (args[0] as (tx: unknown) => unknown)(tx))
          : Reflect.apply(tx[name], tx, args);
      return handled(result.finally(() => session.release()));
    });
  }
}

/** PGlite never yields to the event loop, so a handler's deadline could not fire. Timers run between two immediates. */
async function letTimersRun(): Promise<void> {
  await setImmediate();
  await setImmediate();
}

/** The SQL that a tagged template spells, including PGlite's `raw`, `identifier` and `sql` fragments. */
function templateText(parts: readonly string[], values: readonly unknown[]): string {
  return parts.reduce((text, part, index) => {
    const fragment = Object(values[index - 1]);
    if (fragment._templateType === 'part') return text + fragment.str + part;
    if (fragment._templateType === 'container') return text + templateText(fragment.strings, fragment.values) + part;
    return `${text}$1${part}`;
  });
}
