import { invalidOption } from '../common/check.ts';
import { storableName } from '../store/db/text.ts';
import type { TypePattern } from '../store/events/queue.ts';
import type { Route } from './route.ts';

interface Entry extends TypePattern {
  readonly route: Route;
  readonly storedType: string;
}

/** Which handler runs for an event: the one for its exact type, or else the one with the longest prefix. */
export class Routes {
  /** Most specific first. */
  #entries: Entry[] = [];

  /** Registers all of `names`, or none. */
  add(source: string, names: readonly string[], route: Omit<Route, 'pattern'>): void {
    const entries = [...this.#entries];
    for (const name of names) {
      const { type, prefix } = patternOf(name);
      if (entries.some((entry) => entry.source === source && entry.type === type && entry.prefix === prefix)) {
        throw invalidOption('on', `"${source}" already has a handler for "${name}". Do all of its work in that one.`);
      }
      entries.push({ source, type, prefix, storedType: storableName(type), route: { ...route, pattern: name } });
    }
    this.#entries = entries.sort((a, b) => Number(a.prefix) - Number(b.prefix) || b.type.length - a.type.length);
  }

  find(source: string, type: string): Route | undefined {
    return this.#entries.find(
      (entry) =>
        entry.source === source &&
        (entry.prefix ? type.startsWith(entry.type) : type === entry.type || type === entry.storedType),
    )?.route;
  }

  /** How many types of event have a handler: `Infinity` if there is a wildcard. */
  typeCount(): number {
    return this.#entries.some(({ prefix }) => prefix) ? Number.POSITIVE_INFINITY : this.#entries.length;
  }

  handlers(): { source: string; pattern: string }[] {
    return this.#entries.map(({ source, route }) => ({ source, pattern: route.pattern }));
  }

  all(): readonly { source: string; route: Route }[] {
    return this.#entries;
  }

  patterns(): TypePattern[] {
    return this.#entries.map(({ source, type, prefix }) => ({ source, type, prefix }));
  }
}

function patternOf(name: string): { type: string; prefix: boolean } {
  if (!name.includes('*')) return { type: name, prefix: false };
  if (/^(?:[^*]+\.)?\*$/.test(name)) return { type: name.slice(0, -1), prefix: true };
  throw invalidOption('on', `the type "${name}" would match nothing. Write a name, "prefix.*" or "*".`);
}
