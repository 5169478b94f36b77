export type { HandlerCheck } from './check-handler.ts';
export type { OrderCheck } from './check-order.ts';
export { createTestConsumer, type TestConsumer, type TestConsumerOptions } from './create-test-consumer.ts';
export { guardPool } from './guard-pool.ts';
export { type SignedWebhook, signWebhook, type TestEvent } from './sign-webhook.ts';
