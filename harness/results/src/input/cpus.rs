//! CPU lists and thread counts to and from text.

use super::words::{parse_count, parse_list};
use crate::{Error, Result, limits, refuse};
use std::str::FromStr;

/// Parses a list of CPUs into their numbers, in the order given.
///
/// Commas or spaces separate the items. `0-3` is a range, `3-0` counts down, and `0-7:2` takes
/// every second CPU, as in `taskset -c`. A mask such as `0x3` is refused.
pub fn parse_cpus(text: &str) -> Result<Vec<usize>> {
    refuse_mask(text.trim())?;
    let ranges = |item: &str| {
        // Spaces beside a `-` or a `:` separate nothing.
        let tight = ["-", ":"].iter().fold(item.to_owned(), |item, mark| {
            item.split(mark).map(str::trim).collect::<Vec<_>>().join(mark)
        });
        tight.split_whitespace().map(parse_range).collect::<Result<Vec<_>>>()
    };
    Ok(parse_list(text, ranges)?.concat().concat())
}

/// Parses `3`, `0-3` or `0-7:2`.
fn parse_range(item: &str) -> Result<Vec<usize>> {
    // `seq -w` writes lists such as `08 09 10`, so two digits among other items are a number.
    if item.len() > 2 {
        refuse_mask(item)?;
    }
    let (first, last, stride) = match item.split_once('-') {
        None => (item, item, "1"),
        Some((first, rest)) => {
            let (last, stride) = rest.split_once(':').unwrap_or((rest, "1"));
            (first, last, stride)
        }
    };
    let [Ok(first), Ok(last), Ok(stride @ 1..)] = [first, last, stride].map(str::parse::<usize>)
    else {
        refuse!("'{item}' is not a CPU number, or a range such as 0-3 or 0-7:2");
    };
    if first.abs_diff(last) >= limits::THREADS {
        refuse!("'{item}' spans more than the limit of {} CPUs", limits::THREADS);
    }
    Ok(match first <= last {
        true => (first..=last).step_by(stride).collect(),
        false => (last..=first).rev().step_by(stride).collect(),
    })
}

/// The hexadecimal digits in each comma-separated word of a mask.
const WORD_DIGITS: usize = 8;

/// Refuses `text` if it looks like a CPU mask, and says how to write either of its meanings.
///
/// `taskset -p` prints `ff`, the kernel `00000001,00000003`, and hwloc `0x00000001,,0x3`.
/// Plain decimal digits, such as `3`, are a CPU's number.
fn refuse_mask(text: &str) -> Result<()> {
    let lower = text.to_lowercase();
    let prefixed = lower.starts_with("0x");
    let words: Vec<_> =
        lower.split(',').map(|word| word.strip_prefix("0x").unwrap_or(word)).collect();
    let (first, rest) = (words[0], &words[1..]);
    let hexadecimal = prefixed || lower.contains(|c: char| c.is_ascii_alphabetic());
    let padded = first.len() >= WORD_DIGITS || (first.len() > 1 && first.starts_with('0'));
    let whole_word =
        |word: &&str| word.len() == WORD_DIGITS || (prefixed && word.len() < WORD_DIGITS);
    let is_mask = !first.is_empty()
        && words.iter().all(|word| word.chars().all(|digit| digit.is_ascii_hexdigit()))
        && rest.iter().all(whole_word)
        && (hexadecimal || padded || !rest.is_empty());
    if !is_mask {
        return Ok(());
    }

    let digits: String = words.iter().map(|word| format!("{word:0>WORD_DIGITS$}")).collect();
    let nibbles: Vec<_> = digits.chars().rev().filter_map(|digit| digit.to_digit(16)).collect();
    let in_mask: Vec<_> =
        (0..4 * nibbles.len()).filter(|cpu| nibbles[cpu / 4] >> (cpu % 4) & 1 == 1).collect();
    let as_mask = match &in_mask[..] {
        [] => "as a mask it has no CPU".into(),
        cpus => format!("for the CPUs in that mask, write {}", format_cpus(cpus)),
    };
    let radix = if hexadecimal { 16 } else { 10 };
    let number = |word: &&str| u16::from_str_radix(word, radix).ok().map(|cpu| cpu.to_string());
    match words.iter().map(number).collect::<Option<Vec<_>>>().map(|cpus| cpus.join(",")) {
        Some(list) => refuse!("'{text}' is ambiguous: {as_mask}; for CPU {list}, write {list}"),
        None => refuse!("'{text}' looks like a mask, and a list is needed: {as_mask}"),
    }
}

