/**
 * Fails every attempt that adds a message, after its handler has made all of its writes. A write that was not in the
 * event's transaction then stays behind. Resolves to a function that ends the fault.
 */
export async function refuseReceipts(sql) {
  await sql('ALTER TABLE hookonce.messages ADD CONSTRAINT refused CHECK (false) NOT VALID');
  return () => sql('ALTER TABLE hookonce.messages DROP CONSTRAINT refused');
}
