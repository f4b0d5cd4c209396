//! Builds a [`Topology`] from hwloc, for this host or a described one.

use super::cpus::Topology;
use super::kinds;
use contend_results::{Cpu, Error, Result, files, limits, refuse};
use hwlocality::cpu::binding::CpuBindingFlags;
use hwlocality::object::TopologyObject;
use hwlocality::object::types::ObjectType;
use hwlocality::topology::builder::BuildFlags;
use hwlocality::topology::export::xml::XMLExportFlags;
use std::collections::HashMap;
use std::fmt::Display;
use std::hash::Hash;
use std::path::Path;

fn hwloc_failed(error: impl Display) -> Error {
    Error::Host(format!("hwloc could not read this host's topology: {error}"))
}

impl Topology {
    /// This host. Call it before pinning the calling thread, whose affinity is
    /// taken as the CPUs that the process was given.
    pub fn of_this_host() -> Result<Self> {
        let mut builder = hwlocality::Topology::builder();
        if cfg!(any(target_arch = "x86", target_arch = "x86_64")) {
            // This back end visits every CPU, even those outside `taskset`.
            builder = builder.without_component("x86").map_err(hwloc_failed)?;
        }
        let hwloc = builder.build().map_err(hwloc_failed)?;
        if !hwloc.is_this_system() {
            refuse!(
                "hwloc describes another machine, where pinning would do nothing: \
                 unset HWLOC_XMLFILE, HWLOC_SYNTHETIC and HWLOC_FSROOT"
            );
        }
        let mask = hwloc.cpu_binding(CpuBindingFlags::THREAD).map_err(hwloc_failed)?;
        let xml = hwloc.export_xml(XMLExportFlags::empty()).map_err(hwloc_failed)?;
        let mut topology = flatten(&hwloc);
        kinds::assign("/".as_ref(), &mut topology.cpus);
        topology.given.retain(|&id| mask.is_set(id));
        topology.live_xml = Some(xml.as_str().to_owned());
        Ok(topology)
    }

    /// Another machine: the path of an hwloc XML file, or a synthetic description
    /// such as `pack:2 core:8 pu:2`.
    pub fn described(source: &Path) -> Result<Self> {
        let name = source.display().to_string();
        let builder = hwlocality::Topology::builder();
        let hwloc = if name.contains(':') && !source.exists() {
            check_synthetic_size(&name)?;
            let built = builder.from_synthetic(&name).ok().and_then(|b| b.build().ok());
            built.ok_or("is neither a file nor a description such as 'pack:2 core:8 pu:2'".into())
        } else {
            let xml = read_xml(source)?;
            let built = builder.from_xml(&xml).ok().and_then(|b| b.build().ok());
            built.ok_or_else(|| why_unreadable(&xml))
        };
        match hwloc.map(|hwloc| flatten(&hwloc)) {
            Ok(topology) if topology.cpus.is_empty() => {
                refuse!("topology '{name}' has no usable CPU")
            }
            Ok(topology) => Ok(topology),
            Err(why) => refuse!("topology '{name}' {why}"),
        }
    }
}

/// Says why hwloc refused `xml`, and what to do about it.
fn why_unreadable(xml: &str) -> String {
    let newer = |version: &str| version.parse::<f64>().is_ok_and(|number| number >= 3.0);
    match format_version(xml) {
        Some(version) if newer(version) => format!(
            "is in version {version} of hwloc's XML format, which this hwloc could not read; \
             convert it to version 2 with the hwloc that wrote it: \
             `lstopo -i FILE.xml --export-xml-flags v2 --of xml NEW.xml`"
        ),
        _ => {
            "is not XML that this hwloc reads; write it with `lstopo --of xml` from hwloc 2".into()
        }
    }
}

/// The version that the root element of `xml` states, as in `<topology version="2.0">`.
fn format_version(xml: &str) -> Option<&str> {
    let (attributes, _) = xml.split_once("<topology")?.1.split_once('>')?;
    attributes.split_once("version")?.1.split(['"', '\'']).nth(1)
}

