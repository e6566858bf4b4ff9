//! The queries for one platform or device, and their results so far.

use std::collections::HashMap;

use cl3::ext::*;

use super::table::{Groups, Query, Requirement};
use super::{format, standard, vendors};
use crate::model::{Property, text};

#[derive(Debug, Clone)]
pub struct PropertySet {
    tables: &'static [Groups],
    /// The queries for the version and the extensions, which decide what else is asked.
    version_query: u32,
    extensions_query: u32,
    /// The platform's version, which caps a device's.
    newest: (u32, u32),
    answers: HashMap<u32, Vec<u8>>,
}

impl PropertySet {
    pub fn for_platform() -> Self {
        Self {
            tables: &[standard::PLATFORM],
            version_query: CL_PLATFORM_VERSION,
            extensions_query: CL_PLATFORM_EXTENSIONS,
            newest: (u32::MAX, 0),
            answers: HashMap::new(),
        }
    }

    pub fn for_device(platform: &Self) -> Self {
        Self {
            tables: &[standard::DEVICE, vendors::DEVICE],
            version_query: CL_DEVICE_VERSION,
            extensions_query: CL_DEVICE_EXTENSIONS,
            newest: platform.version(),
            answers: HashMap::new(),
        }
    }

    fn rows(&self) -> impl Iterator<Item = (&'static str, &'static Query)> + use<> {
        let groups = self.tables.iter().copied().flatten();
        groups.flat_map(|&(group, queries)| queries.iter().map(move |query| (group, query)))
    }

    /// Every query in the order to ask. Names and sizes come first, so that a device can be listed
    /// even if its driver fails halfway.
    pub fn queries(&self) -> Vec<&'static Query> {
        let first = [
            CL_PLATFORM_NAME,
            CL_DEVICE_NAME,
            CL_DEVICE_TYPE,
            CL_DEVICE_VENDOR,
            self.version_query,
            CL_DRIVER_VERSION,
            CL_DEVICE_GLOBAL_MEM_SIZE,
            CL_DEVICE_MAX_MEM_ALLOC_SIZE,
            self.extensions_query,
        ];
        let mut queries: Vec<_> = self.rows().map(|(_, query)| query).collect();
        queries.sort_by_key(|query| {
            first.iter().position(|&code| code == query.code).unwrap_or(first.len())
        });
        queries
    }

    /// Whether the driver reports the version or extension that `query` requires.
    pub fn allows(&self, query: &Query) -> bool {
        match query.requirement {
            Requirement::Since(major, minor) => self.version() >= (major, minor),
            Requirement::With(extension) => self.has_extension(extension),
            Requirement::SinceOr(major, minor, extension) => {
                self.version() >= (major, minor) || self.has_extension(extension)
            }
        }
    }

    pub fn record(&mut self, query: &Query, bytes: Vec<u8>) {
        self.answers.insert(query.code, bytes);
    }

    pub fn bytes(&self, code: u32) -> &[u8] {
        self.answers.get(&code).map_or(&[], Vec::as_slice)
    }

    pub fn text(&self, code: u32) -> String {
        text::name(self.bytes(code))
    }

    pub fn number(&self, code: u32) -> Option<u64> {
        format::number(self.bytes(code))
    }

    /// From the version's text: Oclgrind's numeric version is newer than what it implements.
    pub fn version(&self) -> (u32, u32) {
        parse_version(&self.text(self.version_query)).unwrap_or((1, 0)).clamp((1, 0), self.newest)
    }

    fn has_extension(&self, name: &str) -> bool {
        let list = text::from_c(self.bytes(self.extensions_query));
        list.split_whitespace().any(|word| word == name)
    }

    /// The answers in display order. One that makes no sense for its query is left out.
    pub fn properties(&self) -> impl Iterator<Item = Property> {
        self.rows().filter_map(|(group, query)| {
            let (text, number) = query.format.decode(self.answers.get(&query.code)?)?;
            let (group, label) = (group.to_owned(), query.label.to_owned());
            Some(Property { group, query: query.name.to_owned(), label, text, number })
        })
    }
}

/// Reads `OpenCL 1.2 whatever follows`.
pub fn parse_version(text: &str) -> Option<(u32, u32)> {
    let mut numbers = text.strip_prefix("OpenCL ")?.split(|c: char| !c.is_ascii_digit());
    Some((numbers.next()?.parse().ok()?, numbers.next()?.parse().ok()?))
}

#[cfg(test)]
impl PropertySet {
    pub fn with(mut self, answers: &[(u32, &[u8])]) -> Self {
        self.answers.extend(answers.iter().map(|&(code, bytes)| (code, bytes.to_vec())));
        self
    }
}

#[cfg(test)]
mod tests {
    use std::collections::HashSet;

    use super::*;

    fn asks(platform_version: &str, version: &str, extensions: &str, code: u32) -> bool {
        let platform =
            PropertySet::for_platform().with(&[(CL_PLATFORM_VERSION, platform_version.as_bytes())]);
        let properties = PropertySet::for_device(&platform).with(&[
            (CL_DEVICE_VERSION, version.as_bytes()),
            (CL_DEVICE_EXTENSIONS, extensions.as_bytes()),
        ]);
        properties.queries().iter().any(|query| query.code == code && properties.allows(query))
    }

    #[test]
    fn nothing_newer_than_the_device_or_its_platform_is_asked() {
        let svm = |platform, device| asks(platform, device, "", CL_DEVICE_SVM_CAPABILITIES);
        assert!(svm("OpenCL 3.0 x", "OpenCL 2.0"));
        assert!(!svm("OpenCL 3.0 x", "OpenCL 1.2 (x 21.10)"));
        assert!(!svm("OpenCL 1.1 x", "OpenCL 3.0"));
        assert!(!svm("OpenCL 3.0 x", "nonsense"));
        assert!(asks("OpenCL 0.0", "", "", CL_DEVICE_NAME));
    }

    #[test]
    fn an_extension_is_matched_whole() {
        let half = |extensions| asks("", "", extensions, CL_DEVICE_HALF_FP_CONFIG);
        assert!(half("a  cl_khr_fp16\0"));
        assert!(!half("cl_khr_fp16_more"));
    }

    #[test]
    fn any_answers_give_safe_text_and_no_query_is_listed_twice() {
        let mut random = fastrand::Rng::with_seed(3);
        for round in 0..60 {
            let mut properties = PropertySet::for_platform();
            if round > 9 {
                properties = PropertySet::for_device(&properties);
            }
            for query in properties.queries() {
                let size = random.choice([0, 1, 4, 8, 16, 24, 68, 88, 200]).unwrap();
                properties.record(query, (0..size).map(|_| random.u8(..)).collect());
            }
            let codes: HashSet<_> = properties.queries().iter().map(|query| query.code).collect();
            assert_eq!(codes.len(), properties.queries().len());
            for Property { text, .. } in properties.properties() {
                assert!(!text.chars().any(char::is_control), "{text:?}");
            }
        }
    }
}
