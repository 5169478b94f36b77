import { inspect } from 'node:util';

const MAX_CAUSES = 5;

export interface ErrorDescription {
  readonly message: string;
  readonly code?: string;
  readonly stack?: string;
}

/** The thrown value and its causes, outermost first. Libraries wrap the error that matters. */
export function causesOf(thrown: unknown): unknown[] {
  const chain = [thrown];
  let link = thrown;
  while (link instanceof Error && chain.length < MAX_CAUSES) {
    // A refused connection to a name with several addresses is an AggregateError with no message.
    link = link.cause ?? (link instanceof AggregateError ? link.errors[0] : undefined);
    if (link === undefined) break;
    chain.push(link);
  }
  return chain;
}

/** Reduces anything thrown to text. An error's other properties are left out, since they often hold credentials. */
export function describeError(thrown: unknown): ErrorDescription {
  try {
    const chain = causesOf(thrown);
    let message = '';
    for (const part of chain.map(messageOf)) {
      if (!message.includes(part)) message += message ? `: ${part}` : part;
    }
    const code = chain.map((link) => Object(link).code).find((value) => typeof value === 'string');
    const stack = thrown instanceof Error && typeof thrown.stack === 'string' ? thrown.stack : undefined;
    return { message: message || 'An error without a message.', code, stack };
  } catch {
    return { message: 'A thrown value that cannot be read.' };
  }
}

function messageOf(link: unknown): string {
  if (typeof link === 'string') return link;
  const { message } = Object(link);
  if (typeof message === 'string') return message;
  const isObject = typeof link === 'object' && link !== null;
  return isObject ? `A thrown object with the keys ${inspect(Object.keys(link))}.` : inspect(link);
}
