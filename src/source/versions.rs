//! Version ranges, as Helm and npm write them.

use super::FetchError;
use nodejs_semver::{Range, Version};

/// The name that is just `range`, else the highest in it. Pre-releases count only where the range names one.
pub fn highest<'a>(range: &str, names: &[&'a str]) -> Result<&'a str, FetchError> {
    if let Some(exact) = names.iter().find(|name| **name == range) {
        return Ok(exact);
    }
    let parsed = Range::parse(range.replace(',', " ")).map_err(|_| {
        FetchError::Refused(format!(
            "{range:?} is not a version range, such as ^1.2 or >=1.0 <2"
        ))
    })?;
    let mut versions = Vec::from_iter(
        names
            .iter()
            .filter_map(|name| Some((Version::parse(name.replace('_', "+")).ok()?, *name))),
    );
    versions.sort_by(|a, b| b.cmp(a));
    versions
        .iter()
        .find(|(version, _)| parsed.satisfies(version))
        .map(|(_, name)| *name)
        .ok_or_else(|| {
            let newest = Vec::from_iter(versions.iter().take(10).map(|(_, name)| *name)).join(", ");
            FetchError::Refused(format!(
                "no version matches {range:?}; the newest are: {}",
                if newest.is_empty() { "none" } else { &newest }
            ))
        })
}

#[cfg(test)]
mod tests {
    #[test]
    fn ranges_pick_the_highest_match() {
        let names = ["latest", "v1.9.0", "v1.10.0", "2.0.0-rc.1", "0.3.0_build"];
        for (range, expected) in [
            ("*", "v1.10.0"),
            ("~1.9", "v1.9.0"),
            (">=1.0.0, <1.10", "v1.9.0"),
            (">=2.0.0-0", "2.0.0-rc.1"),
            ("0.x", "0.3.0_build"),
            ("1.9.0", "v1.9.0"),
        ] {
            assert_eq!(super::highest(range, &names).unwrap(), expected, "{range}");
        }
        assert!(
            super::highest("^3", &names)
                .unwrap_err()
                .to_string()
                .contains("2.0.0-rc.1, v1.10.0")
        );
    }
}
