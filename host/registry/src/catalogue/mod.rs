//! Catalogues: lists of plugins in a static file, which anyone can host.

mod page;

use std::{
    collections::BTreeMap,
    fs,
    path::{Path, PathBuf},
};

use futures_util::{StreamExt, TryStreamExt, stream};
use serde::{Deserialize, Serialize};
use sprag_types::{Name, Needs};
use tokio::io::AsyncReadExt;
use url::Url;

use crate::{Caused, Digest, Error, Reference, Registries, artifact, replace_files, without_login};

const LARGEST: u64 = 32 << 20;

/// The content of an `index.json`.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Catalogue {
    /// Of this format, which is 1.
    pub version: u32,
    /// What its page is called.
    pub title: String,
    /// In the order of their names.
    pub plugins: Vec<Listing>,
}

/// One plugin in a [`Catalogue`], as its registry described it.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Listing {
    /// What to give `sprag plugin add`.
    pub reference: Reference,
    /// What that stood for.
    pub digest: Digest,
    /// What it is for.
    pub description: Option<String>,
    /// Its newest versions.
    pub versions: Vec<String>,
    /// Its activities, with their summaries. They are unknown if another tool has pushed it.
    pub activities: Option<BTreeMap<Name, Option<String>>>,
    /// The grants that it asks for, which are unknown then too.
    pub needs: Option<Needs>,
    /// Whether it had a signature, by anyone.
    pub signed: bool,
}

impl Catalogue {
    /// The file of someone else's that writing a catalogue to this folder would replace, if there is one.
    pub async fn obstacle(dir: &Path) -> Option<PathBuf> {
        let [json, html] = ["index.json", "index.html"].map(|name| dir.join(name));
        if json.exists() && !read_file(&json).await.is_ok_and(|it| Self::parse(&it).is_ok()) {
            return Some(json);
        }
        (html.exists() && !read_file(&html).await.is_ok_and(|it| page::is_ours(&it))).then_some(html)
    }

    /// Writes its `index.json` and `index.html`, or neither. It blocks.
    pub fn write(&self, dir: &Path) -> Result<(), Error> {
        let json = serde_json::to_string_pretty(self).map_err(Error::about(dir.display()))? + "\n";
        fs::create_dir_all(dir).map_err(Error::about(dir.display()))?;
        replace_files(&[(dir.join("index.json"), json.as_bytes()), (dir.join("index.html"), self.page().as_bytes())])
    }

    fn parse(json: &[u8]) -> Caused<Self> {
        let catalogue: Self =
            artifact::parse("the catalogue", json.strip_prefix("\u{feff}".as_bytes()).unwrap_or(json))?;
        if catalogue.version == 1 { Ok(catalogue) } else { Err("a newer Sprag has written it".into()) }
    }
}

impl Listing {
    /// How well it fits these words, if it has them all. Its name counts for most.
    pub fn score(&self, words: &[String]) -> Option<usize> {
        let activities =
            self.activities.iter().flatten().flat_map(|(name, summary)| [name, summary.as_deref().unwrap_or_default()]);
        let places = [
            activities.collect::<Vec<&str>>().join(" "),
            self.description.clone().unwrap_or_default(),
            self.reference.repository.clone(),
        ];
        let places = places.map(|text| text.to_lowercase());
        let words = words.iter().flat_map(|words| words.split_whitespace()).map(str::to_lowercase);
        words.map(|word| places.iter().rposition(|place| place.contains(&word))).sum()
    }
}

impl Registries {
    /// Makes a catalogue. A reference with no tag stands for its newest version.
    pub async fn index(&self, title: &str, references: &[Reference]) -> Result<Catalogue, Error> {
        let listings: Vec<_> = references.iter().map(|reference| self.listing(reference)).collect();
        let mut plugins: Vec<Listing> = stream::iter(listings).buffered(8).try_collect().await?;
        plugins.sort_by(|a, b| (a.reference.name(), &a.reference).cmp(&(b.reference.name(), &b.reference)));
        plugins.dedup_by(|a, b| a.reference == b.reference);
        Ok(Catalogue { version: 1, title: title.into(), plugins })
    }

    async fn listing(&self, given: &Reference) -> Result<Listing, Error> {
        let reference = if given.tag().is_some() { given.clone() } else { self.newest(given, true).await? };
        let (mut described, mut versions) = tokio::try_join!(self.describe(&reference), self.versions(&reference))?;
        versions.truncate(20);
        let (activities, needs) = described.manifest.map(|it| (it.activities, it.needs)).unzip();
        Ok(Listing {
            reference,
            digest: described.digest,
            description: described.annotations.remove("org.opencontainers.image.description"),
            versions,
            activities: activities.map(|all| all.into_iter().map(|(name, it)| (name, it.summary)).collect()),
            needs,
            signed: described.signed,
        })
    }

    /// The plugins in these catalogues that have all the words, best first, and why any could not be read.
    pub async fn search(&self, places: &[String], dir: &Path, words: &[String]) -> (Vec<Listing>, Vec<Error>) {
        let reading: Vec<_> = places.iter().map(|place| self.catalogue(place, dir)).collect();
        let (mut found, mut failures) = (Vec::new(), Vec::new());
        for read in futures_util::future::join_all(reading).await {
            match read {
                Ok(all) => found.extend(all.plugins.into_iter().filter_map(|it| Some((it.score(words)?, it)))),
                Err(error) => failures.push(error),
            }
        }
        found.sort_by(|a, b| (b.0, &a.1.reference).cmp(&(a.0, &b.1.reference)));
        found.dedup_by(|a, b| a.1.reference == b.1.reference);
        (found.into_iter().map(|(_, listing)| listing).collect(), failures)
    }

    /// Reads the catalogue at a URL, or at a path from `dir`. Either names its folder, or the `index.json` in that.
    pub async fn catalogue(&self, location: &str, dir: &Path) -> Result<Catalogue, Error> {
        let folder = location.trim().trim_end_matches("index.html").trim_end_matches('/');
        let file = if folder.contains(".json") { folder.into() } else { format!("{folder}/index.json") };
        let read = async {
            let json =
                if file.contains("://") { self.fetch(&file).await? } else { read_file(&dir.join(&file)).await? };
            Catalogue::parse(&json)
        };
        // A URL can hold a login.
        let shown = match Url::parse(&file) {
            Ok(url) => url.origin().ascii_serialization() + url.path(),
            Err(_) => without_login(&file),
        };
        read.await.map_err(Error::about::<String>(shown))
    }

    async fn fetch(&self, url: &str) -> Caused<Vec<u8>> {
        let url = Url::parse(url).map_err(|error| error.to_string())?;
        let transport = self.transport(&url).await?;
        let response = transport.send(transport.client.get(url)).await?;
        match response.status() {
            status if status.is_success() => Ok(transport.read(response, LARGEST).await?.into()),
            status => Err(format!("the server answered {status}")),
        }
    }
}

async fn read_file(path: &Path) -> Caused<Vec<u8>> {
    let mut content = Vec::new();
    let read = async { tokio::fs::File::open(path).await?.take(LARGEST).read_to_end(&mut content).await };
    read.await.map_err(|error| error.to_string())?;
    Ok(content)
}
