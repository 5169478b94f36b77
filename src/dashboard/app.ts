import { type Context, Hono } from 'hono';
import { bodyLimit } from 'hono/body-limit';
import { HookonceError } from '../common/errors.ts';
import type { Access } from './access.ts';
import type { EventName } from './links.ts';
import { isHttps, senderOf } from './origin.ts';
import { eventPage } from './pages/event.ts';
import { eventsPage } from './pages/events.ts';
import { loginPage } from './pages/login.ts';
import { outboxPage } from './pages/outbox.ts';
import { overviewPage } from './pages/overview.ts';
import { errorPage, foreignPage, notFoundPage } from './pages/problem.ts';
import type { Site } from './site.ts';
import { render, type View } from './view/layout.ts';

const MAX_FORM_BYTES = 64 * 1024;

/** The routes. Order matters: all that follows the guard needs the token or a session. */
export function createApp(site: Site, access: Access): { fetch(request: Request): Response | Promise<Response> } {
  const { hooks, links } = site;
  const show = (c: Context, view: View) => c.html(render(links, view), view.status ?? 200, view.headers);
  const redirect = (c: Context, address: string) => c.redirect(address, 303);
  const app = new Hono({ strict: false }).basePath(links.base);

  app.post('*', async (c, next) => (senderOf(c.req.raw) === 'foreign' ? show(c, foreignPage(links)) : next()));

  app.post('/login', bodyLimit({ maxSize: MAX_FORM_BYTES, onError: (c) => c.text('Too large.', 413) }), async (c) => {
    const form = new URLSearchParams(await c.req.text());
    const next = links.back(form.get('next') ?? undefined);
    if (!access.isToken(form.get('token') ?? '')) return show(c, loginPage(links, next, 'That is not the token.'));
    c.header('set-cookie', access.startSession(isHttps(c.req.raw)));
    return redirect(c, next);
  });

  app.post('/logout', (c) => {
    c.header('set-cookie', access.endSession(isHttps(c.req.raw)));
    return redirect(c, links.to('/'));
  });

  app.use(async function guard(c, next) {
    const request = c.req.raw;
    const isChange = request.method === 'POST';
    if (access.hasBearer(request)) return next();
    // A browser adds the cookie to anyone's request, so a change must also be known to come from our own page.
    if (access.hasSession(request))
      return isChange && senderOf(request) !== 'own' ? show(c, foreignPage(links)) : next();
    const { pathname, search } = new URL(request.url);
    const problem = isChange ? 'You are signed out, so nothing was changed.' : undefined;
    return show(c, loginPage(links, links.back(pathname + search), problem));
  });

  app.get('/', async (c) => show(c, await overviewPage(site, c.req.query())));
  app.get('/events', async (c) => show(c, await eventsPage(site, c.req.query())));
  app.get('/event', async (c) => show(c, await eventPage(site, keyOf(c), c.req.query('done'))));
  app.get('/outbox', async (c) => show(c, await outboxPage(site, c.req.query())));
  app.get('/login', (c) => redirect(c, links.to('/')));

  app.get('/event/body', async (c) => {
    const { tenant, source, id } = keyOf(c);
    const body = (await hooks.events.get(source, id, { tenant }))?.body;
    if (body === undefined) throw new HookonceError('not_found', 'That body is not on record, or has been pruned.');
    return c.text(body, 200, { 'content-disposition': 'attachment; filename="event.txt"' });
  });

  for (const action of ['retry', 'skip'] as const) {
    app.post(`/event/${action}`, async (c) => {
      const key = keyOf(c);
      await hooks.events[action](key.source, key.id, { tenant: key.tenant });
      return redirect(c, links.event(key, '', { done: action }));
    });
  }

  app.post('/outbox/retry', async (c) => {
    await hooks.messages.retry(c.req.query('id') ?? '');
    return redirect(c, links.back(c.req.query('back') ?? links.to('/outbox'), { done: 'resend' }));
  });

  app.notFound((c) => show(c, notFoundPage(links)));
  app.onError((error, c) => show(c, errorPage(links, error, c.req.raw)));
  return app;
}

function keyOf({ req }: Context): EventName {
  return { tenant: req.query('tenant') || undefined, source: req.query('source') ?? '', id: req.query('id') ?? '' };
}
