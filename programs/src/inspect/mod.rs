//! Looks into running processes and their files: their threads, their mappings, their stacks and their symbols.

pub mod image;
pub mod processes;
pub mod symbols;
#[cfg_attr(not(any(target_arch = "x86_64", target_arch = "aarch64")), path = "no_unwind.rs")]
mod unwind;
