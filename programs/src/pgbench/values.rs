//! The values of settings, as `postgresql.conf` writes them.

use contend_results::{Error, Result};

/// `text` without the quotes around it. Within single quotes, `''` and `\'` are a quote. Double quotes
/// go only if they protect a comma, since some settings give them a meaning of their own.
pub fn unquoted(text: &str) -> String {
    let within = |quote: char| text.strip_prefix(quote)?.strip_suffix(quote);
    match (within('\''), within('"')) {
        (Some(inner), _) => inner.replace("\\'", "'").replace("''", "'"),
        (_, Some(inner)) if inner.contains(',') && !inner.contains('"') => inner.into(),
        _ if text == "\"\"" => String::new(),
        _ => text.into(),
    }
}

/// The values in `list`, which is cut at each comma outside quotes. A value may be empty.
pub fn split(list: &str) -> Result<Vec<String>> {
    let (mut open, mut escaped) = (None, false);
    let is_separator = |character: char| {
        match (open, character) {
            _ if escaped => {}
            (None, '\'' | '"') => open = Some(character),
            (Some(quote), _) if quote == character => open = None,
            _ => {}
        }
        escaped = !escaped && open == Some('\'') && character == '\\';
        open.is_none() && character == ','
    };
    let values = list.split(is_separator).map(|value| unquoted(value.trim())).collect();
    match open {
        Some(quote) => Err(Error::Input(format!("a {quote} is never closed in: {list}"))),
        None => Ok(values),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn commas_in_quotes_do_not_separate() {
        for (list, values) in [
            ("off, on", ["off", "on"]),
            (",pg_stat_statements", ["", "pg_stat_statements"]),
            ("'','a,b'", ["", "a,b"]),
            (r#""iso, ymd","iso, dmy""#, ["iso, ymd", "iso, dmy"]),
            (r"'it''s, so','it\'s, so'", ["it's, so", "it's, so"]),
            (r#""MySchema",'"$user", public'"#, [r#""MySchema""#, r#""$user", public"#]),
        ] {
            assert_eq!(split(list).unwrap(), values, "{list}");
        }
        assert!(split("'a,b").is_err());
    }
}
