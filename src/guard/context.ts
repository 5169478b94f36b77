import { AsyncLocalStorage, AsyncResource } from 'node:async_hooks';
import { aFunction, checkValue } from '../common/check.ts';
import type { Joining } from './joining.ts';

/** Identifies the code that runs inside one savepoint. */
export interface Scope {
  /** True if a library's `transaction(callback)` marks where it starts and ends. False for a BEGIN sent as SQL. */
  readonly isCallback: boolean;
  /** The library opens it unasked, around one write. So an enclosing transaction cannot take it for nested work. */
  readonly isImplicit?: boolean;
  /** `unused` until its savepoint is sent. */
  state: 'unused' | 'open' | 'ended';
  /** Set when a callback's savepoint is rolled back, so that work which the callback left running can be refused. */
  rolledBack?: { readonly sessionId: number; readonly isShared: boolean };
}

/** The scopes that led to the running code, outermost first, each with the id of the last call that marked it. */
export type Scopes = ReadonlyMap<Scope, number>;

/** Timers and sockets keep the context that they were made in, so nothing large may be reachable from it for long. */
export interface Context {
  /** Set inside a handler. */
  readonly joining?: Joining;
  readonly scopes: Scopes;
  /** Within `outsideTransaction`. */
  readonly isOutside?: boolean;
  /** Set while a library opens one of our transactions: the connection that its pool is to give it, once. */
  readonly reserved?: { readonly pool: object; client: unknown };
}

/** In the global registry, since a bundler may put two copies of hookonce in one process. */
const STORAGE = Symbol.for('hookonce.context.1');
let storage: AsyncLocalStorage<Context | undefined> | undefined;

function contexts(): AsyncLocalStorage<Context | undefined> {
  const registry = globalThis as { [STORAGE]?: typeof storage };
  storage ??= registry[STORAGE] ??= new AsyncLocalStorage();
  return storage;
}

export const NO_SCOPES: Scopes = new Map();

export function currentContext(): Context | undefined {
  return contexts().getStore();
}

export function inContext<T>(context: Context | undefined, work: () => T): T {
  return context === currentContext() ? work() : contexts().run(context, work);
}

/** For code that also serves other callers, which must not be drawn into the transaction of the one that started it. */
export function inEmptyContext<T>(work: () => T): T {
  return inContext(undefined, work);
}

/** Keeps `callback` in its caller's context. A library would call it in the context of a socket. */
export function bindContext<Args extends unknown[], T>(callback: (...args: Args) => T): (...args: Args) => T {
  return AsyncResource.bind(callback);
}

/** Runs a library's `transaction(callback)`. The first BEGIN or SAVEPOINT that it sends belongs to the new scope. */
export function inCallbackScope<T>(work: () => T, isImplicit = false): T {
  const context = currentContext();
  return context?.joining
    ? contexts().run(withScope(context, { isCallback: true, isImplicit, state: 'unused' }, 0), work)
    : work();
}

/** Marks the calling function, and all that it calls from now on, as inside `scope`. */
export function enterScope(scope: Scope, callId: number): void {
  const context = currentContext();
  if (context) contexts().enterWith(withScope(context, scope, callId));
}

function withScope(context: Context, scope: Scope, callId: number): Context {
  const kept = [...context.scopes].filter(([outer]) => outer.state !== 'ended' || outer.rolledBack);
  return { ...context, scopes: new Map(kept).set(scope, callId) };
}

/**
 * Runs `work` as if no handler had called it: its queries take a connection of their own, and stay if the event is
 * rolled back. They run again when the event does. On a pool of 1 they reject, since the event holds the connection.
 */
export async function outsideTransaction<T>(work: () => T): Promise<Awaited<T>> {
  checkValue('outsideTransaction', 'work', work, aFunction);
  const context = currentContext();
  // Awaited in the new context, since an ORM's query starts only when it is awaited.
  return await inContext(context && { ...context, isOutside: true }, async () => await work());
}
