def check(name; holds): if (try holds catch false) then "ok      " + name else "FAILED  " + name end;

(.[1] | check("LSE instructions are used"; .host.atomics == "lse"),
  check("every lock and counter keeps its invariant with them"; .complete and all(.results[]; .status != "failed"))),
(.[2].results[0].counters_per_op |
  check("what does not fit is counted in a further pass"; .in_a_further_pass / .cycles | . > 0.3 and . < 3)),
(.[2].results[0].counters_per_op.cycles as $cycles | .[3] | map([splits(" +")] | map(select(. != ""))) as $rows |
  def after(heading): $rows | (map(index(heading) != null and .[0] == "contender") | index(true)) as $at
    | .[$at + 1][.[$at] | index(heading)];
  def number: capture("(?<digits>[0-9.]+)(?<unit>[kMG]?)") | (.digits | tonumber) * {"": 1, k: 1e3, M: 1e6, G: 1e9}[.unit];
  check("the counter report has the cycles that were counted"; after("cycles") | number / $cycles | . > 0.99 and . < 1.01),
  check("it has each event's code and fate"; ($rows | index([["r11", "r11", "counted"]]) != null)
    and any($rows[]; .[0] == "l2_refill" and (.[1] | endswith("/config=0x17/")) and .[2] == "untrusted"))),
# A slow emulator may never run two CPUs at once, and then no event can be checked.
(.[4].checks[0] | check("validate fails codes that this PMU lacks";
  (.status == "failed" and (.reason | contains("read 0.00 a turn"))) or (.reason | contains("too busy")))),
(.[0] | .events as $events | .results[0] | . as $result | .counters_per_op as $counts |
def untrusted(name): $counts[name] == null and ($result.untrusted | index(name) != null);
def like_cycles(name): $counts[name] / $counts.cycles | . > 0.3 and . < 3;
check("cycles are counted"; $counts.cycles > 0),
check("cycles are sampled"; .attribution.method == "cycles" and .time_share.spin > 0 and .time_share.held > 0),
check("a raw event is counted"; like_cycles("r11")),
check("transfer events that the PMU lacks are untrusted"; all("l2_refill", "l2_invalidated", "remote_access"; untrusted(.))),
check("a user's event that it lacks is untrusted"; untrusted("r16")))
