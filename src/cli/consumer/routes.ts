import type { IncomingMessage, RequestListener, ServerResponse } from 'node:http';
import { toNodeHandler } from '../../adapters/node.ts';
import { within } from '../../common/deadline.ts';
import { codeOf } from '../failure.ts';
import { pathOf } from './address.ts';
import type { Config } from './config.ts';

export const HEALTH_PATH = '/health';
export const DASHBOARD_PATH = '/dashboard';

const HEALTH_MS = 3000;

/** All that `serve` answers. */
export function createRoutes(config: Config, dashboard?: RequestListener): RequestListener {
  const routes = new Map<string, RequestListener>([[HEALTH_PATH, healthRoute(config)]]);
  /** By the path that comes before the tenant. */
  const tenantRoutes = new Map<string, RequestListener>();
  for (const [source, { secretFunction }] of config.sources) {
    routes.set(pathOf(source), toNodeHandler(config.hooks, source));
    if (secretFunction) tenantRoutes.set(pathOf(source), toNodeHandler(config.hooks, source, { tenant: tenantIn }));
  }

  return (request, response) => {
    const path = pathIn(request);
    const parent = path.slice(0, path.lastIndexOf('/'));
    const route = `${path}/`.startsWith(`${DASHBOARD_PATH}/`)
      ? dashboard
      : (routes.get(path) ?? tenantRoutes.get(parent));
    if (route) route(request, response);
    else reply(response, 404, { error: path.startsWith(pathOf('')) ? 'unknown_source' : 'not_found' });
  };
}

function pathIn({ url = '' }: IncomingMessage): string {
  return url.replace(/\/?(?:\?.*)?$/, '');
}

function tenantIn(request: IncomingMessage): string {
  const path = pathIn(request);
  try {
    return decodeURIComponent(path.slice(path.lastIndexOf('/') + 1));
  } catch {
    // No tenant is empty, so this gets the reply of an unknown one.
    return '';
  }
}

function healthRoute({ check }: Config): RequestListener {
  // Anyone may ask, so callers share one query.
  let checking: Promise<string> | undefined;
  return async (_, response) => {
    checking ??= check()
      .then(
        () => 'ok',
        (error: unknown) => (codeOf(error) === 'not_migrated' ? 'not_migrated' : 'database_unavailable'),
      )
      .finally(() => {
        checking = undefined;
      });
    const status = (await within(HEALTH_MS, checking)) ?? 'database_unavailable';
    if (status === 'ok') reply(response, 200, { status });
    else reply(response, 503, { error: status });
  };
}

function reply(response: ServerResponse, status: number, body: object): void {
  response.writeHead(status, { 'content-type': 'application/json', 'cache-control': 'no-store' });
  response.end(JSON.stringify(body));
}
