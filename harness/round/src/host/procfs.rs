//! Reads the small text files of `/proc` and `/sys`.

/// The trimmed contents of a file in `/proc` or `/sys`.
pub(crate) fn read_setting(path: impl AsRef<std::path::Path>) -> Option<String> {
    std::fs::read_to_string(path).ok().map(|text| text.trim().to_owned())
}

/// The number that follows `label` in a file such as `/proc/meminfo`.
pub(crate) fn labelled_number(text: &str, label: &str) -> Option<u64> {
    let rest = text.lines().find_map(|line| line.strip_prefix(label))?;
    rest.split_whitespace().next()?.parse().ok()
}

/// A folder that stands for `/`, with each of `files` at its path.
#[cfg(test)]
pub(crate) fn mock_root(files: &[(&str, &str)]) -> tempfile::TempDir {
    let root = tempfile::tempdir().unwrap();
    for (path, contents) in files {
        let path = root.path().join(path);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(path, contents).unwrap();
    }
    root
}
