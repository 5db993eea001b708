//! The kept versions of Bellwire's formats, in `tests/formats`. See docs/formats.md.

use std::{
    fs,
    path::{Path, PathBuf},
};

/// The folder of each. While `scripts/keep-formats` runs, only the new one, which `write` fills.
pub fn kept_versions(write: impl FnOnce(&Path)) -> Vec<PathBuf> {
    if let Some(new) = std::env::var_os("BELLWIRE_NEW_FORMATS").map(PathBuf::from) {
        write(&new);
        return vec![new];
    }
    let all = fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/../tests/formats")).unwrap();
    let all: Vec<_> = all.map(|entry| entry.unwrap().path()).collect();
    assert!(!all.is_empty(), "no version is kept");
    all
}

/// The file's text in each version. A new version gets `today`.
pub fn kept_texts(file: &str, today: impl FnOnce() -> String) -> Vec<String> {
    let versions = kept_versions(|new| fs::write(new.join(file), today()).unwrap());
    versions.iter().map(|folder| fs::read_to_string(folder.join(file)).unwrap()).collect()
}

/// Every line that was ever kept in the file is still among today's.
#[track_caller]
pub fn assert_lines_kept(file: &str, today: &[String]) {
    let texts = kept_texts(file, || today.join("\n") + "\n");
    for line in texts.iter().flat_map(|text| text.lines()) {
        assert!(
            today.iter().any(|it| it == line),
            "stored data would be lost (docs/formats.md): `{line}` is not among {today:#?}"
        );
    }
}
