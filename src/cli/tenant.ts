import { Option } from 'commander';
import { isTenant, TENANT_FORM } from '../common/tenant.ts';
import { refuse } from './flags.ts';
import type { Column } from './output/table.ts';
import { clip, shellWord } from './output/text.ts';

export interface TenantFlags {
  readonly tenant?: string;
  readonly defaultTenant?: boolean;
}

/** Room for the longest name, with each character as an escape. */
const MAX_SHOWN = 1200;

/** The default tenant has a flag of its own, so that an unset shell variable cannot name it. */
export const tenantFlags = (): [Option, Option] => [
  new Option('--tenant <name>', 'of this tenant, if you have tenants').argParser((text) =>
    isTenant(text) ? text : refuse(`${TENANT_FORM}. For the default tenant, use --default-tenant`),
  ),
  new Option('--default-tenant', 'of no named tenant').conflicts('tenant'),
];

/** As the library takes it: `null` for the default tenant, and `undefined` if neither flag is given. */
export function tenantOf({ tenant, defaultTenant }: TenantFlags): string | null | undefined {
  return defaultTenant ? null : tenant;
}

/** For a command that is offered for pasting. */
export function tenantFlagFor(tenant: string | null): string {
  return tenant === null ? '--default-tenant' : `--tenant ${shellWord(tenant)}`;
}

export const showTenant = (tenant: string): string => clip(tenant, MAX_SHOWN);

/** To follow a noun. */
export function ofTenant(tenant: string | null | undefined): string {
  if (tenant === undefined) return '';
  return tenant === null ? ' of the default tenant' : ` of the tenant "${showTenant(tenant)}"`;
}

/** Puts the tenant after the first column, if any of the rows has one. */
export function withTenantColumn<Row extends { readonly tenant?: string }>(
  columns: readonly Column<Row>[],
  rows: readonly Row[],
): readonly Column<Row>[] {
  if (rows.every(({ tenant }) => tenant === undefined)) return columns;
  return columns.toSpliced(1, 0, { title: 'TENANT', text: ({ tenant }) => tenant ?? '(default)', maxWidth: MAX_SHOWN });
}
