def check(name; holds): if (try holds catch false) then "ok      " + name else "FAILED  " + name end;

(.[1] | check("LSE instructions are used"; .host.atomics == "lse"),
  check("every lock and counter keeps its invariant with them"; .complete and all(.results[]; .status != "failed"))),
(.[2].results[0].counters_per_op |
  check("what does not fit is counted in a further pass"; .in_a_further_pass / .cycles | . > 0.3 and . < 3)),
(.[0] | .events as $events | .results[0] | . as $result | .counters_per_op as $counts |
def untrusted(name): $counts[name] == null and ($result.untrusted | index(name) != null);
def like_cycles(name): $counts[name] / $counts.cycles | . > 0.3 and . < 3;
check("cycles are counted"; $counts.cycles > 0),
check("cycles are sampled"; .attribution.method == "cycles" and .time_share.spin > 0 and .time_share.held > 0),
check("a raw event is counted"; like_cycles("r11")),
check("transfer events that the PMU lacks are untrusted"; all("l2_refill", "l2_invalidated", "remote_access"; untrusted(.))),
check("a user's event that it lacks is untrusted"; untrusted("r16")))
