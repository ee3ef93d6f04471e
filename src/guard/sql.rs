//! Recognises SQL that drops or empties something.

use crate::formats::pattern;

pub fn is_client(program: &str) -> bool {
    pattern!(
        r"(?x)^(?:psql|pgcli|mysql|mysqlsh|mycli|mariadb|sqlite3?|litecli|duckdb|sqlcmd|sqlplus|usql|cqlsh
        |clickhouse(?:-client)?|cockroach|snowsql|bq|trino|turso|wrangler|prisma)$"
    )
    .is_match(program)
}

/// Names what `sql` destroys. Strings and comments do not count, and neither does the function `TRUNCATE(x, d)`.
pub fn danger(sql: &str) -> Option<&'static str> {
    let code = pattern!(r"(?s)'[^']*(?:'|$)|--[^\n]*|/\*.*?(?:\*/|$)").replace_all(sql, " ");
    let drop = pattern!(r#"(?i-u)(?:^|[\s;(,])drop\s+(\w+|["`\[])"#);
    // `ALTER COLUMN … DROP DEFAULT` and `DROP NOT NULL` lose nothing.
    if drop.captures_iter(&code).any(|found| !["default", "not"].contains(&found[1].to_lowercase().as_str())) {
        return Some("an SQL DROP");
    }
    pattern!(r#"(?i-u)(?:^|[\s;(])truncate\s+[\w"`\[]"#).is_match(&code).then_some("an SQL TRUNCATE")
}
