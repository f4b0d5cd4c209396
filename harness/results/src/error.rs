//! Why a command could not finish.

/// An error whose text is ready to show to the user.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The request is at fault, and nothing has been measured.
    #[error("{0}")]
    Input(String),
    /// The host failed us: a process would not start, a file could not be written.
    #[error("{0}")]
    Host(String),
    /// The user asked us to stop.
    #[error("interrupted")]
    Interrupted,
}

/// A result that fails with [`Error`].
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Returns early with an [`Error::Input`] built like `format!`.
#[macro_export]
macro_rules! refuse {
    ($($message:tt)*) => { return Err($crate::Error::Input(format!($($message)*))) };
}
