//! Real nodes on a real PostgreSQL, which each test here has to itself.

mod connecting;
mod copying;
mod failing;
mod wire;

use sprag_test_guests::Postgres;
use sprag_tests::Project;

fn database() -> Postgres {
    Postgres::start(&std::env::temp_dir(), "")
}

fn on(url: &str, project: Project) -> Project {
    project.with_env("SPRAG_STORE", url).with_env("SPRAG_TOKEN", "one-token-for-all-the-nodes-of-a-test")
}
