//! The API through its router, on a project with a real component and store file.

#![allow(clippy::unwrap_used, clippy::expect_used, clippy::panic)]

mod deployments;
mod events;
mod instances;
mod manual;
mod messages;
mod node;
mod overviews;
mod people;
mod problems;
mod roles;
mod support;
mod tokens;
mod webhooks;
