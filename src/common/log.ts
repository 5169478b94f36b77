import { describeError } from './describe-error.ts';
import { ignore } from './errors.ts';

export type LogFields = Record<string, unknown>;

/** The shape of pino's logger. Text that came from outside is in `fields`, never in `message`. */
export interface Logger {
  debug(fields: LogFields, message: string): unknown;
  info(fields: LogFields, message: string): unknown;
  warn(fields: LogFields, message: string): unknown;
  error(fields: LogFields, message: string): unknown;
}

export const LOG_LEVELS: readonly (keyof Logger)[] = ['debug', 'info', 'warn', 'error'];

export const consoleLogger: Logger = {
  debug: ignore,
  info: ignore,
  warn: (fields, message) => console.warn(formatLine(fields, message)),
  error: (fields, message) => console.error(formatLine(fields, message)),
};

/** A logger that throws or rejects must not decide an event's fate. */
export function neverThrowing(logger: Logger): Logger {
  const guard = (level: keyof Logger) => (fields: LogFields, message: string) => {
    try {
      const result = logger[level](fields, message);
      if (result instanceof Promise) result.catch(ignore);
    } catch {}
  };
  return { debug: guard('debug'), info: guard('info'), warn: guard('warn'), error: guard('error') };
}

export function errorFields(thrown: unknown): LogFields {
  const { message, code, stack } = describeError(thrown);
  return { error: message, code, stack };
}

/** Escapes whatever a terminal would act on: line breaks, escape sequences and changes of text direction. */
export function printable(text: string): string {
  return text.replace(
    /[\p{Cc}\p{Bidi_Control}\u2028\u2029]/gu,
    (character) => `\\u${character.charCodeAt(0).toString(16).padStart(4, '0')}`,
  );
}

function formatLine(fields: LogFields, message: string): string {
  return printable(`hookonce: ${message} ${JSON.stringify(fields)}`);
}
