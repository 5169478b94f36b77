import { html } from 'hono/html';
import type { Params } from '../site.ts';
import { textField } from './listing.ts';
import type { Content } from './text.ts';

/** The form's fields, which someone who has no tenants never sees. */
export function tenantFields(filters: Params, rows: readonly { readonly tenant?: string }[]): Content {
  const seen = rows.flatMap(({ tenant }) => tenant ?? []);
  if (seen.length === 0 && !filters.tenant && !filters.default_tenant) return undefined;
  return html`${textField('tenant', filters, seen)}
    <label class="check">
      <input type="checkbox" name="default_tenant" value="1" ${Boolean(filters.default_tenant) && 'checked'}>
      Default tenant only
    </label>`;
}
