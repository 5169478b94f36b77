const namesOf = (kind: string, statements: readonly string[]) =>
  statements.flatMap(
    (statement) => new RegExp(`^\\s*CREATE (?:OR REPLACE )?${kind} \\{schema\\}\\.(\\w+)`).exec(statement)?.[1] ?? [],
  );

/**
 * Gives the tables and functions that `statements` create the grants of those from before. Otherwise a role that does not
 * run migrations would lose every delivery from the moment of the upgrade. An ACL that is null stands for PostgreSQL's
 * own default, which a new function has too unless the default privileges have been changed.
 */
export const copyGrants = (statements: readonly string[]): string => `
DO $$
DECLARE
  statement text;
BEGIN
  FOR statement IN
    SELECT format('GRANT %s ON %s TO %s', privilege_type, target, CASE grantee WHEN 0 THEN 'PUBLIC' ELSE grantee::regrole::text END)
    FROM (
      SELECT 'TABLE ' || new.oid::regclass, coalesce(old.relacl, acldefault('r', old.relowner))
      FROM pg_class old JOIN pg_class new USING (relnamespace)
      WHERE old.oid = '{schema}.events'::regclass AND new.relname = ANY ('{${namesOf('TABLE', statements)}}')
      UNION ALL SELECT 'FUNCTION ' || new.oid::regprocedure,
        coalesce(old.proacl, CASE WHEN new.proacl IS NOT NULL THEN acldefault('f', old.proowner) END)
      FROM pg_proc old JOIN pg_proc new USING (pronamespace)
      WHERE old.oid = '{schema}.begin_work(text)'::regprocedure AND new.proname = ANY ('{${namesOf('FUNCTION', statements)}}')
    ) AS wanted(target, acl), aclexplode(acl)
    WHERE grantee <> (SELECT oid FROM pg_roles WHERE rolname = current_user)
  LOOP
    EXECUTE statement;
  END LOOP;
END $$`;
