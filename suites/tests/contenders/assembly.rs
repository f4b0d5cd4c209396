//! Checks that an algorithm's atomic updates survive compilation as written.
//!
//! An optimiser may turn an addition of zero into a fence and a load, or an exchange into a store.
//! The lock is then still correct, but it is no longer the algorithm that it is named for, nor the one
//! that the model counts. So each kind of update that the model sees must be among the instructions of
//! the contender's operation. `scripts/emulate.sh` makes the assembly, and names it in `CONTEND_ASSEMBLY`.

use super::guarantees::simulations;
use contend_locks::mutex::ticket::Ticket;
use contend_model::{Model, Update};
use contend_round::Workload;
use contend_suites::mutex::MutexWorkload;
use std::collections::{BTreeSet, HashMap, HashSet};
use std::sync::LazyLock;

/// The lines of each function in a compiler's assembly. An alias has one line, which names its target.
struct Assembly<'a>(HashMap<&'a str, Vec<&'a str>>);

impl<'a> Assembly<'a> {
    fn parse(text: &'a str) -> Self {
        let (mut functions, mut current) = (HashMap::<_, Vec<_>>::new(), "");
        for line in text.lines() {
            let alias = line.strip_prefix(".set ").and_then(|rest| rest.split_once(", "));
            if let Some((name, target)) = alias.or(line.split_once(" = ")) {
                functions.insert(name, vec![target]);
            } else if let Some(name) =
                line.strip_suffix(':').filter(|name| !name.starts_with(['.', '\t']))
            {
                current = name;
            } else {
                functions.entry(current).or_default().push(line.trim());
            }
        }
        Assembly(functions)
    }

    /// The lines of `function`, and of all that it refers to.
    fn reachable_from(&self, function: &'a str) -> Vec<&'a str> {
        let (mut lines, mut seen, mut next) =
            (self.0[function].clone(), HashSet::from([function]), 0);
        while let Some(line) = lines.get(next).copied() {
            next += 1;
            // A directive may name the function that comes next in the file.
            let operands = if line.starts_with('.') { "" } else { line };
            for name in operands.split(|c: char| !c.is_ascii_alphanumeric() && !"_.$".contains(c)) {
                let name = name.trim_start_matches('$');
                if let Some((&name, body)) = self.0.get_key_value(name).filter(|_| !name.is_empty())
                    && seen.insert(name)
                {
                    lines.extend(body);
                }
            }
        }
        lines
    }
}

/// The starts of the instructions that can stand for `update`, on x86-64 and on arm64.
fn instructions(update: Update) -> &'static [&'static str] {
    match update {
        Update::Swap => &["xchg", "swp"],
        Update::CompareExchange => &["lock cmpxchg", "cas"],
        Update::Add => {
            &["lock xadd", "lock add", "lock sub", "lock inc", "lock dec", "ldadd", "stadd"]
        }
        // x86 has no such instructions that return the whole old value, so C too gets a loop.
        Update::Or => &["lock or", "lock bts", "lock cmpxchg", "ldset", "stset"],
        Update::And => &["lock and", "lock btr", "lock cmpxchg", "ldclr", "stclr"],
        Update::FullFence => &["mfence", "dmb ish"],
    }
}

/// How `lines` differ from the `written` updates.
fn departures(lines: &[&str], written: &BTreeSet<Update>) -> Vec<String> {
    let plain = |line: &&str| match line.split_whitespace().collect::<Vec<_>>().join(" ") {
        // A locked instruction on the thread's own stack is the compiler's way to write a fence.
        line if line.starts_with("lock or") && line.ends_with("(%rsp)") => "mfence".into(),
        line => line,
    };
    let lines: Vec<String> = lines.iter().map(plain).collect();
    let has = |update| {
        instructions(update).iter().any(|start| lines.iter().any(|line| line.starts_with(start)))
    };
    let missing = written.iter().filter(|&&update| !has(update));
    let has_own_fence =
        !written.contains(&Update::FullFence) && lines.iter().any(|line| line == "mfence");
    let missing = missing.map(|update| format!("no instruction does its {update:?}"));
    missing.chain(has_own_fence.then(|| "the compiler has added a fence".into())).collect()
}

/// Checks the operation of `W`, which is the function called `probe` in the assembly.
pub fn keeps_its_updates<W: Workload>(suite: &str, probe: &'static str) {
    static ASSEMBLY: LazyLock<Assembly> = LazyLock::new(|| {
        let path = std::env::var_os("CONTEND_ASSEMBLY").expect("`make test-emulated` sets it");
        Assembly::parse(std::fs::read_to_string(path).unwrap().leak())
    });
    let written = simulations::<W>(suite).take(1).flat_map(|one| one.counted.updates).collect();
    assert_eq!(departures(&ASSEMBLY.reachable_from(probe), &written), [""; 0]);
}

#[test]
fn an_addition_that_became_a_fence_and_a_load_is_noticed() {
    let text = "take:\n\txchgq\t%rax, (%rdi)\n\tjne\t.L1\n\tcallq\t*wait@GOTPCREL(%rip)\n.L1:\n\tretq\n\t.type\tother\n\
        other:\n\tlock\t\txaddq\t%rax, (%rdi)\nwait:\n\tlock\t\torl\t$0, -64(%rsp)\n\tmovq\t(%rdi), %rax\n\
        alias = other\n";
    let assembly = Assembly::parse(text);
    let found = |function, written: &[_]| {
        departures(&assembly.reachable_from(function), &written.iter().copied().collect())
    };
    assert_eq!(
        found("take", &[Update::Swap, Update::Add]),
        ["no instruction does its Add", "the compiler has added a fence"]
    );
    assert_eq!(found("alias", &[Update::Add]), [""; 0]);
}

#[test]
fn the_model_tells_which_updates_an_algorithm_makes() {
    type Tickets = MutexWorkload<Ticket<Model>>;
    let first = simulations::<Tickets>("mutex").next().unwrap();
    assert_eq!(first.counted.updates, [Update::Add].into());
}