/// Writes the set of `cpus` as the kernel does: sorted, with ranges.
pub fn format_cpus(cpus: &[usize]) -> String {
    let mut sorted = cpus.to_vec();
    sorted.sort_unstable();
    sorted.dedup();
    let runs = sorted.chunk_by(|a, b| a + 1 == *b).map(|run| match run {
        [first, .., last] => format!("{first}-{last}"),
        _ => run[0].to_string(),
    });
    runs.collect::<Vec<_>>().join(",")
}

/// A number of threads, which may depend on the host.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum ThreadCount {
    /// A fixed number of threads.
    Exactly(u64),
    /// A number of threads for each CPU: `4x`, or `max` for one.
    PerCpu(u64),
}

impl ThreadCount {
    /// The count on a host with `cpus` usable CPUs.
    pub fn resolve(self, cpus: usize) -> Result<usize> {
        let threads = match self {
            Self::Exactly(threads) => threads,
            Self::PerCpu(each) => each.saturating_mul(cpus as u64),
        };
        if !(1..=limits::THREADS as u64).contains(&threads) {
            refuse!("--threads must be from 1 to {}, not {threads}", limits::THREADS);
        }
        Ok(threads as usize)
    }
}

impl FromStr for ThreadCount {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let lower = text.trim().to_lowercase();
        let count = match lower.strip_suffix(['x', '×']) {
            _ if lower == "max" => Ok(Self::PerCpu(1)),
            Some(each) => parse_count(each).map(Self::PerCpu),
            None => parse_count(&lower).map(Self::Exactly),
        };
        count.or_else(|_| refuse!("'{text}' is not a thread count such as 8, max or 4x"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn cpu_lists_keep_their_order() {
        assert_eq!(parse_cpus("8, 0-2,5 - 4").unwrap(), [8, 0, 1, 2, 5, 4]);
        assert_eq!(format_cpus(&[8, 0, 1, 2, 2, 5]), "0-2,5,8");
        for bad in ["-1", "0-", "a", "0-99999999999", "1-2-3"] {
            assert!(parse_cpus(bad).is_err(), "{bad}");
        }
    }

    #[test]
    fn cpu_lists_may_have_strides_and_spaces() {
        for (text, cpus) in [
            ("0-7:2", &[0, 2, 4, 6][..]),
            ("1-10:3,0", &[1, 4, 7, 10, 0]),
            ("7 - 0 : 3", &[7, 4, 1]),
            ("0 1 2 3", &[0, 1, 2, 3]),
            (" 0-1\t8 , 4\n5\n", &[0, 1, 8, 4, 5]),
            ("08 09 10", &[8, 9, 10]),
            ("00,01", &[0, 1]),
            ("0", &[0]),
            ("10,", &[10]),
        ] {
            assert_eq!(parse_cpus(text).unwrap(), cpus, "{text}");
        }
        for bad in ["0-7:0", "0-7:", "3:2", "0-7:2:2", "0-7:-1", "", " ", ",", "0x", "é"] {
            assert!(parse_cpus(bad).is_err(), "{bad}");
        }
    }

    #[test]
    fn a_mask_is_refused_with_both_of_its_meanings() {
        for (mask, as_mask, as_numbers) in [
            ("00000003", "0-1", "3"),
            ("0x3", "0-1", "3"),
            ("03", "0-1", "3"),
            ("00000010", "4", "10"),
            ("0X10", "4", "16"),
            ("F0", "4-7", "240"),
            ("1,00000003", "0-1,32", "1,3"),
        ] {
            assert_eq!(
                parse_cpus(mask).unwrap_err().to_string(),
                format!(
                    "'{mask}' is ambiguous: for the CPUs in that mask, write {as_mask}; \
                     for CPU {as_numbers}, write {as_numbers}"
                )
            );
        }
        for (mask, advice) in [
            ("ffffffff,ffffffff", "write 0-63"),
            ("ffffffffffffffffff", "write 0-71"),
            ("0x00000001,,0x3", "write 0-1,64"),
            ("10000000", "write 28"),
            ("4 0x3", "write 0-1;"),
            ("00000000", "has no CPU"),
        ] {
            let message = parse_cpus(mask).unwrap_err().to_string();
            assert!(message.contains(advice), "{message}");
        }
    }

    #[test]
    fn thread_counts_scale_with_the_host() {
        let on_six = |text: &str| text.parse::<ThreadCount>()?.resolve(6);
        assert_eq!(on_six("MAX").unwrap(), 6);
        assert_eq!(on_six("4x").unwrap(), 24);
        assert_eq!(on_six(" 3").unwrap(), 3);
        for bad in ["0", "0x", "1e30x", "16385", "many"] {
            assert!(on_six(bad).is_err(), "{bad}");
        }
    }
}
