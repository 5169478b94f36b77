import { HookonceError } from '../../common/errors.ts';
import type { Driver } from '../../drivers/driver.ts';
import type { Sandbox } from '../sandbox.ts';

/** `on` is no use of a database, and `current` already answers for the copy. */
const LEFT_ALONE = ['on', 'current'];

const NOT_REDIRECTED =
  'Code in a test consumer made your real consumer, or another on its pool, use the real database, which was refused. ' +
  "Call a method on the consumer itself, as in `hooks.events.get(…)`, and it goes to the test's copy.";

/** Each method of a consumer, with the way to find the object that has it in any consumer. */
function methodsOf(hooks: object): { name: string; ownerIn: (hooks: object) => object }[] {
  const owners = [(any: object) => any, (any: object) => Object(any).events, (any: object) => Object(any).messages];
  return owners.flatMap((ownerIn) =>
    Object.entries(ownerIn(hooks))
      .filter(([name, value]) => typeof value === 'function' && !LEFT_ALONE.includes(name))
      .map(([name]) => ({ name, ownerIn })),
  );
}

/** Makes all that `copy` does happen in the sandbox. */
export function containCopy(copy: object, receiver: object, sandbox: Sandbox): void {
  for (const { name, ownerIn } of methodsOf(copy)) sandbox.contain(ownerIn(copy), name, copy);
  // The adapters call this directly.
  sandbox.contain(receiver, 'receive', copy);
}

/** Sends the sandbox's calls of the real consumer's methods to the copy. */
export function redirectConsumer(hooks: object, driver: Driver<unknown>, sandbox: Sandbox): void {
  for (const { name, ownerIn } of methodsOf(hooks)) {
    if (Object.isFrozen(ownerIn(hooks))) continue;
    sandbox.replace(ownerIn(hooks), name, (_self, args, proceed) => {
      const { copy } = sandbox;
      return copy ? Object(ownerIn(copy))[name](...args) : proceed(args);
    });
  }
  // For a method that was taken from its consumer earlier, and for a second consumer.
  sandbox.replace(driver, 'transaction', async () => {
    throw sandbox.refuse(new HookonceError('invalid_state', NOT_REDIRECTED));
  });
}
