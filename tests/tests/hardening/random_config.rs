//! Valid configs whose fields lie anywhere in their ranges. The ranges are read from the messages of
//! `Config::validate`, so a new number or switch is covered without a change here.

use serde_json::{Value, json};
use warpsim_sim::Config;
use warpsim_sim::config::InvalidField;
use warpsim_tests::{Random, config};

const CHOICES: [(&str, &[&str]); 8] = [
    ("/block_scheduler", &["RoundRobin", "Consecutive"]),
    ("/pipeline", &["sp", "sp", "sfu"]),
    ("/sm/scheduler", &["Gto", "Lrr", "TwoLevel"]),
    ("/mechanism", &["Pdom", "Pwr", "Dwf", "Tbc", "DualPath", "Its", "Ideal"]),
    ("/lane_permutation", &["Identity", "OddEven", "Balanced"]),
    ("/replacement", &["Lru", "Fifo", "Srrip"]),
    ("/dram/scheduler", &["FrFcfs", "Fcfs"]),
    ("/action", &["Skip", "Exit"]),
];

/// Fields whose range depends on another's value.
const DEPENDENT: [&str; 10] = [
    "/reserved_bytes",
    "/partitions",
    "/write_batch",
    "/rfc",
    "/sub_cores",
    "/interval",
    "/transfers_per_clock",
    "/bank_groups",
    "/slices_per_channel",
    "jection_flits",
];

#[derive(Clone, Copy)]
struct Range {
    low: f64,
    high: f64,
    powers_of_two: bool,
}

impl Range {
    fn of(complaint: &InvalidField) -> Option<Self> {
        let (low, high) = complaint.reason.rsplit_once(" from ")?.1.split_once(" to ")?;
        let powers_of_two = complaint.reason.contains("power of two");
        Some(Self { low: low.parse().ok()?, high: high.parse().ok()?, powers_of_two })
    }

    /// Often an end, and else as likely in one octave as in another. It has the type of `old`.
    fn draw(self, old: &Value, random: &mut Random) -> Value {
        let share = random.pick(&[0.0, 1.0, 0.5, 0.5, 0.5]);
        let share = if share == 0.5 { random.below(1000) as f64 / 1000.0 } else { share };
        let value = (self.low + 1.0) * ((self.high + 1.0) / (self.low + 1.0)).powf(share) - 1.0;
        match value.round() as u64 {
            _ if old.is_f64() => json!(value.clamp(self.low, self.high)),
            whole if self.powers_of_two => json!(1_u64 << whole.ilog2()),
            whole => json!(whole),
        }
    }
}

pub struct RandomConfigs {
    baseline: Value,
    /// The JSON pointer of each field, with its range if it is a number.
    fields: Vec<(String, Option<Range>)>,
}

fn validated(fields: &Value) -> Result<Config, InvalidField> {
    let config: Config = serde_json::from_value(fields.clone()).unwrap();
    config.validate().map(|()| config)
}

fn pointers(pointer: String, value: &Value) -> Vec<String> {
    let Value::Object(fields) = value else { return vec![pointer] };
    fields.iter().flat_map(|(name, value)| pointers(format!("{pointer}/{name}"), value)).collect()
}

/// Up to `most` rising address bits, which are more often low than high.
fn address_bits(most: usize, random: &mut Random) -> Vec<usize> {
    let choices = random.pick(&[8, 14, 41]);
    let mut bits = Vec::from_iter((0..random.below(most + 1)).map(|_| 7 + random.below(choices)));
    bits.sort_unstable();
    bits.dedup();
    bits
}

impl RandomConfigs {
    /// Panics if some number has no upper limit.
    pub fn new() -> Self {
        let baseline = serde_json::to_value(config("gtx480", &[])).unwrap();
        let with_range = |pointer: String| {
            let mut fields = baseline.clone();
            let field = fields.pointer_mut(&pointer).unwrap();
            if !field.is_number() {
                return (pointer, None);
            }
            *field = json!(u32::MAX);
            let range = Range::of(&validated(&fields).expect_err(&pointer)).expect(&pointer);
            (pointer, Some(range))
        };
        let fields = pointers(String::new(), &baseline).into_iter().map(with_range).collect();
        Self { baseline, fields }
    }

    /// A config in which a few, many or all fields differ from the baseline's, and those differences.
    pub fn draw(&self, random: &mut Random) -> (Config, String) {
        let (mut fields, rarity) = (self.baseline.clone(), random.pick(&[1, 3, 8, 8, 20]));
        let may_approximate = random.one_in(4);
        for (pointer, range) in &self.fields {
            let field = fields.pointer_mut(pointer).unwrap();
            let choices = CHOICES.iter().find(|(end, _)| pointer.ends_with(end));
            *field = match (pointer.rsplit('/').next().unwrap(), range, choices) {
                (_, _, Some((_, choices))) => json!(random.pick(choices)),
                ("enabled", ..) if pointer.starts_with("/approx") => {
                    json!(may_approximate && random.one_in(2))
                }
                // With these, a program may fault or be refused.
                ("allow_unsafe" | "sites" | "units", None, _) => continue,
                _ if !random.one_in(rarity) => continue,
                // It is drawn below, when its range is known.
                _ if DEPENDENT.iter().any(|end| pointer.ends_with(end)) => json!(u32::MAX),
                (_, Some(range), _) => range.draw(field, random),
                ("carve_outs", ..) => json!([0, 8, 48]),
                ("bypass", ..) => json!("Scattered"),
                ("prefetcher", ..) => json!("NextLine"),
                ("set_hash_bits", ..) => json!(address_bits(16, random)),
                ("bank_bits", ..) => json!(address_bits(6, random)),
                ("row_bits", ..) => json!(random.pick(&[(7, 7), (7, 47), (47, 47), (12, 20)])),
                ("target", ..) => {
                    let kind = random.pick(&["SimdEfficiency", "Budget"]);
                    json!({ kind: random.pick(&[0.0, 0.8, 1.0]) })
                }
                _ => json!(!field.as_bool().unwrap_or_else(|| panic!("add {pointer} to CHOICES"))),
            };
        }
        if random.one_in(8) {
            fields["sm"]["count"] = json!(random.pick(&[70, 130, 1024]));
        }
        loop {
            let complaint = match validated(&fields) {
                Ok(config) => return (config, self.differences(&fields)),
                Err(complaint) => complaint,
            };
            if complaint.reason.contains("needs `l1d.enabled`") {
                fields["l1d"]["enabled"] = json!(true);
                continue;
            }
            if complaint.reason.contains("needs `l2.whole_requests`") && random.one_in(2) {
                fields["l2"]["whole_requests"] = json!(true);
                continue;
            }
            let pointer = format!("/{}", complaint.path.replace('.', "/"));
            let field = fields.pointer_mut(&pointer).unwrap();
            *field = match Range::of(&complaint) {
                Some(range) => range.draw(field, random),
                None if complaint.reason.starts_with("needs") || field.is_array() => {
                    self.baseline.pointer(&pointer).unwrap().clone()
                }
                // The caches are too large together, or the sub-cores do not divide the schedulers.
                None => json!((field.as_u64().unwrap() / 16).max(1)),
            };
        }
    }

    fn differences(&self, fields: &Value) -> String {
        let changed = self.fields.iter().filter_map(|(pointer, _)| {
            let (path, value) = (pointer[1..].replace('/', "."), fields.pointer(pointer)?);
            (self.baseline.pointer(pointer) != Some(value)).then(|| format!("{path}={value} "))
        });
        changed.collect()
    }
}
