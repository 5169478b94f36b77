export type Replacement<Self> = (self: Self, args: unknown[], proceed: (args: unknown[]) => unknown) => unknown;

/** Puts `replacement` in front of a method of an object or a prototype. Returns what takes it away again. */
export function replaceMethod<Self extends object>(
  target: Self,
  name: string,
  replacement: Replacement<Self>,
): () => void {
  const own = Object.getOwnPropertyDescriptor(target, name);
  let isInForce = true;

  function method(this: Self, ...args: unknown[]): unknown {
    const proceed = (given: unknown[]) => Reflect.apply(own?.value ?? Object.getPrototypeOf(target)[name], this, given);
    return isInForce ? replacement(this, args, proceed) : proceed(args);
  }

  Object.defineProperty(target, name, { value: method, writable: true, configurable: true });
  return () => {
    isInForce = false;
    // Under a later replacement it has to stay, and only passes calls on.
    if (Reflect.get(target, name) !== method) return;
    if (own) Object.defineProperty(target, name, own);
    else Reflect.deleteProperty(target, name);
  };
}
