import { ignore } from '../../common/errors.ts';
import { inEmptyContext } from '../../guard/context.ts';
import type { Session } from '../../guard/session.ts';
import type { TxGuard } from '../../guard/tx-guard.ts';
import { refusal } from '../seams.ts';
import {
  type Handler,
  handlerOf,
  type Instance,
  isQuery,
  markHandled,
  type Query,
  type ReservedSql,
  type Sql,
} from './internals.ts';
import { type OnEnd, readFileOf, sendQuery } from './send.ts';

// Each `sql` that a handler's code gets: `tx`, that of a transaction of its own, and a reserved one.

/** On a `Handler` whose queries the seam leaves where they are going. */
export const IS_ROUTED: unique symbol = Symbol.for('hookonce.postgres-js.routed.1');

/** What every `sql` has, beside the ways to make a query. */
const HELPERS = ['types', 'typed', 'array', 'json', 'identifier'];
const ROLLBACK_CALLED = Symbol('rollback');

interface Sender {
  readonly instance: Instance;
  readonly session: Session;
  readonly send: (query: Query, onEnd?: OnEnd) => void;
}

export function guardTx(instance: Instance, session: Session): Sql {
  const send: Sender['send'] = (query, onEnd = ignore) => sendQuery(instance, session, query, onEnd);
  return transactionSql({ instance, session, send }, send, refusal(session, 'rollback', 'Throw to roll back.'));
}

/** In place of `sql.begin`. `throwIfCancelled` is called once the transaction has started. */
export function joinedBegin(
  instance: Instance,
  guard: TxGuard,
  args: unknown[],
  throwIfCancelled: () => void,
): Promise<unknown> {
  const { release, ...sender } = checkOut(instance, guard);
  return runTransaction(sender, modesIn(args), (sql) => {
    throwIfCancelled();
    return (args.at(-1) as (sql: Sql) => unknown)(sql);
  }).finally(release);
}

/** In place of `sql.reserve`. */
export function joinedReserve(instance: Instance, guard: TxGuard): ReservedSql {
  const { send, release } = checkOut(instance, guard);
  const disposable = { [Symbol.dispose]: release, [Symbol.asyncDispose]: async () => release() };
  return Object.assign(makeSql(instance, send), { release }, instance.version === 4 && disposable);
}

/** A session that the code may keep beyond the event: after a commit, its queries take a real connection. */
function checkOut(instance: Instance, guard: TxGuard): Sender & { release(): void } {
  const session = guard.checkOut();
  let real: Promise<ReservedSql> | undefined;
  let isReleased = false;

  async function handlerAfterOutcome(): Promise<Handler> {
    await guard.joining.inside();
    if (isReleased) return instance.handler;
    real ??= inEmptyContext(() => instance.sql.reserve());
    return handlerOf(await real);
  }

  function send(query: Query, onEnd: OnEnd = ignore): void {
    if (guard.isOpen) sendQuery(instance, session, query, onEnd);
    else void sendAfterOutcome(query);
  }

  async function sendAfterOutcome(query: Query): Promise<void> {
    try {
      const handler = await handlerAfterOutcome();
      readFileOf(query);
      inEmptyContext(() => handler(query));
    } catch (error) {
      real = undefined;
      markHandled(query);
      query.reject(error);
    }
  }

  function release(): void {
    if (isReleased) return;
    isReleased = true;
    session.release();
    real?.then((reserved) => inEmptyContext(() => reserved.release()), ignore);
  }
  return { instance, session, send, release };
}

/** Runs the callback of `begin` or `savepoint` in a savepoint, and ends it as postgres.js would. */
async function runTransaction(sender: Sender, modes: string, callback: (sql: Sql) => unknown): Promise<unknown> {
  const { session } = sender;
  const { failure } = session.guard;
  const errors = new Set<unknown>();
  let result: Promise<unknown> | undefined;
  let stop: ((reason: unknown) => void) | undefined;

  const send = (query: Query) => sender.send(query, (error) => errors.add(error));
  const ended = session.transaction(
    () =>
      new Promise((resolve, reject) => {
        stop = reject;
        result = run().finally(() => {
          stop = undefined;
        });
        result.then(resolve, reject);
      }),
    modes,
  );
  const undone = ended.then(ignore, (error: unknown) =>
    error === ROLLBACK_CALLED ? undefined : Promise.reject(error),
  );

  async function run(): Promise<unknown> {
    const returned = callback(transactionSql(sender, send, rollback));
    const value = await (Array.isArray(returned) ? Promise.all(returned) : returned);
    // A callback that swallowed an error of its own queries is rolled back, and its caller gets that error.
    if (failure.exists && errors.has(failure.error)) throw failure.error;
    return value;
  }

  function rollback(): Promise<void> {
    if (!stop) throw session.refuse('rollback() was called on a transaction that had ended.');
    stop(ROLLBACK_CALLED);
    return undone;
  }

  await undone;
  return result;
}

function transactionSql(sender: Sender, send: (query: Query) => unknown, rollback: () => unknown): Sql {
  /** Takes a callback, with or without a name before it, or a template. */
  function savepoint(...args: unknown[]): Promise<unknown> {
    const isTemplate = Array.isArray(args[0]);
    return nest('', isTemplate ? (sql) => sql(...args) : (args.at(-1) as (sql: Sql) => unknown));
  }

  function nest(modes: string, callback: (sql: Sql) => unknown): Promise<unknown> {
    const result = runTransaction(sender, modes, callback);
    result.catch(ignore);
    return result;
  }

  const begin = (...args: unknown[]) => nest(modesIn(args), args.at(-1) as (sql: Sql) => unknown);
  const prepare = refusal(sender.session, 'prepare', 'Return to commit, or run it in outsideTransaction.');
  const { instance } = sender;
  return Object.assign(makeSql(instance, send), { savepoint, prepare }, instance.version === 4 && { begin, rollback });
}

/** An `sql` whose queries the instance makes, and `send` runs. */
function makeSql({ sql: root, handler: rootHandler }: Instance, send: (query: Query) => unknown): Sql {
  const handler: Handler = Object.assign((query: Query) => void send(query), rootHandler, { [IS_ROUTED]: true });
  const routing =
    (make: Sql) =>
    (...args: unknown[]) => {
      const made = Reflect.apply(make, root, args);
      return isQuery(made) ? Object.assign(made, { handler }) : made;
    };

  const members = Object(root);
  const sql = Object(routing(root));
  for (const name of HELPERS) if (name in root) sql[name] = members[name];
  for (const name of ['unsafe', 'file', 'batch']) if (name in root) sql[name] = routing(members[name]);
  sql.notify = async (channel: string, payload: unknown) => await sql`select pg_notify(${channel}, ${`${payload}`})`;
  return sql;
}

/** The modes of BEGIN among the arguments of `begin`, with only the characters that postgres.js keeps. */
function modesIn(args: unknown[]): string {
  return args.length > 1 ? String(args[0]).replace(/[^a-z ]/gi, '') : '';
}
