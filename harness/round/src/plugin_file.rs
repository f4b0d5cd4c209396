//! Names a user's shared library to the process that loads it.

/// A user's shared library.
#[derive(Clone, Debug, serde::Serialize, serde::Deserialize)]
pub struct PluginFile {
    /// The library's absolute path.
    pub path: String,
    /// A [`fingerprint`](contend_results::fingerprint) of its contents.
    pub fingerprint: String,
}
