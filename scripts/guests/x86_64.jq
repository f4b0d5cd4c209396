def check(name; holds): if (try holds catch false) then "ok      " + name else "FAILED  " + name end;
def crossings(placement): [.results[] | select(.placement == placement)
  | .handoffs_per_op | to_entries | map(select(.value > 0).key)] | unique;

(.[0] |
  check("every point is measured"; .complete and all(.results[]; .status == "ok")),
  check("the node without memory is not offered"; .host.nodes == [0, 1, 3]),
  check("workers are on the planned CPUs"; [.results[].cpus] | unique == [[0, 1], [0, 2], [0, 8], [0, 16]]),
  check("pages are on the planned nodes"; [.results[].memory_node] == [3, 3, 3, 3]),
  check("spread hands off across sockets"; crossings("spread") == [["cross_socket"]]),
  check("only spread has a wait for another socket"; all(.results[]; (.socket_wait_ns.max > 0) == (.placement == "spread"))),
  check("caches hands off between a socket's nodes"; crossings("caches") == [["same_socket"]]),
  check("compact hands off within a cache"; crossings("compact") == [["same_cache"]]),
  check("smt hands off within a core"; crossings("smt") == [["same_core"]])),
(.[1] |
  check("every contender keeps its invariant, with a worker on the node without memory";
    .complete and (.results | length > 90) and all(.results[]; .status != "failed"))),
(.[2] |
  check("max is every CPU that is not isolated";
    .complete and all(.results[]; .status != "failed" and (.cpus | sort) == [range(14), range(16; 30)])),
  check("interleaved pages are on several nodes"; all(.results[]; .memory_node == null and (.memory_misplaced | not)))),
(.[3] |
  check("doctor gives the command for the isolated CPUs"; any(.findings[]; .fix == "Run `taskset -c 14-15,30-31 contend run`."))),
(.[4] |
  check("validate finds the pages"; .checks[0].status == "passed"))
