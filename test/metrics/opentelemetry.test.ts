import { context, SpanKind, SpanStatusCode } from '@opentelemetry/api';
import { AsyncLocalStorageContextManager } from '@opentelemetry/context-async-hooks';
import { MeterProvider, MetricReader } from '@opentelemetry/sdk-metrics';
import { BasicTracerProvider, InMemorySpanExporter, SimpleSpanProcessor } from '@opentelemetry/sdk-trace-base';
import { expect, test } from 'vitest';
import { Skip } from '../../src/index.ts';
import { instrumentOpenTelemetry } from '../../src/metrics/index.ts';
import { consumer, createApp, fail } from '../support/app.ts';
import { byAccount } from '../support/named-tenants.ts';
import { invoicePaid } from '../support/stripe.ts';

context.setGlobalContextManager(new AsyncLocalStorageContextManager().enable());

function tracing() {
  const exporter = new InMemorySpanExporter();
  const tracer = new BasicTracerProvider({ spanProcessors: [new SimpleSpanProcessor(exporter)] }).getTracer('test');
  return { tracer, spans: (name) => exporter.getFinishedSpans().filter((span) => span.name === name) };
}

class Reader extends MetricReader {
  async onForceFlush() {}
  async onShutdown() {}
}

test("a handler's and a sender's own spans nest in those of the attempt and the message", async () => {
  const { tracer, spans } = tracing();
  const app = await createApp({ outbox: { receipt: () => tracer.startSpan('mail').end() } });
  instrumentOpenTelemetry(app.hooks, { tracer });
  instrumentOpenTelemetry(app.hooks, { tracer });
  app.hooks.on('stripe', 'invoice.*', async (given) => {
    await app.pay(given);
    tracer.startSpan('credit').end();
  });
  await app.hooks.start();
  const event = invoicePaid();
  await tracer.startActiveSpan('request', (span) => app.deliver(event).then(() => span.end()));
  await app.deliver(event);
  await expect.poll(() => spans('send receipt')).toHaveLength(1);

  const [attempt, ...others] = spans('process stripe invoice.*');
  const [send] = spans('send receipt');
  expect(others).toEqual([]);
  expect(attempt.parentSpanContext).toEqual(spans('request')[0].spanContext());
  expect(spans('credit')[0].parentSpanContext).toEqual(attempt.spanContext());
  expect(spans('mail')[0].parentSpanContext).toEqual(send.spanContext());
  expect(send.parentSpanContext).toBeUndefined();
  expect([attempt.kind, send.kind]).toEqual([SpanKind.CONSUMER, SpanKind.PRODUCER]);
  const shared = {
    'hookonce.consumer': app.schema,
    'hookonce.source': 'stripe',
    'hookonce.event.id': event.id,
    'hookonce.attempt': 1,
  };
  expect(attempt.attributes).toEqual({
    ...shared,
    'hookonce.type': 'invoice.*',
    'hookonce.event.type': 'invoice.paid',
    'hookonce.trigger': 'delivery',
    'hookonce.outcome': 'completed',
  });
  expect(send.attributes).toEqual({
    ...shared,
    'hookonce.kind': 'receipt',
    'hookonce.message.id': (await app.messages())[0].id,
    'hookonce.outcome': 'sent',
  });
});

test('spans have the tenant, and no metric has', async () => {
  const { tracer, spans } = tracing();
  const reader = new Reader();
  const app = await createApp({ sources: byAccount() });
  instrumentOpenTelemetry(app.hooks, { tracer, meter: new MeterProvider({ readers: [reader] }).getMeter('test') });
  app.on(app.pay);
  await app.deliver(invoicePaid({ account: 'acme' }));
  await app.hooks.drain();
  for (const name of ['process stripe invoice.paid', 'send receipt'])
    expect(spans(name)[0].attributes['hookonce.tenant']).toBe('acme');
  const { metrics } = (await reader.collect()).resourceMetrics.scopeMetrics[0];
  const labels = metrics.flatMap(({ dataPoints }) => dataPoints.map(({ attributes }) => attributes));
  expect(JSON.stringify(labels)).toMatch(/^(?!.*(?:acme|tenant":)).*invoice\.paid/);
});

test('a span has the error that failed it, wherever that arose, and Skip is none', async () => {
  const { tracer, spans } = tracing();
  const app = await createApp({ outbox: { receipt: () => fail('no mail') } });
  instrumentOpenTelemetry(app.hooks, { tracer });
  const payload = { '~standard': { validate: () => ({ issues: [{ message: 'no amount' }] }) } };
  app.on(app.pay);
  app.hooks.on('stripe', 'swallowed', ({ tx }) => tx.query('SELECT 1 / 0').catch(() => {}));
  app.hooks.on('stripe', 'misshapen', { payload }, app.pay);
  app.hooks.on('stripe', 'unpaid', () => Promise.reject(new Skip()));
  for (const type of ['invoice.paid', 'swallowed', 'misshapen', 'unpaid']) await app.deliver(invoicePaid({ type }));
  await app.hooks.drain();

  const failure = (message, type, outcome) => ({
    status: { code: SpanStatusCode.ERROR, message: expect.stringContaining(message) },
    attributes: { 'error.type': type, 'hookonce.outcome': outcome },
    events: [{ name: 'exception' }],
  });
  expect(spans('process stripe swallowed')[0]).toMatchObject(failure('division by zero', '22012', 'retrying'));
  expect(spans('process stripe misshapen')[0]).toMatchObject(failure('no amount', 'invalid_payload', 'failed'));
  expect(spans('send receipt')[0]).toMatchObject(failure('no mail', 'Error', 'retrying'));
  expect(spans('process stripe unpaid')[0]).toMatchObject({ status: { code: SpanStatusCode.UNSET }, events: [] });
});

test('a meter gets the metrics, and is told when the backlog cannot be read', async () => {
  const reader = new Reader();
  const meter = new MeterProvider({ readers: [reader] }).getMeter('test');
  async function collect() {
    const { resourceMetrics, errors } = await reader.collect();
    expect(errors).toEqual([]);
    return Object.fromEntries(
      resourceMetrics.scopeMetrics[0].metrics.map((one) => [one.descriptor.name, one.dataPoints]),
    );
  }
  const app = await createApp();
  instrumentOpenTelemetry(app.hooks, { meter, name: 'shop' });
  instrumentOpenTelemetry(app.hooks, { meter, name: 'shop' });
  app.on(app.pay);
  await app.deliver(invoicePaid());

  const metrics = await collect();
  expect(metrics['hookonce.deliveries'].filter(({ value }) => value > 0)).toMatchObject([
    {
      value: 1,
      attributes: { 'hookonce.consumer': 'shop', 'hookonce.source': 'stripe', 'hookonce.outcome': 'completed' },
    },
  ]);
  expect(metrics['hookonce.handler.duration'][0].value.buckets.boundaries).toContain(0.005);
  expect(metrics['hookonce.backlog.pending']).toMatchObject([{ value: 0 }, { value: 1 }]);
  expect(metrics['hookonce.backlog.up']).toMatchObject([{ value: 1 }]);

  await app.sql(`DROP SCHEMA ${app.schema} CASCADE`);
  expect((await collect())['hookonce.backlog.up']).toMatchObject([{ value: 0 }]);
});

test('it needs a meter or a tracer', () => {
  expect(() => instrumentOpenTelemetry(consumer().hooks, {})).toThrow('a "meter", a "tracer" or both');
});
