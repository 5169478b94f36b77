import { HookonceError } from './errors.ts';

export interface Rule {
  readonly test: (value: unknown) => boolean;
  /** Completes "… must be". */
  readonly expected: string;
  readonly required?: boolean;
}

export const aBoolean: Rule = { test: (value) => typeof value === 'boolean', expected: 'true or false' };
export const aFunction: Rule = { test: (value) => typeof value === 'function', expected: 'a function' };
export const anObject: Rule = { test: isRecord, expected: 'an object' };

export const aString: Rule = { test: (value) => typeof value === 'string', expected: 'a string' };

export const aDate: Rule = {
  test: (value) => value instanceof Date && value.getUTCFullYear() >= 1 && value.getUTCFullYear() <= 9999,
  expected: 'a valid Date',
};

export function oneOf(choices: readonly string[]): Rule {
  return { test: (value) => choices.includes(value as string), expected: `one of ${choices.join(', ')}` };
}

export const MAX_DELAY_MS: number = 100 * 365 * 24 * 3_600_000;

export const aDelay: Rule = {
  test: (value) => typeof value === 'number' && value >= 0 && value <= MAX_DELAY_MS,
  expected: 'a number of milliseconds, from 0 to 100 years',
};

export function aWholeNumber(min: number, max: number = Number.MAX_SAFE_INTEGER): Rule {
  return {
    test: (value) => Number.isInteger(value) && (value as number) >= min && (value as number) <= max,
    expected:
      max === Number.MAX_SAFE_INTEGER ? `a whole number, ${min} or more` : `a whole number from ${min} to ${max}`,
  };
}

/** Whether a secret is blank, or what a template makes of a variable that is not set. Anyone could guess it. */
export function isUnset(secret: string): boolean {
  return ['', 'undefined', 'null'].includes(secret.trim());
}

export function isRecord(value: unknown): value is Record<string, unknown> {
  return typeof value === 'object' && value !== null && !Array.isArray(value);
}

export function hasMethods(value: unknown, ...names: readonly string[]): boolean {
  return names.every((name) => typeof Object(value)[name] === 'function');
}

export function invalidOption(where: string, problem: string): HookonceError {
  return new HookonceError('invalid_option', `${where}: ${problem}`);
}

/**
 * Checks an options object against one rule for each name. An unknown name is an error too, since a misspelt
 * safeguard would otherwise be off without a word. `path` is the object's own name when it is nested.
 */
export function checkOptions(where: string, options: unknown, rules: Record<string, Rule>, path = ''): void {
  if (!isRecord(options)) throw invalidOption(where, `the options must be an object, not ${kindOf(options)}.`);
  const prefix = path && `${path}.`;
  for (const name of Object.keys(options)) {
    if (Object.hasOwn(rules, name)) continue;
    const known = Object.keys(rules).join(', ');
    throw invalidOption(where, `there is no option ${JSON.stringify(prefix + name)}. The options are ${known}.`);
  }
  for (const [name, rule] of Object.entries(rules)) {
    if (options[name] !== undefined || rule.required) checkValue(where, prefix + name, options[name], rule);
  }
}

export function checkValue(where: string, name: string, value: unknown, rule: Rule): void {
  if (rule.test(value)) return;
  throw invalidOption(where, `${JSON.stringify(name)} must be ${rule.expected}, but it is ${kindOf(value)}.`);
}

/** Never quotes a string, which could be a secret or a connection URL in the wrong place. */
export function kindOf(value: unknown): string {
  if (value === undefined) return 'missing';
  if (value === null || typeof value === 'number' || typeof value === 'boolean') return String(value);
  if (typeof value === 'string') return value ? 'a string that does not fit' : 'an empty string';
  if (typeof value === 'object') return Array.isArray(value) ? 'an array' : 'an object that does not fit';
  return `a ${typeof value}`;
}
