// @ts-check
/** @import { Alert } from 'hookonce' */
import { config } from './config.js';

/**
 * Tells a person, through a chat webhook that takes `{ text }`. hookonce has logged the alert already, and tries again
 * for about three days if this throws.
 * @param {Alert} alert
 */
export async function onAlert(alert) {
  if (!config.alertUrl) return;
  const text = 'error' in alert ? `${alert.message}\n${alert.error}` : alert.message;
  const response = await fetch(config.alertUrl, {
    method: 'POST',
    headers: { 'content-type': 'application/json' },
    body: JSON.stringify({ text }),
    signal: AbortSignal.timeout(5000),
  });
  await response.body?.cancel();
  if (!response.ok) throw new Error(`ALERT_URL answered ${response.status}.`);
}
