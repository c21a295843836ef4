//! `plugin index` and `plugin search`.

use std::path::PathBuf;

use clap::Args;
use sprag::{
    Json,
    registry::{Catalogue, Listing, Reference},
};

use super::{Unquoted, any_project};
use crate::{
    exit::{Failure, Result},
    input,
    print::{self, List, Row},
};

#[derive(Args)]
pub struct Index {
    /// The plugins. One with no tag stands for its newest version
    #[arg(value_name = "REF", required_unless_present = "from", value_parser = Unquoted(str::parse::<Reference>))]
    references: Vec<Reference>,
    /// Read more from this file, one on each line
    #[arg(long, value_name = "FILE")]
    from: Option<PathBuf>,
    /// The folder for index.json and index.html
    #[arg(long, value_name = "DIR", default_value = "catalogue")]
    out: PathBuf,
    /// What its page is called
    #[arg(long, default_value = "Sprag plugins")]
    title: String,
}

impl Index {
    pub async fn run(self) -> Result<()> {
        let Self { mut references, from, out, title } = self;
        if let Some(file) = from {
            for (at, line) in input::file(&file)?.replace("\r\n", "\n").split(['\n', '\r']).enumerate() {
                let line = Some(line.split('#').next().unwrap_or_default().trim()).filter(|line| !line.is_empty());
                let unfit = |why| Failure::refused(format!("{}:{}: {why}", file.display(), at + 1));
                references.extend(line.map(str::parse::<Reference>).transpose().map_err(unfit)?);
            }
            if references.is_empty() {
                return Err(Failure::refused(format!("{} names no plugin, so nothing is written", file.display())));
            }
        }
        if let Some(file) = Catalogue::obstacle(&out).await {
            let advice = "move it, or give another folder with --out";
            return Err(Failure::refused(format!("{} is not a catalogue's file: {advice}", file.display())));
        }
        let (_, plugins) = any_project()?;
        let indexing = plugins.registries().index(&title, &references);
        let catalogue = print::watching(indexing, async || "Asking the registries".into()).await?;
        catalogue.write(&out)?;
        let count = catalogue.plugins.len();
        let plugins = if count == 1 { "plugin" } else { "plugins" };
        print::note(format_args!("Wrote {count} {plugins} to index.json and index.html in {}.", out.display()));
        Ok(())
    }
}

#[derive(Args)]
pub struct Search {
    /// Words that must all be in a plugin's name, description or activities
    words: Vec<String>,
    /// Look in this catalogue, a URL or a folder, in place of the project's
    #[arg(long = "catalogue", alias = "catalog", value_name = "WHERE")]
    catalogues: Vec<String>,
}

impl Search {
    pub async fn run(self, as_json: bool) -> Result<()> {
        let (project, plugins) = any_project()?;
        let places = if self.catalogues.is_empty() { project.catalogues() } else { &self.catalogues };
        if places.is_empty() {
            return Err(Failure::refused(
                "there is no catalogue: list some in `[registry] catalogues`, or give --catalogue",
            ));
        }
        let searching = plugins.registries().search(places, project.dir(), &self.words);
        let (found, failures) = print::watching(searching, async || "Reading the catalogues".into()).await;
        let failures = Vec::from_iter(failures.into_iter().map(|error| Failure::from(error).message));
        if failures.len() < places.len() {
            let items: Result<Vec<_>, _> = found.iter().map(Json::of).collect();
            let mut list = List::new(as_json);
            list.extend::<Listing>(&items.map_err(Failure::failed)?)?;
            list.end::<Listing>(None)?;
        }
        if failures.is_empty() { Ok(()) } else { Err(Failure::failed(failures.join("\n"))) }
    }
}

impl Row for Listing {
    const COLUMNS: &[&str] = &["PLUGIN", "ACTIVITIES", "DESCRIPTION"];
    const NONE: &str = "No plugin has those words.";

    fn cells(&self) -> Vec<String> {
        let description = self.description.as_deref().unwrap_or_default();
        let activities = self.activities.as_ref().map_or("unknown".into(), |all| all.len().to_string());
        vec![self.reference.to_string(), activities, format!("{description:.200}")]
    }
}
