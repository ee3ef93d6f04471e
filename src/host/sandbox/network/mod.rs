//! The closed network: each command has a loopback of its own, and one way out.
//!
//! `entrance` opens the ports inside and hands them to the loop. `tunnel` serves them from outside, `policy` says what
//! may pass, and `dial` makes the connection. TLS passes unopened.

#![cfg_attr(not(target_os = "linux"), allow(dead_code))]

mod dial;
#[cfg(target_os = "linux")]
pub mod entrance;
#[cfg(not(target_os = "linux"))]
#[path = "no_entrance.rs"]
pub mod entrance;
pub mod policy;
pub mod rules;
pub mod tunnel;

pub use self::dial::unusable_proxy;
