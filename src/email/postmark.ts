import { PermanentFailure } from '../common/handler-errors.ts';
import { type Answer, failureByStatus } from './answer.ts';
import { aString } from './email.ts';
import { type HttpSenderOptions, httpSender } from './http-sender.ts';
import { formatMailbox, type Mailbox } from './mailbox.ts';
import type { EmailSender } from './sender.ts';

interface PostmarkOptions extends HttpSenderOptions {
  /** The id of a message stream. Default: the server's transactional stream. */
  readonly messageStream?: string | undefined;
}

/** Sends through Postmark, with a server token as `apiKey`. If Postmark's answer is lost, the retry sends a copy. */
export function postmarkSender(options: PostmarkOptions): EmailSender {
  return httpSender(options, {
    name: 'Postmark',
    baseUrl: 'https://api.postmarkapp.com',
    path: '/email',
    rules: { messageStream: aString },
    headers: (apiKey) => ({ 'x-postmark-server-token': apiKey }),
    body: ({ from, to, cc, bcc, replyTo, subject, text, html, headers }, idempotencyKey) => ({
      From: formatMailbox(from),
      To: joined(to),
      Cc: joined(cc),
      Bcc: joined(bcc),
      ReplyTo: joined(replyTo),
      Subject: subject,
      TextBody: text,
      HtmlBody: html,
      Headers: headers?.map(([Name, Value]) => ({ Name, Value })),
      MessageStream: options.messageStream,
      // It prevents no copy, but lets a person search for one.
      Metadata: { idempotency_key: idempotencyKey },
    }),
    failure,
  });
}

function joined(mailboxes: Mailbox[] | undefined): string | undefined {
  return mailboxes?.map(formatMailbox).join(', ');
}

function failure(answer: Answer): Error | undefined {
  return failureByStatus(answer) ?? (answer.json.ErrorCode ? new PermanentFailure(answer.summary) : undefined);
}
