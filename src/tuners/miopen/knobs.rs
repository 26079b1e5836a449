//! The knobs of a config: the solver that was timed, or each of a solver's parameters.

use serde_json::Value;

use crate::learning::knobs::{Knob, KnobReader, MemberKnobs};

/// What stands between parameters, as in `fwd,nhwc,128` and `Kernel<256, 128, Default>+1`.
const SEPARATORS: [char; 4] = [',', '<', '>', '+'];

pub struct SolverKnobs;

impl KnobReader for SolverKnobs {
    /// The file does not name parameters, so they are numbered.
    fn knobs(&self, config: &Value) -> Vec<Knob> {
        let Some(parameters) = config["parameters"].as_str() else {
            return MemberKnobs.knobs(config);
        };
        let parts = parameters.split(SEPARATORS).map(str::trim);
        let numbered = parts.filter(|part| !part.is_empty()).enumerate();
        let knobs = numbered.map(|(position, part)| {
            let value = part
                .parse::<i64>()
                .map_or_else(|_| part.into(), Value::from);
            Knob::new(&format!("parameter{position:02}"), value)
        });
        knobs.collect()
    }
}
