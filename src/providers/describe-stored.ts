import type { Delivery, Description, Provider } from './provider.ts';

/** `undefined` if the source is gone, or its provider can no longer read the event. */
export function describeStored(delivery: Delivery, provider: Provider | undefined): Description | undefined {
  try {
    return provider?.describe(delivery);
  } catch {
    return undefined;
  }
}