/// hwloc would spend hours building `core:999999999`.
fn check_synthetic_size(description: &str) -> Result<()> {
    let arity = |level: &str| level.split('(').next()?.rsplit(':').next()?.parse::<f64>().ok();
    let cpus: f64 = description.split_whitespace().filter_map(arity).product();
    if cpus > limits::THREADS as f64 {
        refuse!("topology '{description}' has more than the limit of {} CPUs", limits::THREADS);
    }
    Ok(())
}

/// Reads the file without its carriage returns, which hwloc's built-in parser refuses.
fn read_xml(path: &Path) -> Result<String> {
    match files::read_text(path, limits::TEXT_FILE_BYTES) {
        Ok(text) => Ok(String::from_utf8_lossy(&text).trim_start().replace('\r', "")),
        Err(why) => refuse!("topology '{}' {why}", path.display()),
    }
}

/// A handle that can bind threads and memory, from [`Topology::live_xml`].
pub(crate) fn reload(xml: &str) -> Result<hwlocality::Topology> {
    let builder = hwlocality::Topology::builder().from_xml(xml).map_err(hwloc_failed)?;
    let builder = builder.with_flags(BuildFlags::ASSUME_THIS_SYSTEM).map_err(hwloc_failed)?;
    builder.build().map_err(hwloc_failed)
}

/// Numbers things from 0 in the order they are first seen.
struct Numbering<K>(HashMap<K, usize>);

impl<K: Hash + Eq> Numbering<K> {
    fn new() -> Self {
        Self(HashMap::new())
    }

    fn of(&mut self, key: K) -> usize {
        let next = self.0.len();
        *self.0.entry(key).or_insert(next)
    }
}

/// The memory of `machine`, unless hwloc made it up.
///
/// hwloc gives 1 GiB to each node whose size a synthetic description leaves out. It keeps
/// the description, even in XML that is exported from such a machine.
fn known_memory(machine: &TopologyObject) -> Option<u64> {
    let description = machine.info("SyntheticDescription");
    let invented = description.is_some_and(|text| !states_memory(&text.to_string_lossy()));
    match machine.total_memory() {
        bytes if bytes > 0 && !invented => Some(bytes),
        _ => None,
    }
}

/// Whether a synthetic description has NUMA nodes and gives the size of them all, as
/// `numa:2(memory=64GB) pu:8` and `pack:2 [numa(memory=64GB)] pu:8` do.
fn states_memory(description: &str) -> bool {
    let mut in_attributes = false;
    let ends_level = |c: char| {
        in_attributes = c == '(' || (in_attributes && c != ')');
        !in_attributes && (c.is_whitespace() || c == '[' || c == ']')
    };
    // Of hwloc's types, only `node` and `numa` begin with an N.
    let nodes: Vec<_> =
        description.split(ends_level).filter(|level| level.starts_with(['n', 'N'])).collect();
    !nodes.is_empty() && nodes.iter().all(|level| level.contains("memory="))
}

/// The NUMA node whose memory serves `node`: itself or, if it has no memory, the nearest that has.
pub(crate) fn memory_node_for(hwloc: &hwlocality::Topology, node: usize) -> usize {
    let nodes = || hwloc.objects_with_type(ObjectType::NUMANode);
    let with_memory_in = |part: &TopologyObject| {
        let mut ids = nodes().filter(|one| one.total_memory() > 0).filter_map(|one| one.os_index());
        ids.find(|&id| part.nodeset().is_some_and(|set| set.is_set(id)))
    };
    let own = nodes().find(|one| one.os_index() == Some(node));
    own.and_then(|own| std::iter::once(own).chain(own.ancestors()).find_map(with_memory_in))
        .unwrap_or(node)
}

