import { invalidOption } from '../common/check.ts';
import { type Replacement, replaceMethod } from '../common/replace-method.ts';
import { inCallbackScope } from '../guard/context.ts';
import type { Session } from '../guard/session.ts';

// A seam is a library's method that hookonce wraps (monkey-patches). Outside a handler, it just passes the call on.

/** On each object with seams: their names. In the global registry, so that a second copy of hookonce adds none. */
const SEAMS = Symbol.for('hookonce.seams.1');

/** What a driver calls itself in an error, and the versions of its library that it knows. */
export interface Library {
  readonly where: string;
  readonly versions: string;
}

/** Throws unless the members that a driver relies on are there. `what` names them. */
export function checkShape({ where, versions }: Library, isKnown: unknown, what: string): void {
  if (isKnown) return;
  const problem = `this instance lacks ${what}, which hookonce needs to keep its queries in the event's transaction.`;
  throw invalidOption(where, `${problem} hookonce knows ${versions}.`);
}

/** Puts `replacement` in front of a method, unless that seam is there already. */
export function addSeam<Self extends object>(
  library: Library,
  target: Self,
  name: string,
  replacement: Replacement<Self>,
): void {
  const seams: Set<string> = Object.getOwnPropertyDescriptor(Object(target), SEAMS)?.value ?? new Set();
  if (seams.has(name)) return;
  checkShape(library, typeof Object(target)[name] === 'function', `the method ${name}`);
  if (!Object.isExtensible(target) || Object.getOwnPropertyDescriptor(target, name)?.configurable === false) {
    const problem = "this instance is frozen or sealed, so its queries cannot join the event's transaction.";
    throw invalidOption(library.where, `${problem} Leave out Object.freeze and Object.seal.`);
  }
  replaceMethod(target, name, replacement);
  Object.defineProperty(target, SEAMS, { value: seams.add(name) });
}

/** Lets the guard tell the code inside a library's `transaction(callback)` from the code beside it. */
export function scopeCallbacks(library: Library, target: object, name: string, isImplicit = false): void {
  addSeam(library, target, name, (_self, args, proceed) => inCallbackScope(() => proceed(args), isImplicit));
}

/** A method of `tx` that fails the attempt when it is called. */
export function refusal(session: Session, method: string, remedy: string): () => never {
  return () => {
    throw session.refuse(`tx.${method}() is not allowed. ${remedy}`);
  };
}
