//! Faults, floods and long runs. `e2e/test` runs the short form, and `e2e/stress` the long one.

mod endurance;
mod faults;
mod memory;
mod sleep;
pub mod tally;

/// A size, by the form that is running.
pub fn size<T>(short: T, long: T) -> T {
    if std::env::var_os("LONG_STRESS").is_some() { long } else { short }
}
