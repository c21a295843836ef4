//! A reference to a plugin, and on further lines the tags of its repository.

#![no_main]
#![allow(dead_code)]

// Their crate would bring an HTTP client and TLS.
#[path = "../../../host/registry/src/digest.rs"]
mod digest;
#[path = "../../../host/registry/src/reference.rs"]
mod reference;

use digest::Digest;
use reference::{Reference, version, without_login};

libfuzzer_sys::fuzz_target!(|text: &str| {
    let (text, tags) = text.split_once('\n').unwrap_or((text, ""));
    assert!(!without_login(&format!("oci://ada:\0\0{text}@host/a")).contains("\0\0"));
    let Ok(reference) = text.parse::<Reference>() else { return };
    assert_eq!(reference.to_string().parse().as_ref(), Ok(&reference));

    // Nothing in it can lead a request elsewhere.
    let path = format!("/v2/{}/manifests/{}", reference.repository, reference.target());
    let url = url::Url::parse(&format!("https://{}{path}", reference.host)).unwrap();
    assert_eq!((url.path(), url.username(), url.query(), url.fragment()), (path.as_str(), "", None, None));

    let tags: Vec<_> = tags.lines().map(String::from).collect();
    for newest in [false, true].into_iter().filter_map(|is_major| reference.newest(&tags, is_major)) {
        assert!(version(newest) >= reference.tag().and_then(version));
    }
});
