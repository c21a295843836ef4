//! Advances one branch of one Sprag instance, with no I/O and no clock.
