//! Creating the tables, and bringing them up to date.

use std::fmt::Write as _;

use tokio_postgres::Client;
use tokio_postgres::error::SqlState;

use super::server::Server;
use crate::Error;

/// What takes a database to each format from the one before.
const FORMATS: [&str; 2] = [include_str!("formats/1.sql"), include_str!("formats/2.sql")];
const FORMAT: u32 = FORMATS.len() as u32;

/// Refuses a newer format, and a user who could not use this one.
pub async fn prepare(server: &Server, client: &Client) -> Result<(), Error> {
    let mut found = match format(client).await {
        Err(error) if error.code() == Some(&SqlState::UNDEFINED_TABLE) => 0,
        found => found.map_err(|error| server.error(error))?,
    };
    if found < FORMAT {
        let verb = if found == 0 { "created" } else { "brought up to date" };
        let failed = |error| {
            Error::unavailable(format_args!(
                "{}: its tables cannot be {verb}: {}",
                server.place,
                super::server::cause(&error)
            ))
        };
        client.batch_execute(&migration()).await.map_err(failed)?;
        found = format(client).await.map_err(|error| server.error(error))?;
    }
    if found > FORMAT {
        return Err(Error::NewerFormat { place: server.place.clone(), found, supported: FORMAT });
    }
    let lacks = "SELECT string_agg(it, ', ') FROM unnest('{SELECT,INSERT,UPDATE,DELETE}'::text[]) AS it \
                 WHERE NOT has_table_privilege('sprag_rows', it)";
    let lacks = client.query_typed_one(lacks, &[]).await.and_then(|row| row.try_get::<_, Option<String>>(0));
    match lacks.map_err(|error| server.error(error))? {
        Some(lacks) => Err(Error::unavailable(format_args!(
            "{}: permission denied: the user needs {lacks} on sprag_rows",
            server.place
        ))),
        None => Ok(()),
    }
}

async fn format(client: &Client) -> Result<u32, tokio_postgres::Error> {
    Ok(client.query_typed_one("SELECT version FROM sprag_format", &[]).await?.try_get::<_, i32>(0)?.unsigned_abs())
}

/// One statement, so that it is done whole or not at all, and a node that freezes halfway holds no lock.
fn migration() -> String {
    let mut steps = String::new();
    for (format, sql) in (1..).zip(FORMATS) {
        write!(steps, "IF had < {format} THEN\n{sql}\nUPDATE sprag_format SET version = {format}; END IF;\n").ok();
    }
    format!(
        "DO $migration$ DECLARE had integer := 0; BEGIN
            PERFORM pg_advisory_xact_lock(hashtextextended('sprag_format', 0));
            IF EXISTS (SELECT FROM pg_tables WHERE tablename = 'sprag_format' AND schemaname = ANY (current_schemas(false))) THEN
                SELECT version INTO had FROM sprag_format;
            END IF;
            {steps}
        END $migration$"
    )
}
