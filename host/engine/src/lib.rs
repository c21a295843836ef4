//! Runs Sprag's instances durably.
