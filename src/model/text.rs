//! Numbers and workloads as people read them.

use serde_json::Value;

/// Seconds to four digits, in the unit that suits them.
pub fn duration(seconds: f64) -> String {
    let units = [(1.0, "s"), (1e-3, "ms"), (1e-6, "µs")];
    let (scale, unit) = units.into_iter().find(|(scale, _)| seconds >= *scale).unwrap_or((1e-9, "ns"));
    let value = seconds / scale;
    let decimals = [1000.0, 100.0, 10.0].into_iter().filter(|bound| value < *bound).count();
    format!("{value:.decimals$} {unit}")
}

/// Unix seconds as a UTC date and time.
pub fn date(seconds: f64) -> String {
    let time = jiff::Timestamp::from_second(seconds as i64).ok().filter(|_| seconds.is_finite());
    time.map_or_else(|| seconds.to_string(), |time| time.strftime("%Y-%m-%d %H:%M:%S UTC").to_string())
}

/// What tells a workload from others of its name, with little punctuation. Each tensor is a type and a shape.
pub fn arguments<'a>(name: &str, key_json: &str, tensors: impl Iterator<Item = (&'a str, &'a [i64])>) -> String {
    let key: Value = serde_json::from_str(key_json).unwrap_or_default();
    if let Some([first, arguments @ ..]) = key.as_array().map(Vec::as_slice)
        && first == name
    {
        return arguments.iter().map(bare).collect::<Vec<_>>().join(" ");
    }
    let tensors: Vec<String> = tensors.map(|(dtype, shape)| format!("{dtype}{shape:?}").replace(' ', "")).collect();
    if tensors.is_empty() { bare(&key) } else { tensors.join(" ") }
}

fn bare(value: &Value) -> String {
    match value.as_array().map(Vec::as_slice) {
        Some([tag, shape, dtype]) if tag == "TENSOR" => bare(dtype) + &bare(shape),
        Some(items) => format!("[{}]", items.iter().map(bare).collect::<Vec<_>>().join(",")),
        None => value.to_string().replace('"', ""),
    }
}

/// The last line of an error, where a stack trace names its cause.
pub fn last_line(error: &str) -> &str {
    error.trim().lines().last().unwrap_or_default().trim()
}

#[cfg(test)]
mod tests {
    #[test]
    fn arguments_are_the_keys_own_or_else_its_tensors() {
        let shown = |key| super::arguments("dense", key, [("int8", &[4, 2][..])].into_iter());
        assert_eq!(shown(r#"["dense", ["TENSOR", [8, 4], "float32"], [1, 1], null]"#), "float32[8,4] [1,1] null");
        assert_eq!(shown(r#""8977967321216436469""#), "int8[4,2]");
    }

    #[test]
    fn durations_have_four_digits_and_a_unit() {
        let shown = [5.69732e-5, 0.0123456, 0.25, 3.0, 4e-8, 1234.6].map(super::duration);
        assert_eq!(shown, ["56.97 µs", "12.35 ms", "250.0 ms", "3.000 s", "40.00 ns", "1235 s"]);
    }
}
