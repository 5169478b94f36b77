// A stricter timeout of the pool's owner stays.
const atMost = (setting: string) => `
  IF current_setting('${setting}') = '0' THEN
    unused := set_config('${setting}', p_deadline_ms, true);
  ELSIF current_setting('${setting}')::interval > p_deadline_ms::int * interval '1 millisecond' THEN
    unused := set_config('${setting}', p_deadline_ms, true);
  END IF;`;

// Opens each transaction of ours. Every setting is local to it, so the pool and any pooler see no change.
const beginWork = `
CREATE FUNCTION {schema}.begin_work(p_deadline_ms text) RETURNS text LANGUAGE plpgsql AS $$
DECLARE
  unused text;
BEGIN
  -- PGlite hangs for good once its idle timeout has fired.
  IF strpos(version(), 'wasm') > 0 THEN
    RETURN NULL;
  END IF;${atMost('statement_timeout')}${atMost('idle_in_transaction_session_timeout')}
  -- Neither timeout covers a host that vanishes halfway through sending a statement. These notice it in 45 s.
  unused := set_config('tcp_keepalives_idle', '15', true) || set_config('tcp_keepalives_interval', '10', true)
    || set_config('tcp_keepalives_count', '3', true);
  -- With this off, a crash would lose commits that were acknowledged.
  IF current_setting('synchronous_commit') = 'off' THEN
    unused := set_config('synchronous_commit', 'on', true);
  END IF;
  -- Past 30 s, statement_timeout frees a dead client's locks too late. From version 14, on Linux, the server can look.
  IF p_deadline_ms::int > 30000 THEN
    IF current_setting('client_connection_check_interval', true) = '0' AND strpos(version(), 'linux') > 0 THEN
      unused := set_config('client_connection_check_interval', '5000', true);
    END IF;
  END IF;
  RETURN NULL;
END $$`;

export const SETTINGS: readonly string[] = [beginWork];
