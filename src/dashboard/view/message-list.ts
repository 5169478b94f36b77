import { html } from 'hono/html';
import type { MessageRecord } from '../../consumer/records.ts';
import { isUnfinished } from '../filters.ts';
import type { Links } from '../links.ts';
import { ago, badge, errorList, facts, moment, notice, postButton, tenantLine } from './parts.ts';
import { type Content, type Html, inline, json } from './text.ts';

const MAX_PAYLOAD_LENGTH = 5000;

/** Rows that open to show the rest. After a retry, the browser returns to `back`. */
export function messageList(links: Links, messages: readonly MessageRecord[], back: string): Html {
  return html`<ul class="messages">${messages.map((message) => messageRow(links, message, back))}</ul>`;
}

export function resendNotice(done: string | undefined): Content {
  return (
    done === 'resend' && notice('good', 'The message is queued. A worker sends it under the same idempotency key.')
  );
}

function messageRow(links: Links, message: MessageRecord, back: string): Html {
  const { id, status, payload } = message;
  const error = isUnfinished(status) && message.errors.at(-1);
  // One that has not been tried may be delayed on purpose, and a retry would send it early.
  const isUntried = status === 'pending' && message.errors.length === 0;
  const canRetry = status !== 'sent' && !isUntried && payload !== undefined;
  return html`<li>
    <details>
      <summary>
        <span>
          <span class="line"><b>${inline(message.kind, 80)}</b> <code>${id}</code></span>
          ${tenantLine(message.tenant)}
          ${error && html`<span class="line why">${inline(error.message, 160)}</span>`}
        </span>
        ${badge(status)}${ago(message.createdAt)}
      </summary>
      ${messageDetails(links, message)}
    </details>
    ${canRetry && postButton(links.to('/outbox/retry', { id, back }), 'Retry', 'small')}
  </li>`;
}

function messageDetails(links: Links, message: MessageRecord): Html {
  const { tenant, source, eventId, key, dueAt, errors, payload } = message;
  const origin =
    source && eventId
      ? html`<a href="${links.event({ tenant, source, id: eventId })}"><code>${inline(eventId, 80)}</code></a>`
      : html`<code>hooks.once</code>`;
  return html`<div class="opened">
    ${facts([
      ['Tenant', tenant && html`<a href="${links.to('/outbox', { tenant })}">${inline(tenant)}</a>`],
      ['Added by', origin],
      ['Idempotency key', html`<code>${message.id}</code>`],
      ['Key', key && html`<code>${inline(key)}</code>`],
      ['Attempts', message.attempts],
      ['Last change', moment(message.updatedAt)],
      ['Next attempt', dueAt && moment(dueAt)],
    ])}
    ${errors.length > 0 && errorList(errors)}
    ${payload === undefined ? html`<p class="cut">Its payload has been pruned.</p>` : json(payload, MAX_PAYLOAD_LENGTH)}
  </div>`;
}
