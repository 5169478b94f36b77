import { ISOLATION_LEVELS, type Isolation } from '../sql-text/isolation-levels.ts';

export { ISOLATION_LEVELS, type Isolation };

/** An error message if a handler's transaction asks for a stricter level than the event's, which is `actual`. */
export function isolationProblem(asked: Isolation | undefined, actual: Isolation): string | undefined {
  if (!asked || ISOLATION_LEVELS.indexOf(asked) <= ISOLATION_LEVELS.indexOf(actual)) return undefined;
  return (
    `A transaction in the handler asked for ${asked.toUpperCase()}, but the event's is ${actual.toUpperCase()}. ` +
    `Give the handler, or the outermost hooks.once, the option \`isolation: '${asked}'\`.`
  );
}
