//! Sprag's transactions, commit pipeline and storage back ends.
