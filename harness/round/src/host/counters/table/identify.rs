//! Tells a core's generation from `/proc/cpuinfo`.

use crate::host::counters::pmu::Pmu;

/// Cores whose transfer events have the same codes and names.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Generation {
    Westmere,
    Haswell,
    Broadwell,
    Skylake,
    CascadeLake,
    IceLake,
    /// Sapphire, Emerald and Granite.
    Rapids,
    /// The performance cores of Alder and Raptor Lake.
    GoldenCove,
    /// The efficiency cores of Alder Lake and Raptor Lake.
    Gracemont,
    SierraForest,
    ClearwaterForest,
    Zen2,
    Zen3,
    Zen4,
    Zen5,
    /// Neoverse N1 to N3 and V1 to V3, Cobalt 100 and AmpereOne, which share Arm's common codes.
    Neoverse,
}

impl Generation {
    /// That of the cores that `pmu` serves.
    pub fn of(cpuinfo: &str, pmu: &Pmu) -> Option<Self> {
        let served = |block: &&str| {
            number(block, "processor")
                .is_some_and(|cpu| pmu.cpus.is_empty() || pmu.cpus.contains(&(cpu as usize)))
        };
        Self::of_processor(cpuinfo.split("\n\n").find(served)?, &pmu.name)
    }

    pub fn of_processor(block: &str, pmu: &str) -> Option<Self> {
        if let Some(implementer) = number(block, "CPU implementer") {
            // The numbers are from Linux's `arch/arm64/include/asm/cputype.h`.
            let is_known = matches!(
                (implementer, number(block, "CPU part")?),
                (0x41, 0xD0C | 0xD40 | 0xD49 | 0xD4F | 0xD84 | 0xD8E)
                    | (0x6D, 0xD49)
                    | (0xC0, 0xAC3 | 0xAC4)
            );
            return is_known.then_some(Self::Neoverse);
        }
        Some(
            match (
                field(block, "vendor_id")?,
                number(block, "cpu family")?,
                number(block, "model")?,
            ) {
                ("GenuineIntel", 6, model) => match model {
                    0x2F => Self::Westmere,
                    0x3F => Self::Haswell,
                    0x4F => Self::Broadwell,
                    0x55 if number(block, "stepping")? < 5 => Self::Skylake,
                    0x55 => Self::CascadeLake,
                    0x6A | 0x6C => Self::IceLake,
                    0x8F | 0xCF | 0xAD | 0xAE => Self::Rapids,
                    0xAF => Self::SierraForest,
                    0xDD => Self::ClearwaterForest,
                    0x97 | 0x9A | 0xB7 | 0xBA | 0xBF if pmu == "cpu_atom" => Self::Gracemont,
                    0x97 | 0x9A | 0xB7 | 0xBA | 0xBF => Self::GoldenCove,
                    _ => return None,
                },
                ("AuthenticAMD", 0x17, 0x30..) => Self::Zen2,
                ("AuthenticAMD", 0x19, 0..=0xF | 0x20..=0x2F | 0x40..=0x5F) => Self::Zen3,
                ("AuthenticAMD", 0x19, _) => Self::Zen4,
                ("AuthenticAMD", 0x1A, 0..=0x2F | 0x40..=0x4F | 0x60..=0x7F) => Self::Zen5,
                _ => return None,
            },
        )
    }
}

fn field<'a>(block: &'a str, name: &str) -> Option<&'a str> {
    let mut fields = block.lines().filter_map(|line| line.split_once(':'));
    fields.find(|(key, _)| key.trim() == name).map(|(_, value)| value.trim())
}

fn number(block: &str, name: &str) -> Option<u32> {
    let text = field(block, name)?;
    text.strip_prefix("0x").map_or(text.parse(), |hex| u32::from_str_radix(hex, 16)).ok()
}

/// An x86 processor's block of `/proc/cpuinfo`.
#[cfg(test)]
pub(super) fn x86_block(vendor: &str, family: u32, model: u32, stepping: u32) -> String {
    format!(
        "processor\t: 0\nvendor_id\t: {vendor}\ncpu family\t: {family}\nmodel name\t: 7\n\
         model\t\t: {model}\nstepping\t: {stepping}"
    )
}

#[cfg(test)]
mod tests {
    use super::{Generation::*, *};

    #[test]
    fn only_exact_models_are_known() {
        let intel = |model, stepping, pmu| {
            Generation::of_processor(&x86_block("GenuineIntel", 6, model, stepping), pmu)
        };
        assert_eq!(
            [intel(0x55, 4, "cpu"), intel(0x55, 5, "cpu")],
            [Some(Skylake), Some(CascadeLake)]
        );
        assert_eq!(
            [intel(0xB7, 1, "cpu_core"), intel(0xB7, 1, "cpu_atom")],
            [Some(GoldenCove), Some(Gracemont)]
        );
        assert_eq!(intel(0xAF, 3, "cpu"), Some(SierraForest));
        // Desktop Skylake has other offcore masks than the server's.
        assert_eq!(intel(0x5E, 3, "cpu"), None);
        let amd = |family, model| {
            Generation::of_processor(&x86_block("AuthenticAMD", family, model, 0), "cpu")
        };
        assert_eq!([amd(0x17, 1), amd(0x17, 0x31), amd(0x19, 1)], [None, Some(Zen2), Some(Zen3)]);
        assert_eq!(
            [amd(0x19, 0x11), amd(0x1A, 2), amd(0x1A, 0x50)],
            [Some(Zen4), Some(Zen5), None]
        );
        let arm = |maker, part| {
            Generation::of_processor(&format!("CPU implementer\t: {maker}\nCPU part\t: {part}"), "")
        };
        assert_eq!([arm("0x41", "0xd4f"), arm("0xc0", "0xac3")], [Some(Neoverse); 2]);
        assert_eq!([arm("0x41", "0xd08"), arm("0xc0", "0xd4f")], [None; 2]);
    }
}
