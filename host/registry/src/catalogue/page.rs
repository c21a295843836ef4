//! A catalogue as a page, which has no script and loads nothing.

use maud::{DOCTYPE, Markup, PreEscaped, html};

use super::{Catalogue, Listing};

/// What tells the page from someone's own.
const MARK: &str = r#"<meta name="generator" content="sprag plugin index">"#;

pub(super) fn is_ours(page: &[u8]) -> bool {
    String::from_utf8_lossy(page).contains(MARK)
}

impl Catalogue {
    /// The text of its `index.html`.
    pub fn page(&self) -> String {
        let page = html! {
            (DOCTYPE)
            html lang="en" {
                head {
                    meta charset="utf-8";
                    (PreEscaped(MARK))
                    meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'";
                    meta name="viewport" content="width=device-width, initial-scale=1";
                    title { (self.title) }
                    style { (PreEscaped(include_str!("page.css"))) }
                }
                body {
                    header {
                        h1 { (self.title) }
                        p {
                            "To search these from a project, add this page's address to " code { "[registry] catalogues" }
                            " in its " code { "sprag.toml" } ". Each plugin is described by its own publisher."
                        }
                        nav aria-label="Plugins" {
                            @for (at, plugin) in self.plugins.iter().enumerate() {
                                a href={ "#plugin-" (at) } { (plugin.reference.name()) }
                            }
                        }
                    }
                    main { @for (at, plugin) in self.plugins.iter().enumerate() { (card(at, plugin)) } }
                }
            }
        };
        page.into_string()
    }
}

fn card(
    at: usize,
    Listing { reference, digest, description, versions, activities, needs, signed }: &Listing,
) -> Markup {
    html! {
        article id={ "plugin-" (at) } {
            h2 { (reference.name()) " " small { (reference.tag().unwrap_or_default()) } }
            @if let Some(description) = description { p { bdi { (description) } } }
            pre { "sprag plugin add " (reference) }
            dl {
                dt { "Activities" }
                dd {
                    @for (name, summary) in activities.iter().flatten() {
                        div { code { bdi { (name) } } " " bdi { (summary.as_deref().unwrap_or_default()) } }
                    }
                    @if activities.is_none() { "Unknown" }
                }
                dt { "Asks for" }
                dd {
                    @if let Some(needs) = needs {
                        @for (kind, name) in needs.each() { div { (kind) " " code { bdi { (name) } } } }
                        @if needs.each().next().is_none() { "Nothing" }
                    } @else { "Unknown" }
                }
                dt { "Versions" } dd { (versions.join(", ")) }
                dt { "Signature" } dd { @if *signed { "It has one: check it with the publisher's key" } @else { "None" } }
                dt { "Digest" } dd { code { (digest) } }
            }
        }
    }
}