fn flatten(hwloc: &hwlocality::Topology) -> Topology {
    let nodes: Vec<_> = hwloc.objects_with_type(ObjectType::NUMANode).collect();
    let (mut cores, mut caches, mut sockets) =
        (Numbering::new(), Numbering::new(), Numbering::new());
    let mut cpus = Vec::new();
    for pu in hwloc.objects_with_type(ObjectType::PU) {
        let Some(id) = pu.os_index() else { continue };
        // The smallest node around the CPU; among equals the lowest, which is its
        // DRAM rather than a GPU's or high-bandwidth memory.
        let node = nodes
            .iter()
            .filter_map(|node| {
                Some((node.cpuset().filter(|set| set.is_set(id))?.weight(), node.os_index()?))
            })
            .min()
            .map(|(_, node)| node);
        let core = pu.first_ancestor_with_type(ObjectType::Core).unwrap_or(pu);
        let cache = pu.ancestors().filter(|above| above.object_type().is_cpu_data_cache()).last();
        // Firmware may omit packages, or give them no ids, whereupon hwloc makes one
        // of each core. The NUMA node is then the best stand-in for the socket.
        let package =
            pu.first_ancestor_with_type(ObjectType::Package).filter(|p| p.os_index().is_some());
        let socket = sockets.of(package.map(TopologyObject::global_persistent_index).ok_or(node));
        cpus.push(Cpu {
            id,
            core: cores.of(core.global_persistent_index()),
            // Under sub-NUMA clustering hwloc may show one cache, of which each node uses its own part.
            cache: caches.of((cache.unwrap_or(core).global_persistent_index(), node)),
            socket,
            node,
            kind: 0,
        });
    }
    cpus.sort_by_key(|cpu| (cpu.socket, cpu.cache, cpu.core));

    let mut given: Vec<_> = cpus.iter().map(|cpu| cpu.id).collect();
    given.sort_unstable();
    let mut nodes: Vec<_> = nodes.iter().filter_map(|node| node.os_index()).collect();
    nodes.retain(|&node| memory_node_for(hwloc, node) == node);
    nodes.sort_unstable();
    let complete = hwloc.complete_cpuset();
    let known = complete.iter_set().take(1 << 16).map(usize::from);
    let named = hwloc.objects_with_type(ObjectType::Package).chain([hwloc.root_object()]);
    Topology {
        unusable: known.filter(|id| given.binary_search(id).is_err()).collect(),
        model: named
            .filter_map(|object| object.info("CPUModel"))
            .next()
            .map(|name| name.to_string_lossy().into()),
        memory_bytes: known_memory(hwloc.root_object()),
        live_xml: None,
        cpus,
        given,
        nodes,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn described(text: &str) -> Result<Topology> {
        Topology::described(Path::new(text))
    }

    #[test]
    fn sharing_follows_the_description_not_the_numbering() {
        let topology =
            described("pack:2 numa:1 l3:1 core:2 pu:2(indexes=0,4,2,6,1,5,3,7)").unwrap();
        let place =
            |id| topology.cpu(id).map(|cpu| (cpu.core, cpu.cache, cpu.socket, cpu.node)).unwrap();
        assert_eq!(place(0), place(4));
        assert_eq!(place(2), (1, 0, 0, Some(0)));
        assert_eq!(place(1), (2, 1, 1, Some(1)));
    }

    #[test]
    fn sub_numa_clusters_share_a_socket_and_no_cache() {
        use contend_results::Distance::{self, SameCache, SameSocket};
        let cpus = described("pack:1 l3:1 group:2 [numa] core:2 pu:1").unwrap().cpus;
        let from_first = [1, 2].map(|other| Distance::between(&cpus[0], &cpus[other]));
        assert_eq!(from_first, [SameCache, SameSocket]);
    }

    #[test]
    fn a_node_without_memory_is_served_by_another_of_its_socket() {
        let builder = hwlocality::Topology::builder;
        let whole = builder().from_synthetic("pack:2 numa:2(memory=4096) pu:2").unwrap();
        let xml = whole.build().unwrap().export_xml(XMLExportFlags::empty()).unwrap().to_string();
        let mut parts: Vec<_> = xml.split(" local_memory=\"4096\"").map(String::from).collect();
        // The text between nodes 1 and 3 is joined without node 2's size.
        let rest = parts.remove(3);
        parts[2] += &rest;
        let xml = parts.join(" local_memory=\"4096\"");
        let hwloc = builder().from_xml(&xml).unwrap().build().unwrap();
        assert_eq!([0, 1, 2, 3].map(|node| memory_node_for(&hwloc, node)), [0, 1, 3, 3]);
        let topology = flatten(&hwloc);
        assert_eq!(topology.nodes, [0, 1, 3]);
        assert_eq!(topology.cpu(4).unwrap().node, Some(2));
    }

    #[test]
    fn nodes_stand_in_for_missing_packages() {
        let topology = described("numa:2 core:2 pu:1").unwrap();
        let sockets: Vec<_> = topology.cpus.iter().map(|cpu| cpu.socket).collect();
        assert_eq!(sockets, [0, 0, 1, 1]);
    }

    #[test]
    fn memory_is_known_only_where_the_description_states_it() {
        const GIB: u64 = 1 << 30;
        for (text, bytes) in [
            ("pack:2 core:8 pu:2", None),
            ("pack:2 numa:1 core:8 pu:2", None),
            ("pack:2 [numa] pu:2", None),
            ("pack:2 [numa(memory=4294967296)] [numa] pu:2", None),
            ("pack:2 numa:1(memory=1073741824) pu:2", Some(2 * GIB)),
            ("NUMANode:2(indexes=1,0 memory=4294967296) pu:2", Some(8 * GIB)),
            ("pack:2 [numa(memory=4294967296)] pu:2", Some(8 * GIB)),
        ] {
            assert_eq!(described(text).unwrap().memory_bytes, bytes, "{text}");
            let hwloc =
                hwlocality::Topology::builder().from_synthetic(text).unwrap().build().unwrap();
            let file = tempfile::NamedTempFile::new().unwrap();
            std::fs::write(&file, hwloc.export_xml(XMLExportFlags::empty()).unwrap().as_str())
                .unwrap();
            assert_eq!(
                Topology::described(file.path()).unwrap().memory_bytes,
                bytes,
                "XML of {text}"
            );
        }
    }

    #[test]
    fn xml_opens_after_an_editor_and_names_offline_cpus() {
        let hwloc =
            hwlocality::Topology::builder().from_synthetic("core:2 pu:1").unwrap().build().unwrap();
        let xml = hwloc.export_xml(XMLExportFlags::empty()).unwrap().as_str().to_owned();
        let xml =
            xml.replacen("complete_cpuset=\"0x00000003\"", "complete_cpuset=\"0x00000007\"", 1);
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, format!("\u{feff}{}", xml.replace('\n', "\r\n"))).unwrap();
        let topology = Topology::described(file.path()).unwrap();
        assert_eq!(topology.given, [0, 1]);
        assert!(topology.cpu(2).unwrap_err().to_string().contains("CPU 2 is offline"));
        assert!(topology.cpu(3).unwrap_err().to_string().contains("CPU 3 does not exist"));
    }

    #[test]
    fn a_newer_format_is_named_with_the_way_to_convert_it() {
        // The files are empty, so that even an hwloc that knows version 3 refuses them.
        let refusal = |version: &str| {
            let file = tempfile::NamedTempFile::new().unwrap();
            let xml =
                format!("<?xml version=\"1.0\"?>\n<topology version={version}>\n</topology>\n");
            std::fs::write(&file, xml).unwrap();
            Topology::described(file.path()).unwrap_err().to_string()
        };
        for version in ["\"3.0\"", "'3.0'"] {
            let message = refusal(version);
            assert!(message.contains("version 3.0 of hwloc's XML"), "{message}");
            assert!(message.contains("--export-xml-flags v2"), "{message}");
        }
        assert!(refusal("\"2.0\"").contains("not XML that this hwloc reads"));
    }

    #[test]
    fn bad_descriptions_are_refused() {
        for (text, cause) in [
            ("no-such-file.xml", "cannot be read"),
            ("Cargo.toml", "not XML"),
            ("shelf:2", "neither a file nor"),
            ("pack:9999 core:9999 pu:1", "limit"),
        ] {
            assert!(described(text).unwrap_err().to_string().contains(cause), "{text}");
        }
    }
}
