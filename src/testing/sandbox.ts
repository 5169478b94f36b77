import { AsyncLocalStorage } from 'node:async_hooks';
import type { Interceptor } from '../attempt/run-handler.ts';
import { type Replacement, replaceMethod } from '../common/replace-method.ts';
import { currentContext } from '../guard/context.ts';
import type { Joining } from '../guard/joining.ts';

interface Scope {
  readonly sandbox: Sandbox;
  /** The copy of the consumer that started the running code. */
  readonly copy?: object | undefined;
  /** Set inside a handler. Unlike the handler's own context, this lasts through `inEmptyContext`. */
  readonly joining?: Joining | undefined;
}

const scopes = new AsyncLocalStorage<Scope | undefined>();

/** The methods that ask the current sandbox first. They always will: a handler's timer can outlive its test. */
const hooked = new WeakMap<object, Set<string>>();

/**
 * All the code that a test consumer starts: handlers, `afterCommit` callbacks, and the timers that they leave behind.
 * For that code alone, methods of the application's objects can be replaced. The test itself still sees the real ones.
 */
export class Sandbox {
  readonly #replacements = new WeakMap<object, Map<string, Replacement<never>>>();
  #refusal: Error | undefined;

  run<T>(work: () => T, copy?: object): T {
    return scopes.run({ sandbox: this, copy }, work);
  }

  /** For code that also serves the test, or the application. */
  leave<T>(work: () => T): T {
    return scopes.run(undefined, work);
  }

  /** Makes every call of a method run in the sandbox. */
  contain(target: object, name: string, copy?: object): void {
    replaceMethod(target, name, (_self, args, proceed) => this.run(() => proceed(args), copy));
  }

  /** Puts `replacement` in front of a method, for the calls that come from this sandbox. */
  replace<Self extends object>(target: Self, name: string, replacement: Replacement<Self>): void {
    this.#replacements.set(target, (this.#replacements.get(target) ?? new Map()).set(name, replacement));
    const names = hooked.get(target) ?? new Set();
    if (!names.has(name)) replaceMethod(target, name, Sandbox.#dispatcher(target, name));
    hooked.set(target, names.add(name));
  }

  /** Static, so that what stays on the target does not keep a sandbox and its database in memory. */
  static #dispatcher(target: object, name: string): Replacement<object> {
    return (self, args, proceed) => {
      const sandbox = scopes.getStore()?.sandbox;
      const replacement = sandbox ? sandbox.#replacements.get(target)?.get(name) : undefined;
      return replacement ? replacement(self as never, args, proceed) : proceed(args);
    };
  }

  readonly intercept: Interceptor = (work) => (context) =>
    scopes.run({ ...scopes.getStore(), sandbox: this, joining: currentContext()?.joining }, work, context);

  get copy(): object | undefined {
    return scopes.getStore()?.copy;
  }

  /** Whether the calling code comes from a handler whose transaction is open, even through `outsideTransaction`. */
  get isInHandler(): boolean {
    return scopes.getStore()?.joining?.guard?.isOpen === true;
  }

  /** Fails the running attempt and the test's delivery, even if the caller swallows the error that this returns. */
  refuse(error: Error): Error {
    this.#refusal ??= error;
    if (this.isInHandler) scopes.getStore()?.joining?.guard?.failure.add(error, false);
    return error;
  }

  /** The first refusal since the last call. */
  takeRefusal(): Error | undefined {
    const refusal = this.#refusal;
    this.#refusal = undefined;
    return refusal;
  }
}
