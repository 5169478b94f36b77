import { within } from '../common/deadline.ts';
import { Refusal, refusalForThrow } from '../common/refusal.ts';
import type { SecretFunction } from '../providers/options.ts';
import type { Provider } from '../providers/provider.ts';
import { isThenable, readSecretAnswer, type TenantSecrets } from '../providers/secret-function.ts';

const MAX_WAIT_MS = 5000;

/** When a request that starts asking now gives up, by `performance.now()`. The event needs the rest of the reply limit. */
export function secretDeadlineOf(provider: Provider): number {
  return performance.now() + Math.min(MAX_WAIT_MS, provider.replyTimeoutMs / 2);
}

/** Rejects with a `Refusal` if the function throws, is late or answers in the wrong form. */
export async function askSecret(
  ask: SecretFunction,
  tenant: string | undefined,
  deadline: number,
): Promise<TenantSecrets> {
  let answered: { readonly answer: unknown } | undefined;
  const waitMs = Math.max(0, Math.round(deadline - performance.now()));
  try {
    const given: unknown = ask({ tenant });
    answered = isThenable(given)
      ? await within(
          waitMs,
          Promise.resolve(given).then((answer) => ({ answer })),
        )
      : { answer: given };
  } catch (thrown) {
    throw refusalForThrow('secret_unavailable', 'The option "secret" threw.', thrown);
  }
  if (answered) return readSecretAnswer(answered.answer, tenant);
  throw new Refusal('secret_unavailable', 'The option "secret" did not answer in time. Have it cache secrets.', {
    waitMs,
  });
}
