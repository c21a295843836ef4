//! A granted origin, a granted network and a request's URL, one to a line. Nothing is sent.

#![no_main]

// Its crate would bring wasmtime.
#[allow(dead_code)]
#[path = "../../../host/sandbox/src/outbound/rules.rs"]
mod rules;

use rules::{Origin, Rules};
use sprag_types::Grants;

libfuzzer_sys::fuzz_target!(|text: &str| {
    let mut lines = text.lines();
    let origin = lines.next().unwrap_or_default();
    let (network, url) = (lines.next().unwrap_or_default(), lines.next().unwrap_or(origin));

    let granted = origin.parse::<Origin>().ok();
    if let Some(granted) = &granted {
        assert_eq!(granted.to_string().parse().as_ref(), Ok(granted));
        assert!(granted.covers(granted));
    }
    let Some(to) = url.parse().ok().and_then(|url| Origin::of(&url)) else { return };
    let passes = |origin: &str, network: &str| {
        let grants = Grants { http: vec![origin.into()], networks: vec![network.into()], ..Grants::default() };
        Rules::new(&grants).check(&to).is_ok()
    };
    assert!(passes(&to.to_string(), ""), "the origin that a refusal names grants {url}");
    assert!(passes(origin, network) || !passes(origin, ""), "a network only ever adds");
    assert!(!passes(origin, network) || granted.is_some_and(|granted| granted.covers(&to)));
});
