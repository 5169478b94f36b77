import { aWholeNumber, checkOptions, type Rule } from '../common/check.ts';

export interface ProviderOptions {
  /**
   * The endpoint's signing secret, or several while you rotate it. A missing secret fails at the first delivery and
   * not here, so that a build without environment variables survives.
   */
  readonly secret: string | undefined | readonly (string | undefined)[];
  /** How far a signature's time may be from this machine's clock, either way. Default: 5 minutes. */
  readonly toleranceMs?: number;
  /** Default: 10 MiB. */
  readonly maxBodyBytes?: number;
}

export interface ProviderSettings {
  /** Trimmed, and without the empty ones. */
  readonly secrets: readonly string[];
  readonly toleranceMs: number;
  readonly maxBodyBytes: number;
}

const MIB = 1024 * 1024;

const RULES: Record<keyof ProviderOptions, Rule> = {
  secret: {
    test: (value) => [value].flat().every((secret) => secret === undefined || typeof secret === 'string'),
    expected: 'a string or a list of strings',
  },
  toleranceMs: {
    test: (value) => typeof value === 'number' && value > 0,
    expected: 'a number of milliseconds above 0',
  },
  // A stored body is read back as base64, which must fit in one JavaScript string.
  maxBodyBytes: aWholeNumber(1, 256 * MIB),
};

/** Checks the options that all providers share, and the provider's own by `ownRules`. */
export function settingsOf(
  provider: string,
  options: ProviderOptions,
  ownRules: Record<string, Rule>,
): ProviderSettings {
  checkOptions(provider, options, { ...RULES, ...ownRules });
  const { secret, toleranceMs = 5 * 60_000, maxBodyBytes = 10 * MIB } = options;
  const secrets = [secret].flat().flatMap((one) => one?.trim() || []);
  return { secrets, toleranceMs, maxBodyBytes };
}
