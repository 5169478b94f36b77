import type { RequestListener } from 'node:http';
import { toNodeHandler } from '../../adapters/node.ts';
import { renaming } from '../failure.ts';
import { printFacts } from '../output/table.ts';
import type { Terminal } from '../output/terminal.ts';
import { pathOf } from './address.ts';
import { type Config, withConsumer } from './config.ts';
import { listen } from './http-server.ts';
import { createRoutes, DASHBOARD_PATH, HEALTH_PATH } from './routes.ts';
import { type WorkerFlags, workUntilStopped } from './worker.ts';

interface ServeFlags extends WorkerFlags {
  readonly host: string;
  readonly port: number;
  readonly dashboardToken?: string;
}

export function serve(terminal: Terminal, flags: ServeFlags): Promise<void> {
  return withConsumer(flags, async (config) => {
    const dashboard = flags.dashboardToken ? await dashboardOf(config, flags.dashboardToken) : undefined;
    const { origin, close } = await listen(flags.host, flags.port, createRoutes(config, dashboard));
    try {
      printFacts(terminal, {
        ...Object.fromEntries(
          [...config.sources].map(([source, { secretFunction }]) => [
            `POST ${source}`,
            origin + pathOf(source) + (secretFunction ? '[/TENANT]' : ''),
          ]),
        ),
        Health: origin + HEALTH_PATH,
        Dashboard: dashboard ? origin + DASHBOARD_PATH : 'off, until HOOKONCE_DASHBOARD_TOKEN is set',
      });
      for (const [source, { hasSecret }] of config.sources) {
        if (!hasSecret) terminal.tell(`The source "${source}" has no secret, so it will refuse every delivery.`);
      }
      await workUntilStopped(terminal, config, flags);
    } finally {
      // Side by side, so that the worker takes nothing new while the last requests are answered.
      await Promise.all([close(), config.hooks.stop()]);
    }
  });
}

async function dashboardOf({ hooks }: Config, token: string): Promise<RequestListener> {
  const { createDashboard } = await import('../../dashboard/index.ts');
  try {
    return toNodeHandler(createDashboard(hooks, { token, basePath: DASHBOARD_PATH }));
  } catch (error) {
    throw renaming(error, { token: '--dashboard-token' });
  }
}
