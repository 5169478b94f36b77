import type { Rule } from './check.ts';

/** Inside hookonce a tenant is always a string. Users see this one as `undefined`, and name it with `null`. */
export const DEFAULT_TENANT = '';

export const MAX_TENANT_LENGTH = 200;

/** Completes "… must be". */
export const TENANT_FORM: string = `text of 1 to ${MAX_TENANT_LENGTH} characters, not blank and without control characters`;

/**
 * A name is never trimmed or folded, and one with half a surrogate pair is refused, since UTF-8 would replace that
 * half. So two tenants never become one.
 */
export function isTenant(value: unknown): value is string {
  if (typeof value !== 'string' || value.length > MAX_TENANT_LENGTH) return false;
  return value.trim() !== '' && value.isWellFormed() && !/\p{Cc}/u.test(value);
}

/** For a route, which names the default tenant by naming none. */
export const aNamedTenant: Rule = { test: isTenant, expected: TENANT_FORM };

export const aTenant: Rule = {
  test: (value) => value === null || isTenant(value),
  expected: `${TENANT_FORM}, or null for the default tenant`,
};

/** To spread into a log line, an alert or a record. Someone who has no tenants never sees the field. */
export function tenantField(tenant: string): { tenant?: string } {
  return tenant === DEFAULT_TENANT ? {} : { tenant };
}
