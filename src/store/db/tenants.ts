import { type Query, query } from './query.ts';

/** The items of each tenant, in the order given. Tenants come sorted, so that writers lock their rows in one order. */
export function byTenant<Item>(items: readonly Item[], tenantOf: (item: Item) => string): [string, Item[]][] {
  const groups = new Map<string, Item[]>();
  for (const item of items) {
    const tenant = tenantOf(item);
    const group = groups.get(tenant);
    if (group) group.push(item);
    else groups.set(tenant, [item]);
  }
  return [...groups].sort(([a], [b]) => (a < b ? -1 : 1));
}

/** One call for each tenant, of a function that takes a tenant and a list of rows. Each answers how many it changed. */
export function callForEachTenant(name: string, rows: readonly { readonly tenant: string }[]): Query<number>[] {
  return byTenant(rows, ({ tenant }) => tenant).map(([tenant, own]) =>
    query(`SELECT {schema}.${name}($1::text, $2::text::json)`, tenant, JSON.stringify(own)),
  );
}

export const sumOf = (counts: readonly number[]): number => counts.reduce((sum, count) => sum + count, 0);
