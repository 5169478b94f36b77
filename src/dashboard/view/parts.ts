import { html } from 'hono/html';
import type { ErrorRecord } from '../../consumer/records.ts';
import type { EventStatus } from '../../store/events/event.ts';
import type { MessageStatus } from '../../store/messages/records.ts';
import { capitalized, exactTime, relativeTime } from './format.ts';
import { block, type Content, type Html, inline } from './text.ts';

export type Tone = 'good' | 'bad' | 'wait' | 'plain';

export const TONES: Readonly<Record<EventStatus | MessageStatus, Tone>> = {
  completed: 'good',
  sent: 'good',
  failed: 'bad',
  pending: 'wait',
  skipped: 'plain',
};

export function badge(status: keyof typeof TONES): Html {
  return html`<span class="badge ${TONES[status]}">${capitalized(status)}</span>`;
}

/** A line of a row. The default tenant's rows have none. */
export function tenantLine(tenant: string | undefined): Content {
  return tenant !== undefined && html`<small class="line">Tenant <b>${inline(tenant)}</b></small>`;
}

export function ago(time: Date): Html {
  return html`<time datetime="${time.toISOString()}" title="${exactTime(time)}">${relativeTime(time)}</time>`;
}

export function moment(time: Date): Html {
  return html`<time datetime="${time.toISOString()}">${exactTime(time)}</time> <small>${relativeTime(time)}</small>`;
}

export function heading(title: Content, lead: Content, aside?: Content): Html {
  return html`<div class="heading"><div><h1>${title}</h1><p>${lead}</p></div>${aside}</div>`;
}

export function card(title: string, content: Content, aside?: Content): Html {
  return html`<section class="card"><header><h2>${title}</h2>${aside}</header>${content}</section>`;
}

export function notice(tone: Tone, content: Content): Html {
  return html`<p class="notice ${tone}" role="status">${content}</p>`;
}

export function empty(title: string, advice: Content): Html {
  return html`<div class="empty"><h2>${title}</h2><p>${advice}</p></div>`;
}

export function tabs(label: string, choices: readonly { name: string; href: string; isCurrent: boolean }[]): Html {
  const items = choices.map(
    ({ name, href, isCurrent }) => html`<a href="${href}" aria-current="${String(isCurrent)}">${name}</a>`,
  );
  return html`<nav class="tabs" aria-label="${label}">${items}</nav>`;
}

/** Leaves out a fact whose value is `undefined`. */
export function facts(entries: readonly (readonly [name: Content, value: Content])[]): Html {
  const known = entries.filter(([, value]) => value !== undefined);
  return html`<dl class="facts">${known.map(([name, value]) => html`<div><dt>${name}</dt><dd>${value}</dd></div>`)}</dl>`;
}

export function postButton(action: string, label: string, style: 'primary' | 'danger' | 'small'): Html {
  return html`<form method="post" action="${action}"><button class="${style}">${label}</button></form>`;
}

/** Newest first. A run of the same error is shown once, so that a different one stands out. */
export function errorList(errors: readonly ErrorRecord[]): Html {
  const runs: { latest: ErrorRecord; since: Date; count: number }[] = [];
  for (const error of errors.toReversed()) {
    const run = runs.at(-1);
    if (run?.latest.message === error.message) Object.assign(run, { since: error.at, count: run.count + 1 });
    else runs.push({ latest: error, since: error.at, count: 1 });
  }
  const items = runs.map(
    ({ latest, since, count }) => html`<li>
      <p>${moment(latest.at)} ${latest.code && html`<code>${inline(latest.code)}</code>`}
        ${count > 1 && html`<small class="repeats">${count} times, first ${ago(since)}</small>`}</p>
      ${block(latest.message)}
    </li>`,
  );
  return html`<ol class="errors">${items}</ol>`;
}
