// Where `serve` listens, and so where `send` posts.

export const DEFAULT_HOST = '127.0.0.1';
export const DEFAULT_PORT = 3000;

export function pathOf(source: string, tenant?: string): string {
  return `/webhooks/${encodeURIComponent(source)}${tenant === undefined ? '' : `/${encodeURIComponent(tenant)}`}`;
}
