package database

import (
	"context"
	"database/sql"
	"fmt"
	"slices"
	"strings"
)

// rolePowers lists what the connection could use against the server, none of
// which a read-only transaction stops. It starts from the role that logged in and
// takes in every role that it is a member of, inherited or not, because a query
// can switch among them with set_config.
const rolePowers = `
WITH powerful AS (
	SELECT oid FROM pg_roles
	WHERE rolsuper OR rolreplication OR rolname IN ('pg_read_server_files', 'pg_write_server_files', 'pg_execute_server_program')
), reachable AS (
	SELECT r.oid, r.rolname FROM pg_roles r, pg_stat_get_activity(pg_backend_pid()) login
	WHERE pg_has_role(login.usesysid, r.oid, 'MEMBER')
)
SELECT 'role', rolname::text FROM reachable JOIN powerful USING (oid)
UNION
SELECT 'function', n.nspname || '.' || f.proname
FROM pg_proc f JOIN pg_namespace n ON n.oid = f.pronamespace JOIN pg_language l ON l.oid = f.prolang
WHERE f.prorettype NOT IN ('trigger'::regtype, 'event_trigger'::regtype)
	AND CASE WHEN l.lanname IN ('internal', 'c')
		THEN f.prosrc ~ '^(pg_read_(binary_)?file|pg_ls_dir|pg_stat_file|be_lo_(im|ex)port|pg_file_(write|rename|unlink|sync)|dblink_(connect|exec|record))'
			-- The oldest forms of adminpack's functions check for a superuser themselves.
			AND f.prosrc NOT IN ('pg_read_file', 'pg_file_write', 'pg_file_rename', 'pg_file_unlink')
		ELSE NOT l.lanpltrusted
			OR f.prosecdef AND EXISTS (SELECT FROM powerful WHERE pg_has_role(f.proowner, powerful.oid, 'USAGE'))
	END
	AND EXISTS (SELECT FROM reachable r WHERE has_function_privilege(r.oid, f.oid, 'EXECUTE'))
ORDER BY 1 DESC, 2`

const readerRecipe = "connect as a role that can only read: " +
	"CREATE ROLE reader LOGIN PASSWORD '…'; GRANT SELECT ON ALL TABLES IN SCHEMA public TO reader"

func checkRole(ctx context.Context, conn *sql.Conn, trusted []string) error {
	var roles, functions []string
	err := withRows(ctx, conn, rolePowers, nil, func(rows *sql.Rows) error {
		for rows.Next() {
			var kind, name string
			if err := rows.Scan(&kind, &name); err != nil {
				return err
			}
			if kind == "role" {
				roles = append(roles, name)
			} else if !slices.Contains(trusted, name) {
				functions = append(functions, name)
			}
		}
		return rows.Err()
	})
	switch {
	case err != nil:
		return fmt.Errorf("checking what the role may do: %w", err)
	case len(roles) > 0:
		return fmt.Errorf("the role can reach the server's files or programs, as a superuser, by replication or as a member (%s); %s",
			strings.Join(roles, ", "), readerRecipe)
	case len(functions) > 0:
		return fmt.Errorf("the role may call functions that can reach the server's files or programs (%s); "+
			"REVOKE EXECUTE on them from the role and from PUBLIC, or list those that are safe as trusted functions",
			strings.Join(functions, ", "))
	}
	return nil
}
