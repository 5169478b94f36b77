import type { Parts } from '../consumer/parts.ts';
import type { Backlog } from '../store/admin/stats.ts';
import { backlogReader, type ReadBacklog } from './backlog-reader.ts';
import { BACKLOG_UP, type Labels, type Metric, QUEUE_METRICS } from './catalog.ts';
import type { MetricsOptions } from './options.ts';
import { type Instruments, recorder } from './recorder.ts';

export interface Sample {
  readonly labels: Labels;
  readonly value: number;
}

/** What hookonce needs of a metrics library. */
export interface Library extends Instruments {
  /** `read` never rejects. */
  gauge(metric: Metric, read: () => Promise<Sample[]>): void;
}

interface Member {
  readonly name: string;
  readonly readBacklog: ReadBacklog;
}

const NAME_TAKEN =
  'Two consumers have one name in the metrics, so their counts add up, and the backlog is that of the later one. ' +
  'If their databases differ, give each a "name".';

/** The metrics in one registry or meter, which any number of consumers share. */
export class MetricSet {
  readonly #members = new Map<Parts, Member>();
  readonly #observerOf: ReturnType<typeof recorder>;

  constructor(library: Library) {
    this.#observerOf = recorder(library);
    const gauge = (metric: Metric, samplesOf: (consumer: string, backlog: Backlog | undefined) => Sample[]) =>
      library.gauge(metric, async () => (await this.#backlogs()).flatMap((backlog) => samplesOf(...backlog)));

    gauge(BACKLOG_UP, (consumer, backlog) => [{ labels: { consumer }, value: backlog ? 1 : 0 }]);
    for (const metric of QUEUE_METRICS) {
      // An unread backlog is left out, since 0 or an old figure would say that all is well.
      gauge(metric, (consumer, backlog) =>
        Object.entries(backlog ?? {}).map(([queue, counts]) => ({
          labels: { consumer, queue },
          value: metric.of(counts),
        })),
      );
    }
  }

  /** Adding a consumer again replaces its options. Returns what takes it out. */
  add(observed: Parts, { name = observed.db.schema, backlogTimeoutMs = 2000 }: MetricsOptions): () => void {
    const members = this.#members;
    members.delete(observed);
    if ([...members.values()].some((other) => other.name === name)) observed.log.warn({ name }, NAME_TAKEN);
    const member = { name, readBacklog: backlogReader(observed, backlogTimeoutMs) };
    members.set(observed, member);
    const stopObserving = observed.observers.add(this, this.#observerOf(observed, name));
    return () => {
      stopObserving();
      if (members.get(observed) === member) members.delete(observed);
    };
  }

  #backlogs(): Promise<[consumer: string, backlog: Backlog | undefined][]> {
    const lastOfEachName = new Map([...this.#members.values()].map(({ name, readBacklog }) => [name, readBacklog]));
    return Promise.all([...lastOfEachName].map(async ([name, readBacklog]) => [name, await readBacklog()]));
  }
}
