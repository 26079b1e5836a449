//! The Triton version that a file was tuned under, which is its records' toolchain.
//!
//! vLLM states it in the member `triton_version`. SGLang has it only in the name of the file's
//! folder, such as `triton_3_5_1`, and fails on a file that has the member.

const TOOLCHAIN_START: &str = "triton ";
const FOLDER_START: &str = "triton_";
/// For a table of no known version. SGLang reads only such folders, and tries the lowest last.
pub const LOWEST_FOLDER: &str = "triton_0_0_0";

pub fn toolchain(version: &str) -> String {
    format!("{TOOLCHAIN_START}{version}")
}

pub fn of_toolchain(toolchain: &str) -> Option<&str> {
    toolchain.strip_prefix(TOOLCHAIN_START)
}

/// The version that SGLang keeps in a folder of this name.
pub fn of_folder(name: &str) -> Option<String> {
    let version = name.strip_prefix(FOLDER_START)?;
    // A build's own label, as in `3_4_0+gita1b2c3`, may be any word.
    let (release, label) = version.split_once('+').unwrap_or((version, ""));
    let is_release = release.split('_').count() >= 3 && release.split('_').all(is_number);
    let is_label = label.split('_').all(is_word);
    (is_release && is_label).then(|| version.replace('_', "."))
}

/// The folder that a toolchain came from, with any label of its build.
pub fn own_folder(toolchain: &str) -> String {
    let version = of_toolchain(toolchain).unwrap_or_default();
    let folder = format!("{FOLDER_START}{}", version.replace('.', "_"));
    match of_folder(&folder) {
        Some(_) => folder,
        None => release_folder_or_lowest(toolchain),
    }
}

/// The folder of the toolchain's release. SGLang fails on one whose name has more than numbers.
pub fn release_folder(toolchain: &str) -> Option<String> {
    let version = of_toolchain(toolchain)?;
    let is_other = |letter: char| !letter.is_ascii_digit() && letter != '.';
    let release = version.split(is_other).next()?;
    let mut numbers = release.split('.').filter(|number| !number.is_empty());
    let (major, minor) = (numbers.next()?, numbers.next()?);
    let patch = numbers.next().unwrap_or("0");
    Some(format!("{FOLDER_START}{major}_{minor}_{patch}"))
}

pub fn release_folder_or_lowest(toolchain: &str) -> String {
    release_folder(toolchain).unwrap_or_else(|| LOWEST_FOLDER.into())
}

/// Whether this is a part of a version as Python has them: `5`, `0rc1`, `post1` or `dev20260131`.
fn is_number(part: &str) -> bool {
    let number = part.trim_start_matches("post").trim_start_matches("dev");
    number.starts_with(|first: char| first.is_ascii_digit()) && is_word(number)
}

fn is_word(text: &str) -> bool {
    text.bytes().all(|byte| byte.is_ascii_alphanumeric())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_version_in_a_folders_name_is_one() {
        for (folder, version) in [
            ("triton_3_5_1", Some("3.5.1")),
            ("triton_3_10_0", Some("3.10.0")),
            ("triton_3_6_0rc1", Some("3.6.0rc1")),
            ("triton_3_2_0_post1", Some("3.2.0.post1")),
            ("triton_3_4_0+rocm7_0_gita1", Some("3.4.0+rocm7.0.gita1")),
            ("triton_utils", None),
            ("triton_2026_01", None),
            ("triton_3_5_1_mine", None),
            ("triton_3_5_1+/../x", None),
            ("configs", None),
        ] {
            assert_eq!(of_folder(folder).as_deref(), version, "{folder}");
        }
    }

    #[test]
    fn a_toolchain_gives_a_folder_and_never_a_path() {
        for (toolchain, own, release) in [
            ("triton 3.5.1", "triton_3_5_1", "triton_3_5_1"),
            ("triton 3.4.0+gita1", "triton_3_4_0+gita1", "triton_3_4_0"),
            ("triton 3.6, cuda 12.8", "triton_3_6_0", "triton_3_6_0"),
            ("triton ../../x", LOWEST_FOLDER, LOWEST_FOLDER),
            ("", LOWEST_FOLDER, LOWEST_FOLDER),
        ] {
            assert_eq!(own_folder(toolchain), own);
            assert_eq!(release_folder_or_lowest(toolchain), release);
        }
    }
}
