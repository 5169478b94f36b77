import { checkOptions, invalidOption, isRecord, type Rule } from '../common/check.ts';
import { hasCode } from '../common/errors.ts';
import { PermanentFailure } from '../common/handler-errors.ts';
import { type Mailbox, oneLine, parseMailbox } from './mailbox.ts';

/** What `outbox.add` takes for an email: at least `to`, `subject`, and `text` or `html`. */
export type Email = EmailFields & ({ readonly text: string } | { readonly html: string });

interface EmailFields {
  /** `ann@example.com` or `Ann <ann@example.com>`. Several go in an array, never in one string. */
  readonly to: Addresses;
  /** Default: the sender's option `from`. */
  readonly from?: string | undefined;
  readonly cc?: Addresses | undefined;
  readonly bcc?: Addresses | undefined;
  readonly replyTo?: Addresses | undefined;
  readonly subject: string;
  readonly text?: string | undefined;
  readonly html?: string | undefined;
  /** Further headers, such as `List-Unsubscribe`. */
  readonly headers?: Readonly<Record<string, string>> | undefined;
}

type Addresses = string | readonly string[];

/** An email whose every part is safe in its header. What is empty is `undefined`, since services refuse empty parts. */
export interface CheckedEmail {
  readonly from: Mailbox;
  readonly to: Mailbox[];
  readonly cc: Mailbox[] | undefined;
  readonly bcc: Mailbox[] | undefined;
  readonly replyTo: Mailbox[] | undefined;
  readonly subject: string;
  readonly text: string | undefined;
  readonly html: string | undefined;
  readonly headers: [name: string, value: string][] | undefined;
}

const WHERE = 'The email cannot be sent';
const HEADER_NAME = /^[a-z\d][\w-]*$/i;
/** These would add recipients, change how the body is read, or replace the idempotency key. */
const RESERVED_HEADER =
  /^(from|to|cc|bcc|reply-to|subject|content-type|content-transfer-encoding|message-id|resend-idempotency-key)$/i;

export const aString: Rule = { test: (value) => typeof value === 'string', expected: 'a string' };

export const aMailbox: Rule = {
  test: (value) => typeof value === 'string' && parseMailbox(value) !== undefined,
  expected: 'one address, as in "ann@example.com" or "Ann <ann@example.com>"',
};

const someMailboxes: Rule = {
  test: (value) => [value].flat().every(aMailbox.test),
  expected: `${aMailbox.expected}, or an array of them`,
};

const RULES: Record<keyof EmailFields, Rule> = {
  to: { ...someMailboxes, required: true },
  from: aMailbox,
  cc: someMailboxes,
  bcc: someMailboxes,
  replyTo: someMailboxes,
  subject: { test: (value) => typeof value === 'string' && oneLine(value) !== '', expected: 'text', required: true },
  text: aString,
  html: aString,
  headers: {
    test: (value) => isRecord(value) && Object.values(value).every(aString.test),
    expected: 'an object of strings',
  },
};

/** A stored payload never changes, so whatever is wrong with it is a `PermanentFailure`. */
export function checkEmail(email: Email, defaultFrom: string | undefined): CheckedEmail {
  try {
    if (!isRecord(email)) throw invalidOption(WHERE, 'the payload must be an object, such as { to, subject, text }.');
    checkOptions(WHERE, email, RULES);
    return normalize(email, defaultFrom);
  } catch (error) {
    throw hasCode(error, 'invalid_option') ? new PermanentFailure(error.message) : error;
  }
}

function normalize(email: Email, defaultFrom: string | undefined): CheckedEmail {
  const from = parseMailbox(email.from ?? defaultFrom ?? '');
  if (!from) throw invalidOption(WHERE, 'there is no "from". Give one to the sender, or in the payload.');
  if (!email.text && !email.html) throw invalidOption(WHERE, 'it needs "text" or "html".');
  // SendGrid refuses an address that appears twice, as when a customer is also the one in `bcc`.
  const recipients = new Set<string>();
  const to = unseen(email.to, recipients);
  if (!to) throw invalidOption(WHERE, '"to" is an empty array.');
  return {
    from,
    to,
    cc: unseen(email.cc, recipients),
    bcc: unseen(email.bcc, recipients),
    replyTo: unseen(email.replyTo, new Set()),
    subject: oneLine(email.subject),
    text: email.text || undefined,
    html: email.html || undefined,
    headers: unlessEmpty(Object.entries(email.headers ?? {}).map(checkHeader)),
  };
}

/** The mailboxes that are not in `seen`, which gains them. */
function unseen(addresses: Addresses | undefined, seen: Set<string>): Mailbox[] | undefined {
  const mailboxes = [addresses ?? []].flat().flatMap((text) => parseMailbox(text) ?? []);
  const isNew = (address: string) => !seen.has(address) && seen.add(address);
  return unlessEmpty(mailboxes.filter(({ address }) => isNew(address.toLowerCase())));
}

function checkHeader([name, value]: [string, string]): [string, string] {
  if (!HEADER_NAME.test(name)) throw invalidOption(WHERE, 'a name in "headers" may hold letters, digits, - and _.');
  if (RESERVED_HEADER.test(name)) throw invalidOption(WHERE, `"headers" may not set ${name}.`);
  return [name, oneLine(value)];
}

function unlessEmpty<T>(list: T[]): T[] | undefined {
  return list.length > 0 ? list : undefined;
}
