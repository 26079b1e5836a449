//! Wording that the command line, the dashboard and the metrics share.

use std::fmt::Display;

use itertools::Itertools;

/// The word for a value of one of the API's enums, or `None` if it is unspecified.
///
/// `MISS_NEVER_TRIED` is `never_tried`, and `JOB_STATE_QUEUED` is `queued`.
pub fn enum_word(proto_name: &str) -> Option<String> {
    // A value starts with its enum's name, which is one word, or one word and `STATE`.
    let (_, rest) = proto_name.split_once('_')?;
    let word = rest.strip_prefix("STATE_").unwrap_or(rest);
    (word != "UNSPECIFIED").then(|| word.to_lowercase())
}

/// A number with its noun, as in `1 record` and `2 records`.
pub fn count(number: u64, noun: &str) -> String {
    let ending = if number == 1 { "" } else { "s" };
    format!("{number} {noun}{ending}")
}

/// Lists resources as `name=quantity`, leaving out those of which there is none.
pub fn amounts_above_zero(
    amounts: impl IntoIterator<Item = (impl Display, impl Display)>,
) -> String {
    amounts
        .into_iter()
        .filter(|(_, quantity)| quantity.to_string() != "0")
        .map(|(name, quantity)| format!("{name}={quantity}"))
        .join(" ")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_enum_word_leaves_out_the_name_of_its_enum() {
        assert_eq!(enum_word("MISS_NEVER_TRIED").unwrap(), "never_tried");
        assert_eq!(enum_word("JOB_STATE_QUEUED").unwrap(), "queued");
        assert_eq!(enum_word("JOB_STATE_UNSPECIFIED"), None);
    }

    #[test]
    fn amounts_of_zero_are_left_out() {
        let amounts = [("cpu", "0"), ("fpga", "10"), ("memory", "1Gi")];
        assert_eq!(amounts_above_zero(amounts), "fpga=10 memory=1Gi");
    }
}
