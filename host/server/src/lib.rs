//! Sprag's HTTP API, as an axum router.
